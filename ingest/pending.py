"""Marks spans of a project's history whose figures are out of date, as work for the pipeline."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from datetime import datetime, timedelta
from itertools import pairwise
from operator import attrgetter, sub
from statistics import median_low
from typing import NamedTuple

from ingest import sql
from ingest.call import Call
from ingest.positions import LAST_RANK, Position, position_of

SHORTEST_BREAK, LONGEST_BREAK = timedelta(seconds=1), timedelta(minutes=15)
UNUSUAL_GAP = 10

MARK = """
    INSERT INTO ingest_pending (project_id, background, prices_only, first_at, first_rank, last_at, last_rank)
    SELECT %s, %s, %s, * FROM json_to_recordset(%s)
        AS spans (first_at timestamptz, first_rank text, last_at timestamptz, last_rank text)
"""


class Span(NamedTuple):
    """Both ends are included."""

    first: Position
    last: Position

    @classmethod
    def of_time(cls, first_at: datetime, last_at: datetime) -> "Span":
        return cls(Position(first_at), Position(last_at, LAST_RANK))


def spans_of(positions: Iterable[Position]) -> list[Span]:
    ordered = sorted(positions)
    return [Span(ordered[first], ordered[last]) for first, last in stretches([position.at for position in ordered])]


def spans_of_calls(calls: list[Call]) -> list[Span]:
    """The same as of their positions, but ranks only the calls that share an instant with a span's end."""
    ordered = sorted(calls, key=attrgetter("started_at"))
    times = [call.started_at for call in ordered]
    spans = []
    for first, last in stretches(times):
        at_first = ordered[first : bisect_right(times, times[first])]
        at_last = ordered[bisect_left(times, times[last]) : last + 1]
        spans.append(Span(min(map(position_of, at_first)), max(map(position_of, at_last))))
    return spans


def stretches(times: list[datetime]) -> list[tuple[int, int]]:
    """The first and last index of each. They are few, yet one late call does not join everything up to the others."""
    if not times:
        return []
    gaps = list(map(sub, times[1:], times))
    usual_gap = median_low(gaps or [timedelta(0)])
    longest_gap = min(max(usual_gap * UNUSUAL_GAP, SHORTEST_BREAK), LONGEST_BREAK)
    breaks = [index for index, gap in enumerate(gaps, 1) if gap > longest_gap]
    return [(first, end - 1) for first, end in pairwise([0, *breaks, len(times)])]


def mark(project_id: int, spans: list[Span], background: bool = False, prices_only: bool = False) -> None:
    rows = []
    for first, last in spans:
        rows.append({"first_at": first.at, "first_rank": first.rank, "last_at": last.at, "last_rank": last.rank})
    if rows:
        sql.execute(MARK, [project_id, background, prices_only, sql.as_json(rows)])
