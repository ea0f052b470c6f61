"""The rows of a report's document: by day, app, model, tag and user, and the rates that were used."""

from decimal import Decimal
from typing import Any

from analysis.totals import Totals
from dashboard import serializers
from dashboard.serializers import money
from pricing.loading import price_book
from stats import summaries
from stats.query import Query
from stats.selection import Selection

Row = dict[str, Any]
ROW_AMOUNTS = ("cost_usd", "uncached_cost_usd", "savings_usd", "lost_usd")


def row(name: str, totals: Totals) -> Row:
    return {
        "name": name,
        "calls": totals.calls,
        "unpriced_calls": totals.unpriced_calls,
        "tokens": serializers.tokens(totals),
        "hit_rate": totals.hit_rate,
        **{amount: money(getattr(totals, amount)) for amount in ROW_AMOUNTS},
    }


def is_unpriced(entry: Row) -> bool:
    return bool(entry["unpriced_calls"]) and not Decimal(entry["cost_usd"])


def totals_by_day(selection: Selection) -> dict[str, Totals]:
    days = Query(selection, ("day",), measures=summaries.ROW_MEASURES).run()
    return {f"{start.astimezone(selection.zone):%Y-%m-%d}": totals for (start,), totals in days.items()}


def ranked_by(selection: Selection, dimension: str, most: int) -> list[Row]:
    return [row(found.name, found.totals) for found in summaries.ranked(selection, dimension, most)]


def by_user(selection: Selection, most: int) -> list[Row]:
    """`user` is None for calls without one, and for the rest."""
    ranked = summaries.ranked(selection, "user", most)
    return [row(entry.name, entry.totals) | {"user": entry.name if entry.is_a_value else None} for entry in ranked]


def unpriced_models(selection: Selection) -> list[Row]:
    """Not taken from the rows by model, where those that cost nothing are the first to be cut."""
    models = Query(selection, ("model",), order=("-cost_usd", "-calls"), measures=summaries.ROW_MEASURES).run()
    return [row(model, totals) for (model,), totals in models.items() if totals.unpriced_calls]


def rates_used(selection: Selection) -> list[Row]:
    """Each model's standard rates, again wherever they changed during the month."""
    book = price_book(selection.project)
    listed: dict[str, Row] = {}
    for provider, model, start in Query(selection, ("provider", "model", "day"), measures=("calls",)).run():
        if rates := book.model_named(provider, model).rates(start, 0, None, None):
            shown: Row = {
                "model": model,
                "input": money(rates.input),
                "read": money(rates.read),
                "write": {ttl: money(rate) for ttl, rate in rates.writes.items()},
                "output": money(rates.output),
                "source": "; ".join((rates.source, *rates.notes)),
            }
            listed.setdefault(repr(shown), shown | {"from": f"{start.astimezone(selection.zone):%Y-%m-%d}"})
    return list(listed.values())
