"""Each app's part in each cause of a change, and what the data shows of the largest."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any

from analysis.effects import Effects, calls_in, cost_of
from analysis.onsets import Point, onset
from analysis.outcomes.kinds import LOST, Outcome
from analysis.totals import Summary, Totals
from analysis.usage import ModelName, Usage, more_than_usual, prompt_usd, ratio, share_paid
from stats.changes import Change
from stats.query import Groups, Query
from stats.summaries import ROW_MEASURES

MOST_NAMED = 3
# Of the largest mover. A smaller one is not worth a clause.
SMALLEST_NAMED = Decimal("0.1")
# Of a change in the model mix. A model that accounts for less is not named as its cause.
SMALLEST_MOVE = Decimal("0.25")


@dataclass
class Mover:
    app: str
    effect: str
    usd: Decimal
    # The app's calls in each period.
    before: Summary
    after: Summary
    # The model that calls moved to, or the one that most of the effect is on.
    model: ModelName | None = None
    # The outcome, where misses account for most of a change in caching.
    cause: str | None = None
    # Whether the sentence names it. Only then are the others looked for.
    is_named: bool = False
    since: datetime | None = None
    release: str | None = None
    # Whether the model took most of the app's calls on its last day.
    has_moved: bool = False


def movers_of(change: Change) -> list[Mover]:
    """Largest first, up or down."""
    movers = []
    for app, split in change.splits.items():
        before, after = (period.by_app.get(app, Summary()) for period in (change.previous, change.current))
        for effect, usd in split.effects._asdict().items():
            if usd:
                mover = Mover(app, effect, usd, before, after)
                mover.model, mover.cause = model_behind(mover, change), cause_behind(mover)
                movers.append(mover)
    movers.sort(key=lambda mover: abs(mover.usd), reverse=True)
    named = worth_naming(movers, change.difference)
    for mover in named:
        mover.is_named = True
    # More calls have no onset that stands out from the rhythm of the week.
    datable = [mover for mover in named if mover.effect != "volume"]
    if datable and change.previous.start < change.current.start:
        groups = days_of(change, {mover.app for mover in datable})
        for mover in datable:
            look_into(mover, change, groups)
    return movers


def worth_naming(movers: list[Mover], difference: Decimal) -> list[Mover]:
    named = [mover for mover in movers[:MOST_NAMED] if abs(mover.usd) >= abs(movers[0].usd) * SMALLEST_NAMED]
    with_the_whole = [mover for mover in movers if mover.usd * difference > 0]
    if with_the_whole and with_the_whole[0] not in named:
        named = [*named[: MOST_NAMED - 1], with_the_whole[0]]
    return named


def model_behind(mover: Mover, change: Change) -> ModelName | None:
    if mover.effect == "model_mix":
        return model_moved_to(mover, change)
    parts = {name: getattr(effects, mover.effect) for name, effects in change.splits[mover.app].by_model.items()}
    return next((name for name, usd in parts.items() if usd / mover.usd > Decimal("0.8")), None)


def model_moved_to(mover: Mover, change: Change) -> ModelName | None:
    """Of those that gained a share of the calls, the one whose gain did most in the mover's direction."""
    before, after = (period.usage.get(mover.app, {}) for period in (change.previous, change.current))
    usual_usd, scale = ratio(cost_of(before), calls_in(before)), ratio(calls_in(after), calls_in(before))
    other_effects = change.splits[mover.app].by_model
    parts = {}
    for name, usage in after.items():
        earlier = before.get(name, Usage()).total
        gained_calls = usage.total.calls - earlier.calls * scale
        gained_usd = usage.total.cost_usd - other_effects.get(name, Effects()).total - earlier.cost_usd * scale
        if gained_calls > 0:
            parts[name] = (gained_usd - gained_calls * usual_usd) / mover.usd
    # Otherwise most of it comes from the models that lost calls.
    return max((name for name in parts if parts[name] >= SMALLEST_MOVE), key=parts.__getitem__, default=None)


def cause_behind(mover: Mover) -> str | None:
    if mover.effect != "caching":
        return None
    before, after = mover.before, mover.after
    more_hits = more_than_usual(before.of(Outcome.HIT).calls, after.of(Outcome.HIT).calls, before.total, after.total)
    if round(more_hits) * mover.usd >= 0:  # the same misses only cost more or less, as under another TTL
        return None
    scale = ratio(after.total.calls, before.total.calls)
    shares = {}
    for cause in LOST:
        shares[cause] = (after.of(cause).lost_usd - before.of(cause).lost_usd * scale) / mover.usd
    if sum(shares.values()) < Decimal("0.5"):
        return None
    return max(shares, key=lambda cause: shares[cause])


def days_of(change: Change, apps: set[str]) -> Groups:
    """From the start of the earlier period to the end of the later."""
    current = change.current.selection
    selection = current.between(change.previous.start, current.end).where("app", *apps)
    return Query(selection, ("day", "release", "app", "provider", "model"), measures=ROW_MEASURES).run()


def look_into(mover: Mover, change: Change, groups: Groups) -> None:
    # By day and release.
    whole: dict[tuple[Any, ...], Totals] = defaultdict(Totals)
    on_model: dict[tuple[Any, ...], Totals] = defaultdict(Totals)
    for (day, release, app, *name), totals in groups.items():
        if app != mover.app:
            continue
        whole[day, release] += totals
        if mover.model in (None, tuple(name)):
            on_model[day, release] += totals
    if mover.effect != "model_mix":
        points = [Point(day, release, *measured(mover.effect, totals)) for (day, release), totals in on_model.items()]
        mover.since, mover.release = onset(points, rose=mover.usd > 0)
    elif on_model:
        shares = []
        for (day, release), totals in whole.items():
            shares.append(Point(day, release, totals.calls, on_model[day, release].calls / totals.calls))
        look_into_a_move(mover, change, shares)


def look_into_a_move(mover: Mover, change: Change, shares: list[Point]) -> None:
    """`shares` has the model's share of the calls."""
    mover.since, mover.release = onset(shares, rose=True)
    first_day = next(point.day for point in shares if point.value)
    if is_new_model(mover, change) and first_day > shares[0].day:
        mover.since = first_day
    latest = [point for point in shares if point.day == shares[-1].day]
    mover.has_moved = sum(point.weight * (point.value - 0.5) for point in latest) > 0


def is_new_model(mover: Mover, change: Change) -> bool:
    return mover.model not in change.previous.usage.get(mover.app, {})


def measured(effect: str, totals: Totals) -> tuple[float, float]:
    """The weight and the value of the figure in which that effect shows."""
    if effect == "prompt_size":
        return totals.calls, totals.prompt / totals.calls
    if effect == "output_size":
        return totals.calls, totals.output / totals.calls
    if effect == "caching":
        return totals.prompt, float(share_paid(totals))
    return totals.prompt, float(ratio(prompt_usd(totals) + totals.savings_usd, totals.prompt))
