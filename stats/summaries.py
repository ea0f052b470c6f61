"""The queries that several pages ask, with their answers in the shapes that they use."""

from collections import defaultdict
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple

from analysis.periods import BUCKET, Interval, bucket_of
from analysis.totals import COST_PARTS, Summary, Totals
from ingest import sql
from pipeline.models import Fact
from projects.models import Project
from stats.calls import with_conditions
from stats.query import Query, first_and_last
from stats.selection import Selection

# What a row of a table shows.
ROW_MEASURES = (
    *("calls", "unpriced_calls", "no_read_rate_calls", "fresh", "read", "write", "output"),
    *(*COST_PARTS, "read_discount_usd", "write_premium_usd", "lost_usd"),
)


class Row(NamedTuple):
    name: str
    totals: Totals
    # False for the calls that have no value, and for the rest, which no filter selects.
    is_a_value: bool = True


def total(selection: Selection) -> Totals:
    return Query(selection).run().get((), Totals())


def summary(selection: Selection) -> Summary:
    found = Summary()
    for (outcome,), totals in Query(selection, ("outcome",)).run().items():
        found.add(outcome, totals)
    return found


def of_groups(query: Query) -> dict[tuple[Any, ...], Summary]:
    found: dict[tuple[Any, ...], Summary] = defaultdict(Summary)
    for (*values, outcome), totals in replace(query, groups=(*query.groups, "outcome")).run().items():
        found[tuple(values)].add(outcome, totals)
    return dict(found)


def breakdown(selection: Selection, by: str) -> dict[Any, Summary]:
    """In the order of the values."""
    return {value: found for (value,), found in of_groups(Query(selection, (by,))).items()}


def series(selection: Selection, interval: Interval) -> dict[datetime, Summary]:
    """In time order, and only for intervals that have calls."""
    return breakdown(selection, interval)


def ranked(selection: Selection, by: str, most: int) -> list[Row]:
    """Dearest first. Those past `most` are summed in one more row."""
    top = Query(selection, (by,), ("-cost_usd", "-calls"), ROW_MEASURES).top(most)
    rows = [Row(value or "(none)", totals, value is not None) for (value,), totals in top.groups.items()]
    if top.groups_in_rest:
        rows.append(Row(f"({top.groups_in_rest:,} more)", top.rest, is_a_value=False))
    return rows


def first_call_at(project: Project) -> datetime | None:
    times = first_and_last(project)
    return times[0] if times else None


def first_fact_at(selection: Selection) -> datetime | None:
    """Also in sealed time, where the calls themselves are gone."""
    facts = with_conditions(Fact.objects.all(), selection).order_by("started_at")
    return next((at for (at,) in sql.fetch_rows(facts, ["started_at"], limit=1)), None)


def has_users(selection: Selection) -> bool:
    facts = with_conditions(Fact.objects.filter(end_user__isnull=False), selection).order_by("started_at")
    return bool(sql.fetch_rows(facts, ["started_at"], limit=1))


def extent(project: Project) -> tuple[datetime, datetime] | None:
    """From the start of the first call's bucket to the end of the last call's."""
    times = first_and_last(project)
    return (bucket_of(times[0]), bucket_of(times[1]) + BUCKET) if times else None
