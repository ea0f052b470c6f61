"""Marks spans of time whose figures are out of date, as work for the analysis."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import median_low

from django.db import connection

# Both ends are included.
Span = tuple[datetime, datetime]

SHORTEST_BREAK, LONGEST_BREAK = timedelta(seconds=1), timedelta(minutes=15)
UNUSUAL_GAP = 10

MARK = """
    INSERT INTO ingest_pending (project_id, first_at, last_at, background)
    SELECT %s, unnest(%s::timestamptz[]), unnest(%s::timestamptz[]), %s
"""


def spans_of(moments: Iterable[datetime]) -> list[Span]:
    """Few spans, yet one late call does not make everything between it and the others pending."""
    ordered = sorted(set(moments))
    if len(ordered) < 2:
        return [(moment, moment) for moment in ordered]
    gaps = [later - earlier for earlier, later in pairwise(ordered)]
    limit = min(max(median_low(gaps) * UNUSUAL_GAP, SHORTEST_BREAK), LONGEST_BREAK)
    breaks = [0, *(index for index, gap in enumerate(gaps, 1) if gap > limit), len(ordered)]
    return [(ordered[first], ordered[end - 1]) for first, end in pairwise(breaks)]


def mark(project_id: int, spans: list[Span], background: bool = False) -> None:
    if spans:
        with connection.cursor() as cursor:
            cursor.execute(MARK, [project_id, *map(list, zip(*spans, strict=True)), background])
