"""What the alert rules can see of one app at one moment. Each figure is read only if a rule asks."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from analysis.explained import Explained
from analysis.periods import bucket_of
from analysis.totals import Summary
from dashboard.alerts import pace
from dashboard.alerts.symptoms import Symptom
from dashboard.models import Alert
from ingest.call import Call
from stats import summaries
from stats.calls import explain, newest
from stats.selection import Selection

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
BASELINE = 7 * DAY
LATEST_CALLS, FEWEST_LATEST_CALLS = 500, 20
# Of all that was lost. A cause with less is not what tripped a rule.
SMALLEST_SUSPECT = Decimal("0.1")


class Trouble(NamedTuple):
    """What a rule found. If it has symptoms, the calls that show one then give its start, release and dollars."""

    what: str
    since: datetime
    usd_per_day: Decimal | None = None
    cause: str = ""
    release: str = ""
    baseline: float | None = None
    # The likeliest first.
    symptoms: tuple[Symptom, ...] = ()
    # The rule has seen that the latest calls are unlike the earlier ones.
    is_sudden: bool = False


@dataclass
class Traffic:
    selection: Selection
    now: datetime
    # When the app was last seen sending calls as they happened. None if it has only been imported.
    live_at: datetime | None
    # Its alerts that are firing, or have ended in the last week. Oldest first.
    alerts: list[Alert] = field(default_factory=list)

    def between(self, start: datetime, end: datetime | None = None) -> Selection:
        return self.selection.between(bucket_of(start), bucket_of(end) if end else self.now + datetime.resolution)

    def since(self, start: datetime) -> Selection:
        return self.selection.between(start, self.now + datetime.resolution)

    def firing_for(self, rule: str) -> Alert | None:
        return next((alert for alert in self.alerts if not alert.resolved_at and rule in alert.rules), None)

    @cached_property
    def fixed_at(self) -> datetime | None:
        """When healthy calls last ended an alert, if `last_day` reaches back to that."""
        ends = [alert.resolved_at for alert in self.alerts if alert.resolved_at and alert.healthy_since]
        return max((end for end in ends if end > bucket_of(self.now - DAY)), default=None)

    @cached_property
    def last_day(self) -> Summary:
        return summaries.summary(self.between(self.now - DAY))

    @cached_property
    def unsettled(self) -> Summary:
        """The last 24 hours, without the losses of a fault that has been fixed."""
        return summaries.summary(self.since(self.fixed_at)) if self.fixed_at else self.last_day

    @property
    def unsettled_in_words(self) -> str:
        return "since the last alert was resolved" if self.fixed_at else "in 24 hours"

    @cached_property
    def baseline(self) -> Summary:
        """The last week, without its last hour and the times when the hit rate had fallen."""
        start, end = bucket_of(self.now - BASELINE), bucket_of(self.now - HOUR)
        found = Summary()
        for alert in sorted(self.alerts, key=lambda alert: alert.since):
            if "hit_rate" in alert.rules:
                found += summaries.summary(self.selection.between(start, min(alert.since, end)))
                start = max(start, alert.healthy_since or alert.resolved_at or end)
        return found + summaries.summary(self.selection.between(start, end))

    @cached_property
    def latest(self) -> list[Explained]:
        """The last hour's calls that have been analysed, newest first. Of a sparse app, a few older ones too."""
        start = self.fixed_at or self.now - DAY
        calls, _ = newest(self.since(max(start, self.now - HOUR)), LATEST_CALLS)
        if 0 < len(calls) < FEWEST_LATEST_CALLS:
            calls, _ = newest(self.since(start), FEWEST_LATEST_CALLS)
        return self.analysed(calls)

    def analysed(self, calls: list[Call]) -> list[Explained]:
        return [item for item in explain(self.selection.project, calls) if item.verdict]

    @property
    def causes_of_loss(self) -> tuple[Symptom, ...]:
        smallest = self.unsettled.total.lost_usd * SMALLEST_SUSPECT
        return tuple(Symptom(cause) for cause, totals in self.unsettled.causes if totals.lost_usd >= smallest)

    @cached_property
    def calls_per_day(self) -> Decimal:
        return pace.calls_per_day(self.selection, self.now)
