"""Chooses the next run of pending blocks, locks it, and deletes the pending rows that it covers."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from django.db.models import F, QuerySet

from ingest import pending, sql
from ingest.models import Pending
from ingest.pending import Span
from ingest.positions import FIRST_RANK, Position
from ingest.values import EPOCH
from pipeline import blocks
from pipeline.ranges import Columns, calls_between

END_OF_TIME = Position(datetime(9000, 1, 1, tzinfo=UTC))
# A step holds its calls in memory.
MOST_CALLS = 40_000
MOST_BLOCKS = 8
MOST_MARKS = 5000

FIRST, LAST = Columns("first_at", "first_rank"), Columns("last_at", "last_rank")

# Gives each kind of mark that it deleted, with the furthest end of that kind.
DELETE_MARKS = """
    WITH deleted AS (
        DELETE FROM ingest_pending WHERE project_id = %(project)s AND background IN (false, true)
        AND first_at BETWEEN %(start)s AND %(end)s
        AND (first_at, first_rank) >= (%(start)s, %(start_rank)s) AND (first_at, first_rank) < (%(end)s, %(end_rank)s)
        RETURNING background, prices_only, last_at, last_rank)
    SELECT DISTINCT ON (background, prices_only) * FROM deleted
    ORDER BY background, prices_only, last_at DESC, last_rank DESC
"""


@dataclass
class Run:
    """Blocks in a row, which this transaction holds."""

    project_id: int
    starts: list[Position]
    end: Position
    # No call or cache entry has changed since these blocks were analysed.
    prices_only: bool = False

    @property
    def start(self) -> Position:
        return self.starts[0]

    def as_parameters(self) -> dict[str, Any]:
        start = {"start": self.start.at, "start_rank": self.start.rank}
        return {"project": self.project_id, **start, "end": self.end.at, "end_rank": self.end.rank}


def claim(project_id: int, marks: QuerySet[Pending], after: datetime, open_from: datetime) -> Run | None:
    """The first run from `after` on that has some of these marks, and that no other worker holds."""
    end = Position(after)
    while spans := spans_from(marks, end):
        starts, end = marked_blocks(project_id, spans, open_from)
        if run := lock(project_id, starts[0], end):
            shorten(run)
            delete_marks(run, open_from)
            return run
    return None


def spans_from(marks: QuerySet[Pending], position: Position) -> list[Span]:
    rows = marks.filter(FIRST.at_or_after(position)).order_by(*FIRST)
    spans = []
    for first_at, first_rank, last_at, last_rank in sql.fetch_rows(rows, [*FIRST, *LAST], MOST_MARKS):
        spans.append(Span(Position(first_at, first_rank), Position(last_at, last_rank)))
    return spans


def marked_blocks(project_id: int, spans: list[Span], open_from: datetime) -> tuple[list[Position], Position]:
    """The starts of the first span's block and of those after it that are marked too, and where the last one ends."""
    starts = blocks.starts_from(project_id, max(spans[0].first, Position(open_from)), MOST_BLOCKS + 1)
    ends = [*starts[1:], END_OF_TIME][:MOST_BLOCKS]
    count = 1
    for span in spans:
        if count == len(ends) or span.first >= ends[count]:
            break  # the next block has no mark
        while count < len(ends) and span.last >= starts[count]:
            count += 1
    return starts[:count], ends[count - 1]


def lock(project_id: int, start: Position, end: Position) -> Run | None:
    wanted = blocks.between(project_id, start, end)
    held = {Position(*row) for row in wanted.select_for_update(skip_locked=True).values_list(*blocks.START)}
    if not held:
        return None
    # Listed again, because another worker may have split one just before we locked it.
    run = Run(project_id, [], END_OF_TIME)
    for block_start in blocks.starts_from(project_id, min(held), len(held) + 1):
        if block_start not in held:
            run.end = block_start
            break
        run.starts.append(block_start)
    return run


def shorten(run: Run) -> None:
    """Ends a run that has too many calls at a block's edge. If its first block alone has too many, that is split."""
    stop = position_past_limit(run)
    if stop is None:
        return
    run.starts = [start for start in run.starts if start <= stop]
    if len(run.starts) > 1:
        run.end = run.starts.pop()
        return
    run.end = stop
    blocks.add(run.project_id, [stop])
    pending.mark(run.project_id, [Span(run.start, stop)])  # both have yet to note what crosses the new edge


def position_past_limit(run: Run) -> Position | None:
    calls = calls_between(run.project_id, run.start, run.end).order_by("started_at")
    past_limit = sql.fetch_rows(calls, ["started_at"], limit=1, offset=MOST_CALLS)
    if not past_limit:
        return None
    [(at,)] = past_limit
    if calls.filter(started_at__lt=at).exists():
        return Position(at)
    ranked = calls.filter(started_at=at).annotate(rank=F("rank")).order_by("rank")
    for (rank,) in sql.fetch_rows(ranked, ["rank"], limit=1, offset=MOST_CALLS):
        if ranked.filter(rank__lt=rank).exists():
            return Position(at, rank)
        # Calls of one rank have no ids and the same counts. They stay together, however many they are.
        for (next_rank,) in sql.fetch_rows(ranked.filter(rank__gt=rank), ["rank"], limit=1):
            return Position(at, next_rank)
    following = Position(at + timedelta.resolution)
    return following if following < run.end else None


def delete_marks(run: Run, open_from: datetime) -> None:
    """Before the calls are read: a mark that is committed later stays, for the next step."""
    parameters = run.as_parameters()
    if run.start <= Position(open_from):
        parameters |= {"start": EPOCH, "start_rank": FIRST_RANK}  # marks in closed time are void
    run.prices_only = True
    for background, prices_only, *last in sql.fetch(DELETE_MARKS, parameters):
        run.prices_only &= prices_only
        if Position(*last) >= run.end:
            pending.mark(run.project_id, [Span(run.end, Position(*last))], background, prices_only)
