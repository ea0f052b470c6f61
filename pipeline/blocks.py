"""Blocks cut a project's history into a few thousand calls each, so that a late call costs the same at any volume."""

from bisect import bisect_left
from datetime import datetime, timedelta
from itertools import pairwise

from django.db.models import QuerySet

from ingest import sql
from ingest.call import Call
from ingest.positions import Position
from pipeline.models import Block
from pipeline.ranges import Columns

# Larger blocks make each new call dearer to add. Smaller ones store more cache entries.
BLOCK_CALLS = 2000
# An instant with more calls than this can be cut. Calls at any other keep the first rank, and stay together.
CROWD = 2000

START = Columns("start")


def add(project_id: int, starts: list[Position]) -> None:
    Block.objects.bulk_create(Block(project_id=project_id, start=at, rank=rank) for at, rank in starts)


def between(project_id: int, start: Position, end: Position) -> QuerySet[Block]:
    return Block.objects.filter(START.between(start, end), project_id=project_id)


def starts_from(project_id: int, position: Position, most: int | None = None) -> list[Position]:
    """In order, from the block that the position is in."""
    rows = Block.objects.filter(project_id=project_id)
    earlier = rows.filter(START.at_or_before(position)).order_by("-start", "-rank")
    for found in sql.fetch_rows(earlier, START, limit=1):
        position = Position(*found)
    onwards = rows.filter(START.at_or_after(position)).order_by("start", "rank")
    return [Position(*found) for found in sql.fetch_rows(onwards, START, most)]


def crowded_instants(calls: list[Call], edges: list[Position]) -> set[datetime]:
    """An instant with an edge inside it is crowded, however few of its calls are here."""
    times = sorted(call.started_at for call in calls)
    crowded = {at for at, later in zip(times, times[CROWD:], strict=False) if at == later}
    return crowded | {edge.at for edge in edges if edge.rank}


def edges_around(crowded: set[datetime]) -> set[Position]:
    """A crowded instant gets blocks of its own, so that a step for its neighbours need not search it."""
    return {Position(at) for at in crowded} | {Position(at + timedelta.resolution) for at in crowded}


def cut(starts: set[Position], positions: list[Position]) -> dict[Position, slice]:
    """Keeps the given starts and splits blocks that have grown. Returns each block's part of `positions`."""
    edges = set(starts)
    for part in parts(starts, positions).values():
        last_cut = max(part.stop - BLOCK_CALLS // 2, 0)  # so that no block is left tiny
        edges.update(positions[part.start + BLOCK_CALLS : last_cut : BLOCK_CALLS])
    return parts(edges, positions)


def parts(starts: set[Position], positions: list[Position]) -> dict[Position, slice]:
    ordered = sorted(starts)
    indexes = [bisect_left(positions, start) for start in ordered]
    bounds = pairwise([*indexes, len(positions)])
    return {start: slice(first, end) for start, (first, end) in zip(ordered, bounds, strict=True)}
