"""A whole conversation's calls, with just enough of each to draw how its context grew."""

from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from analysis.outcomes.kinds import LOST, Outcome
from analysis.totals import COST_PARTS
from ingest import sql
from projects.models import Project

MOST_CALLS = 20_000
# A call with several passes bills more than its own prompt. One that is still pending has no fact.
LATEST = f"""
    SELECT call.id, call.started_at, call.agent, context, compacted IS TRUE, outcome,
        {" + ".join(f"coalesce({part}, 0)" for part in COST_PARTS)}, coalesce(lost_usd, 0)
    FROM (
        SELECT id, started_at, agent, compacted, CASE WHEN own IS NULL THEN fresh + read + write
            ELSE {" + ".join(f"coalesce((own ->> '{part}')::int, 0)" for part in ("fresh", "read", "write"))}
            END AS context
        FROM ingest_call WHERE project_id = %(project)s AND conversation = %(name)s OFFSET 0
    ) call LEFT JOIN LATERAL (
        SELECT outcome, lost_usd, {", ".join(COST_PARTS)} FROM analysis_fact
        WHERE project_id = %(project)s AND started_at = call.started_at AND id = call.id LIMIT 1) fact ON true
    ORDER BY call.started_at DESC, call.id DESC LIMIT %(most)s
"""


class Point(NamedTuple):
    pk: int
    at: datetime
    agent: str | None
    context: int
    is_marked_compacted: bool
    outcome: str | None
    cost_usd: Decimal
    lost_usd: Decimal

    @property
    def missed(self) -> bool:
        return self.outcome in LOST


def points_of(project: Project, conversation: str) -> list[Point]:
    """The latest MOST_CALLS, oldest first."""
    rows = sql.fetch(LATEST, {"project": project.pk, "name": conversation, "most": MOST_CALLS})
    return [Point._make(row) for row in reversed(rows)]


def compactions_in(points: list[Point]) -> list[Point]:
    """The first call after each. One that is marked so counts even if it missed too little to be called a miss."""
    found = []
    last_context: dict[str | None, int] = {}
    for point in points:
        has_shrunk = point.context < last_context.get(point.agent, 0)
        if point.outcome == Outcome.COMPACTED or (point.is_marked_compacted and has_shrunk):
            found.append(point)
        last_context[point.agent] = point.context
    return found
