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
from dashboard.changes.wording import is_partly_covered
from dashboard.reconciliation import answer
from dashboard.reports import rows
from dashboard.reports.chargeback import Chargeback
from dashboard.serializers import money
from projects.access import Refusal
from projects.models import Project
from stats import summaries
from stats.advice import advise
from stats.changes import Change
from stats.selection import Selection

Document = dict[str, Any]
MOST_ROWS = 1000
RECOMMENDATIONS = 3
PROJECTED = ("cost_usd", "savings_usd")
# Weekends and holidays make two months differ by fewer days with calls than this.
DAYS_MISSING_IF_PARTIAL = 7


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

    def reconciliation(self, project: Project) -> Document | None:
        """Of the same dates in UTC, as bills are. None if no bill has been imported for them."""
        return answer.document(self.of(project))

    def path(self, project: Project, **query: object) -> str:
        """Of its report's page."""
        return f"{reverse('report', args=[project.pk, self.name])}?{urlencode({'tz': self.zone.key, **query})}"

    def bill_path(self, project: Project) -> str:
        """Of the reconciliation page."""
        days = {"from": self.first_day, "to": self.end.astimezone(self.zone).date()}
        return f"{reverse('reconciliation', args=[project.pk])}?{urlencode(days)}"

    def elapsed(self, project: Project, now: datetime) -> timedelta:
        """Since the month began, or the project's first call if that is later. At least a day."""
        return max(now - max(self.start, summaries.first_call_at(project) or self.start), timedelta(days=1))

    def projection(self, project: Project, usd: Decimal, now: datetime) -> Decimal:
        """At the pace so far."""
        return round(usd * (1 + Decimal((self.end - now) / self.elapsed(project, now))), 6)


def period_before(project: Project, month: Month, now: datetime) -> Selection:
    """A month to date is compared with as much of the month before."""
    before = month.previous.of(project)
    if now >= month.end:
        return before
    so_far = max(now - month.start, timedelta(0))
    return replace(before, end=min(month.previous.start + so_far, month.start))


def is_partial(change: Change, busy_days_before: int, busy_days_now: int) -> bool:
    """Whether the month before has too few days with calls to compare amounts with."""
    before, current = change.previous, change.current
    first_call_at = summaries.first_call_at(current.selection.project)
    if first_call_at and first_call_at < current.start and is_partly_covered(before, first_call_at):
        return True
    if not busy_days_before or current.end <= current.start:
        return False
    expected = busy_days_now * (before.end - before.start) / (current.end - current.start)
    return expected - busy_days_before >= DAYS_MISSING_IF_PARTIAL


def build(project: Project, month: Month, now: datetime, replay: Replay | None, chargeback: Chargeback) -> Document:
    selection, before = month.of(project), period_before(project, month, now)
    summary = summaries.summary(selection)
    total, is_complete = summary.total, now >= month.end
    days, days_before = rows.totals_by_day(selection), rows.totals_by_day(before)
    previous = rows.row(month.previous.name, sum(days_before.values(), Totals()))
    change = Change.between(before, selection, until=min(max(now, month.start), month.end))
    changes = document_of_change(change)
    projection = None
    if not is_complete:
        projection = {name: money(month.projection(project, getattr(total, name), now)) for name in PROJECTED}
    findings = advise(selection, replay, now).findings[:RECOMMENDATIONS] if replay else None
    return {
        "project": project.name,
        "simulated": project.simulated,
        "month": month.name,
        "tz": month.zone.key,
        "project_tz": project.timezone,
        "complete": is_complete,
        "as_of": now.astimezone(month.zone).isoformat(timespec="minutes"),
        "revision": None,
        **serializers.figures(summary),
        "read_discount_usd": money(total.read_discount_usd),
        "write_premium_usd": money(total.write_premium_usd),
        "previous": previous | {"partial": is_partial(change, len(days_before), len(days))},
        "projection": projection,
        "days": [rows.row(day, totals) for day, totals in days.items()],
        "by_app": rows.ranked_by(selection, "app", MOST_ROWS),
        "by_model": rows.ranked_by(selection, "model", MOST_ROWS),
        **chargeback.breakdowns(selection, total.calls, MOST_ROWS),
        "changes": changes | {"movers": changes["movers"][:MOST_ROWS]},
        "recommendations": findings and [recommendation(found) for found in findings],
        "rates": rows.rates_used(selection)[:MOST_ROWS],
        "unpriced": rows.unpriced_models(selection)[:MOST_ROWS],
        "reconciliation": month.reconciliation(project),
    }
