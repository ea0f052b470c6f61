"""Did a change work? A release's calls against the release before it, or the calls on each side of a date."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from typing import NamedTuple

from analysis.effects import sum_of
from analysis.outcomes.kinds import Outcome
from analysis.totals import Totals
from analysis.usage import ModelName
from stats import summaries
from stats.changes import Change, Period, groups_of
from stats.query import Query
from stats.selection import Selection

WINDOW = timedelta(days=14)
# A model with more of its calls unpriced than this is left out. Fewer, such as odd side passes, hardly matter.
FEW_UNPRICED = 0.05


class Saved(NamedTuple):
    """Dollars saved on the later calls, against as many earlier ones."""

    size: Decimal
    model: Decimal
    price: Decimal
    caching: Decimal

    @property
    def total(self) -> Decimal:
        return sum(self, Decimal(0))


@dataclass
class Side(Period):
    """Without unpriced calls, which would pass for free, and those with no cache counts, which would for misses."""

    unpriced_calls: int = 0
    unknown_calls: int = 0

    @classmethod
    def of(cls, selection: Selection) -> "Side":
        side = cls(selection)
        for (app, provider, model, outcome), totals in groups_of(selection).items():
            if totals.unpriced_calls > totals.calls * FEW_UNPRICED:
                side.unpriced_calls += totals.calls
            elif outcome == Outcome.UNKNOWN:
                side.unknown_calls += totals.calls
            else:
                side.add(app, ModelName(provider, model), outcome, totals)
        return side

    @property
    def total(self) -> Totals:
        return self.summary.total


@dataclass
class Comparison:
    moment: datetime
    before: Side
    after: Side
    earlier_release: str | None = None

    @property
    def apps(self) -> list[str]:
        """Those with calls on both sides."""
        return [app for app in self.after.usage if app in self.before.usage]

    @property
    def effects(self) -> Saved:
        """The causes of a change in the bill, but for volume."""
        splits = Change(self.before, self.after).splits
        added = sum_of(splits[app].effects for app in self.apps)
        return Saved(-(added.prompt_size + added.output_size), -added.model_mix, -added.prices, -added.caching)


def around(selection: Selection, moment: datetime) -> Comparison:
    selection = selection.where("release")
    earlier, later = selection.between(moment - WINDOW, moment), selection.between(moment, moment + WINDOW)
    return Comparison(moment, Side.of(earlier), Side.of(later))


def of_release(selection: Selection) -> Comparison | None:
    """None if the selection's release has no calls. The one before it may go on beside it, as beside a canary."""
    moment = summaries.first_fact_at(selection)
    if moment is None:
        return None
    later = selection.between(moment, moment + WINDOW)
    if "app" not in selection.filters:
        later = later.where("app", *(app for (app,) in Query(later, ("app",), measures=("calls",)).run()))
    release = release_before(later.where("release"), moment)
    if release is None:  # the calls before it named none
        return Comparison(moment, Side.of(later.where("release").between(moment - WINDOW, moment)), Side.of(later))
    earlier = later.where("release", release).between(moment - WINDOW, moment + WINDOW)
    return Comparison(moment, Side.of(earlier), Side.of(later), release)


def release_before(selection: Selection, moment: datetime) -> str | None:
    """The one with most calls in the last day that had any, which passes over a canary that was given up."""
    before = selection.between(moment - WINDOW, moment)
    last_buckets = Query(before, ("bucket",), ("-bucket",), ("calls",)).top(1).groups
    for (last,) in last_buckets:
        last_day = before.between(max(last - timedelta(days=1), moment - WINDOW), moment)
        for (release,) in Query(last_day, ("release",), ("-calls",), ("calls",)).top(1).groups:
            return release and str(release)
    return None
