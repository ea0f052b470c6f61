"""Where misses cluster: by idle time, by what changed, by fix, and by hour of the week."""

from collections import Counter, defaultdict
from datetime import datetime
from decimal import Decimal
from typing import Any

from analysis.outcomes.kinds import ANY_MISS
from analysis.outcomes.remedies import USUAL_REMEDIES, merged_remedies
from analysis.periods import Interval
from analysis.totals import Summary, Totals
from stats.query import Query
from stats.selection import Selection
from stats.summaries import of_groups

MOST_CHANGES = 10
# The index of misses holds these, so they need no read of the table.
LOSS_MEASURES = ("calls", "lost_usd")


def losses(selection: Selection, *groups: str, order: tuple[str, ...] = ()) -> dict[tuple[Any, ...], Totals]:
    """Leaves out the misses that lack the last group's value."""
    found = Query(selection.where("outcome", ANY_MISS), groups, order, LOSS_MEASURES).run()
    return {values: totals for values, totals in found.items() if values[-1] is not None}


def losses_over_time(selection: Selection, interval: Interval) -> dict[datetime, Summary]:
    query = Query(selection.where("outcome", ANY_MISS), (interval,), measures=LOSS_MEASURES)
    return {start: summary for (start,), summary in of_groups(query).items()}


def by_gap(selection: Selection) -> dict[tuple[str, int], Decimal]:
    """By outcome, and by range of pipeline.facts.GAP_EDGES."""
    return {values: totals.lost_usd for values, totals in losses(selection, "outcome", "gap_range").items()}


def by_change(selection: Selection) -> list[tuple[str, Totals]]:
    found = losses(selection, "changed", order=("-lost_usd",))
    return [(changed, totals) for (changed,), totals in found.items()][:MOST_CHANGES]


def by_app_and_remedy(selection: Selection) -> dict[tuple[str, str, str | None], Totals]:
    """By app, outcome and the key of the fix. An expiry has none."""
    misses = selection.where("outcome", *selection.filters.get("outcome", (ANY_MISS,)))
    by_app: dict[str, dict[tuple[str, str], Totals]] = defaultdict(dict)
    groups = Query(misses, ("app", "outcome", "remedy"), measures=LOSS_MEASURES).run()
    for (app, outcome, remedy), totals in groups.items():
        by_app[app][outcome, remedy or USUAL_REMEDIES.get(outcome, "")] = totals
    found: dict[tuple[str, str, str | None], Totals] = defaultdict(Totals)
    for app, of_app in by_app.items():
        calls: Counter[str] = Counter()
        for (_, remedy), totals in of_app.items():
            calls[remedy] += totals.calls
        merged = merged_remedies(calls)
        for (outcome, remedy), totals in of_app.items():
            found[app, outcome, merged.get(remedy, remedy) or None] += totals
    return found


def by_remedy(selection: Selection) -> dict[tuple[str, str | None], Totals]:
    """Over all apps, dearest first."""
    found: dict[tuple[str, str | None], Totals] = defaultdict(Totals)
    for (_, outcome, remedy), totals in by_app_and_remedy(selection).items():
        found[outcome, remedy] += totals
    return dict(sorted(found.items(), key=lambda entry: (entry[1].lost_usd, entry[1].calls), reverse=True))


def by_weekday_and_hour(selection: Selection) -> dict[tuple[int, int], Decimal]:
    lost: dict[tuple[int, int], Decimal] = defaultdict(Decimal)
    for (start,), totals in losses(selection, "hour").items():
        local = start.astimezone(selection.zone)
        lost[local.weekday(), local.hour] += totals.lost_usd
    return lost
