"""What /api/v1/reconciliation returns, and a report keeps."""

from dataclasses import replace
from datetime import UTC, datetime, tzinfo
from typing import Any

from msgspec.structs import asdict

from analysis import periods
from bills import sums
from bills.lines import DAY
from bills.reconciliation import discounts
from bills.reconciliation.groups import Group, missing_days
from bills.reconciliation.rows import Reconciliation, reconcile
from bills.reconciliation.split import Row
from dashboard import parameters
from dashboard.reconciliation import wording
from dashboard.reconciliation.notes import notes
from dashboard.serializers import money, tokens
from pricing.providers import provider_name
from projects.access import Refusal
from stats.selection import Selection

Json = dict[str, Any]
FILTERS = ("provider", "model")
NO_BILL = "No bill has been imported for these days."


def of_a_request(selection: Selection, query: parameters.Query) -> Json:
    for name in query:
        if name not in ("from", "to", "tz", *FILTERS):
            raise Refusal(400, f"a bill cannot be narrowed by {name!r}; use from, to, tz, provider or model")
    found = of_a_range(selection)
    if found is None:
        lists: Json = {
            name: [] for name in ("notes", "missing_days", "charges", "not_compared", "discounts", "results")
        }
        return {"from": None, "to": None, "sentence": NO_BILL, "explanation": "", **figures(Group([])), **lists}
    wanted = narrowed(found, selection)
    # An offer is judged on all of a provider's models, whichever are asked for.
    offers = [offer for offer in discounts.offers(found) if any(map(offer.entries[0].covers, wanted.rows))]
    return as_json(wanted) | {"discounts": list(map(offer_as_json, offers))}


def document(selection: Selection) -> Json | None:
    """Of the whole project. None if no bill has been imported for the range."""
    found = of_a_range(selection)
    return as_json(found) if found else None


def of_a_range(selection: Selection) -> Reconciliation | None:
    """Bills are in UTC days. A range of days keeps its dates, and one of times grows to whole days."""
    extent = sums.extent(selection.project.pk)
    if extent is None or (selection.start and selection.start == selection.end):
        return None
    first, last = extent
    if selection.start:
        first = selection.start.astimezone(days_zone(selection.start, selection.zone)).date()
    if selection.end:
        last = (selection.end - DAY.resolution).astimezone(days_zone(selection.end, selection.zone)).date()
    if first > last:
        return None
    found = reconcile(selection.project, first, last)
    return found if found.has_a_bill else None


def days_zone(edge: datetime, zone: tzinfo) -> tzinfo:
    return zone if periods.floor(edge, "day", zone) == edge else UTC


def narrowed(found: Reconciliation, selection: Selection) -> Reconciliation:
    providers = set(map(provider_name, selection.filters.get("provider", ())))
    models = {found.book.model_named(None, name).family for name in selection.filters.get("model", ())}

    def is_wanted(row: Row) -> bool:
        return (not providers or row.provider in providers) and (not models or row.model in models)

    return replace(
        found, rows=list(filter(is_wanted, found.rows)), not_compared=list(filter(is_wanted, found.not_compared))
    )


def as_json(found: Reconciliation) -> Json:
    whole = Group(found.rows)
    missing = []
    for provider, group in whole.by(lambda row: row.provider).items():
        missing += [{"day": day.isoformat(), "provider": provider} for day in missing_days(group)]
    charges = [{"provider": one, "name": name, "usd": money(usd)} for (one, name), usd in whole.charges.items()]
    not_compared = Group(found.not_compared).by(lambda row: row.provider)
    return {
        "from": found.first.isoformat(),
        "to": (found.last + DAY).isoformat(),
        "sentence": wording.sentence(whole, found.first, found.last),
        "explanation": wording.explanation(whole) if whole.rows else "",
        "notes": notes(found),
        **figures(whole),
        "missing_days": missing,
        "charges": charges,
        "not_compared": [not_compared_as_json(provider, group) for provider, group in not_compared.items()],
        "results": [row_as_json(row) for row in found.rows],
    }


def figures(group: Group) -> Json:
    billed_usd, theirs = group.billed_usd, group.providers_totals
    return {
        "billed_usd": money(billed_usd),
        "cost_usd": money(group.seen.cost_usd),
        "coverage": group.coverage,
        "difference_usd": None if billed_usd is None else money(billed_usd - group.seen.cost_usd),
        "parts": {name: money(usd) for name, usd in asdict(group.parts).items()},
        "calls": group.seen.calls,
        "unpriced_calls": group.seen.unpriced_calls,
        "tokens": tokens(group.seen),
        "provider_sums": {
            "tokens": tokens(theirs) if group.billed_tokens is not None else None,
            "hit_rate": theirs.hit_rate,
            "cost_usd": money(group.providers_cost_usd),
            "savings_usd": money(group.providers_savings_usd),
        },
    }


def row_as_json(row: Row) -> Json:
    return {
        "day": row.day.isoformat(),
        "provider": row.provider,
        "model": row.model or None,
        **figures(Group([row])),
        "cannot_tell": row.doubt.value if row.doubt and row.parts.unexplained_usd else None,
    }


def not_compared_as_json(provider: str, group: Group) -> Json:
    return {
        "provider": provider or None,
        "days": [day.isoformat() for day in group.days],
        "calls": group.seen.calls,
        "cost_usd": money(group.seen.cost_usd),
    }


def offer_as_json(offer: discounts.Offer) -> Json:
    provider, model, starts_on = offer.entries[0]
    return {
        "provider": provider,
        "model": model or None,
        "from": starts_on.isoformat(),
        "percent": money(offer.percent),
    }
