"""A month's report as plain data. The page, CSV and PDF are all made from this, and the API returns it."""

import re
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from django.urls import reverse

from analysis import periods
from analysis.replay.results import Replay
from analysis.totals import Totals
from dashboard import serializers
from dashboard.advisor.serializers import recommendation
from dashboard.changes.serializers import document as document_of_change
from dashboard.serializers import money
from pricing.loading import price_book
from projects.access import Refusal
from projects.models import Project
from stats import names, summaries
from stats.advice import advise
from stats.changes import Change
from stats.dimensions import TAG
from stats.query import Query
from stats.selection import Selection

Document = dict[str, Any]
MOST_ROWS = 1000
MOST_TAGS = 20
RECOMMENDATIONS = 3
ROW_AMOUNTS = ("cost_usd", "uncached_cost_usd", "savings_usd", "lost_usd")
PROJECTED = ("cost_usd", "savings_usd")


@dataclass(frozen=True)
class Month:
    first_day: date
    zone: ZoneInfo

    @classmethod
    def named(cls, name: str, zone: ZoneInfo) -> "Month":
        if not re.fullmatch(r"(19[7-9]\d|2\d{3})-(0[1-9]|1[0-2])", name, re.ASCII):
            raise Refusal(400, "the month must be written like 2026-11")
        return cls(date.fromisoformat(f"{name}-01"), zone)

    @classmethod
    def at(cls, moment: datetime, zone: ZoneInfo) -> "Month":
        return cls(moment.astimezone(zone).date().replace(day=1), zone)

    @property
    def name(self) -> str:
        return f"{self.first_day:%Y-%m}"

    @property
    def start(self) -> datetime:
        return periods.midnight(self.first_day, self.zone)

    @property
    def end(self) -> datetime:
        return periods.following(self.start, "month", self.zone)

    @property
    def previous(self) -> "Month":
        return Month.at(self.start - timedelta(days=1), self.zone)

    def of(self, project: Project) -> Selection:
        return Selection(project, self.zone, self.start, self.end)

    def path(self, project: Project) -> str:
        """Of its report's page."""
        return f"{reverse('report', args=[project.pk, self.name])}?{urlencode({'tz': self.zone.key})}"

    def elapsed(self, project: Project, now: datetime) -> timedelta:
        """Since the month began, or the project's first call if that is later. At least a day."""
        return max(now - max(self.start, summaries.first_call_at(project) or self.start), timedelta(days=1))

    def projection(self, project: Project, usd: Decimal, now: datetime) -> Decimal:
        """At the pace so far."""
        return round(usd * (1 + Decimal((self.end - now) / self.elapsed(project, now))), 6)


def row(name: str, totals: Totals) -> Document:
    return {
        "name": name,
        "calls": totals.calls,
        "unpriced_calls": totals.unpriced_calls,
        "tokens": serializers.tokens(totals),
        "hit_rate": totals.hit_rate,
        **{amount: money(getattr(totals, amount)) for amount in ROW_AMOUNTS},
    }


def rows(selection: Selection, by: str) -> list[Document]:
    return [row(found.name, found.totals) for found in summaries.ranked(selection, by, MOST_ROWS)]


def rows_by_user(selection: Selection) -> list[Document]:
    """Empty if no call has a user. `user` is None for calls without one, and for the rest."""
    ranked = summaries.ranked(selection, "user", MOST_ROWS)
    if not any(entry.is_a_value for entry in ranked):
        return []
    return [row(entry.name, entry.totals) | {"user": entry.name if entry.is_a_value else None} for entry in ranked]


def rows_by_tag(selection: Selection) -> dict[str, list[Document]]:
    """For the tags that the month's calls have."""
    found = {}
    for tag in names.tag_keys(selection.project):
        ranked = summaries.ranked(selection, TAG + tag, MOST_ROWS)
        if any(entry.is_a_value for entry in ranked):
            found[tag] = [row(entry.name, entry.totals) for entry in ranked]
        if len(found) == MOST_TAGS:
            break
    return dict(sorted(found.items()))


def unpriced_models(selection: Selection) -> list[Document]:
    """Not taken from the rows by model, where those that cost nothing are the first to be cut."""
    models = Query(selection, ("model",), order=("-cost_usd", "-calls"), measures=summaries.ROW_MEASURES).run()
    return [row(model, totals) for (model,), totals in models.items() if totals.unpriced_calls][:MOST_ROWS]


def changes(before: Selection, project: Project, month: Month, now: datetime) -> Document:
    until = min(max(now, month.start), month.end)
    found = document_of_change(Change.between(before, month.of(project), until))
    return found | {"movers": found["movers"][:MOST_ROWS]}


def build(project: Project, month: Month, now: datetime, replay: Replay | None) -> Document:
    selection = month.of(project)
    summary = summaries.summary(selection)
    total, is_complete = summary.total, now >= month.end
    days = Query(selection, ("day",), measures=summaries.ROW_MEASURES).run()
    before, projection = month.previous.of(project), None
    if not is_complete:
        # A month to date is compared with as much of the month before.
        so_far = max(now - month.start, timedelta(0))
        before = replace(before, end=min(month.previous.start + so_far, month.start))
        projection = {name: money(month.projection(project, getattr(total, name), now)) for name in PROJECTED}
    findings = advise(selection, replay, now).findings[:RECOMMENDATIONS] if replay else None
    return {
        "project": project.name,
        "simulated": project.simulated,
        "month": month.name,
        "tz": month.zone.key,
        "complete": is_complete,
        "as_of": now.astimezone(month.zone).isoformat(timespec="minutes"),
        "revision": None,
        **serializers.figures(summary),
        "read_discount_usd": money(total.read_discount_usd),
        "write_premium_usd": money(total.write_premium_usd),
        "previous": row(month.previous.name, summaries.total(before)),
        "projection": projection,
        "days": [row(f"{start.astimezone(month.zone):%Y-%m-%d}", totals) for (start,), totals in days.items()],
        "by_app": rows(selection, "app"),
        "by_model": rows(selection, "model"),
        "by_tag": rows_by_tag(selection),
        "by_user": rows_by_user(selection),
        "changes": changes(before, project, month, now),
        "recommendations": findings and [recommendation(found) for found in findings],
        "rates": rates_used(selection),
        "unpriced": unpriced_models(selection),
    }


def rates_used(selection: Selection) -> list[Document]:
    """Each model's standard rates, again wherever they changed during the month."""
    book = price_book(selection.project)
    listed: dict[str, Document] = {}
    for provider, model, start in Query(selection, ("provider", "model", "day"), measures=("calls",)).run():
        if rates := book.model_named(provider, model).rates(start, 0, None, None):
            shown: Document = {
                "model": model,
                "input": money(rates.input),
                "read": money(rates.read),
                "write": {ttl: money(rate) for ttl, rate in rates.writes.items()},
                "output": money(rates.output),
                "source": "; ".join((rates.source, *rates.notes)),
            }
            listed.setdefault(repr(shown), shown | {"from": f"{start.astimezone(selection.zone):%Y-%m-%d}"})
    return list(listed.values())[:MOST_ROWS]
