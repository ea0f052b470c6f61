"""The first groups of a query with all their figures, the rest, and the total.

There may be a group for every call. So groups are ranked by as few measures as the order needs, only the leaders get
all their figures, and the rest is what they leave of the total.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

from django.db import connection, transaction

from analysis import periods, prompt_sizes
from analysis.totals import Summary
from ingest import sql
from stats import summaries
from stats.orders import sums_needed
from stats.query import Query, key_names, order_by, select_groups
from stats.selection import MISSING, Selection

Values = tuple[Any, ...]


class Ranking(NamedTuple):
    groups: dict[Values, Summary]
    rest: Summary
    groups_in_rest: int
    total: Summary


def rank(query: Query, count: int, skip: int = 0) -> Ranking:
    """The groups that are skipped are in the rest too."""
    with one_snapshot():
        first, all_groups = leaders(query, count, skip)
        found = summaries_of(query, first)
        shown = sum(found.values(), Summary())
        is_whole = len(first) == all_groups and not skip
        total = shown if is_whole else summaries.summary(query.selection)
    return Ranking(found, total - shown, all_groups - len(first), total)


@contextmanager
def one_snapshot() -> Iterator[None]:
    """Several statements see the same facts, whatever the worker commits between them."""
    if connection.in_atomic_block:
        yield
        return
    with transaction.atomic():
        sql.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        # With the default of 4 MB, tens of thousands of groups are added up on disk.
        sql.execute("SET LOCAL work_mem = '64MB'")
        yield


def leaders(query: Query, count: int, skip: int = 0) -> tuple[list[Values], int]:
    """The values of the first groups, and how many groups there are."""
    figures = [term.removeprefix("-") for term in query.order]
    query = replace(query, measures=sums_needed(name for name in figures if name not in query.groups))
    groups = select_groups(query, use_rollup=True)
    if groups is None:
        return [], 0
    wanted = ", ".join([*key_names(query), "count(*) OVER ()"])
    rows = sql.fetch(f"SELECT {wanted} FROM ({groups}) groups {order_by(query)} OFFSET {skip:d} LIMIT {count:d}")
    if rows:
        return [row[:-1] for row in rows], rows[0][-1]
    [(all_groups,)] = sql.fetch(f"SELECT count(*) FROM ({groups}) groups")
    return [], all_groups


def summaries_of(query: Query, wanted: list[Values]) -> dict[Values, Summary]:
    """In the order wanted."""
    if not wanted:
        return {}
    selection = query.selection
    for name, values in zip(query.groups, zip(*wanted, strict=True), strict=True):
        selection = narrowed_to(selection, name, set(values))
    found = summaries.of_groups(replace(query, selection=selection, order=()))
    return {values: found[values] for values in wanted if values in found}


def narrowed_to(selection: Selection, name: str, values: set[Any]) -> Selection:
    """Keeps at least the calls that have these values of a group."""
    if name in periods.STEPS:
        start, end = min(values), periods.following(max(values), name, selection.zone)
        return selection.between(max(start, selection.start or start), min(end, selection.end or end))
    if name in selection.filters:
        return selection
    return selection.where(name, *(as_filter(name, value) for value in values))


def as_filter(name: str, value: Any) -> str:
    """A group's value, as a filter names it."""
    if name == "prompt_size":
        return prompt_sizes.NAMES[int(value)]
    return MISSING if value is None else str(value)
