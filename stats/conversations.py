"""Conversations, with the figures of their calls in a selection."""

from datetime import datetime
from decimal import Decimal
from typing import Any, NamedTuple

from django.db.models import Q, QuerySet

from analysis.outcomes.kinds import LOST
from analysis.totals import hit_rate
from ingest import sql
from pipeline.conversations import PARTS, SUMS
from pipeline.models import Conversation, Fact
from stats.calls import facts_in
from stats.selection import Selection

# The column that each sort puts the largest of first.
SORTS = {"lost": "lost_usd", "cost": "cost_usd", "misses": "misses", "calls": "calls", "recent": "last_at"}
COLUMNS = ("key", "app", "first_at", "last_at", *SUMS)
# The outer join leaves the count even when the page has no rows.
PAGE = f"""
    WITH listed ({", ".join(COLUMNS)}) AS ({{listed}})
    SELECT counted.count, stored.conversation, stored.calls, {", ".join(f"page.{name}" for name in COLUMNS[1:])}
    FROM (SELECT count(*) FROM listed) counted
    LEFT JOIN (SELECT * FROM listed ORDER BY {{sort}} DESC, last_at DESC, key LIMIT %s OFFSET %s) page ON true
    LEFT JOIN LATERAL (
        SELECT conversation, calls FROM analysis_conversation WHERE project_id = %s AND key = page.key LIMIT 1
    ) stored ON true
    ORDER BY page.{{sort}} DESC, page.last_at DESC, page.key
"""


class Row(NamedTuple):
    conversation: str
    # In the whole conversation. The other figures count only the selected calls.
    all_calls: int
    app: str
    first_at: datetime
    last_at: datetime
    calls: int
    misses: int
    prompt: int
    read: int
    cost_usd: Decimal
    lost_usd: Decimal

    @property
    def hit_rate(self) -> float | None:
        return hit_rate(self.read, self.prompt)


class Listing(NamedTuple):
    rows: list[Row]
    total: int


def listed(selection: Selection, sort: str, limit: int, offset: int = 0) -> Listing:
    """A conversation that is selected whole has its figures stored. Any other is added up from its facts."""
    project_id = selection.project.pk
    whole, facts = split_by_source(selection)
    statements: list[str] = []
    parameters: list[Any] = []
    if whole is not None:
        statement, values = whole.values_list(*COLUMNS).query.sql_with_params()
        statements.append(statement)
        parameters += values
    if facts is not None:
        statement, values = facts.query.sql_with_params()
        statements.append(PARTS.format(facts=statement, project_id=project_id))
        parameters += [[outcome.value for outcome in LOST], *values]
    statement = PAGE.format(listed=" UNION ALL ".join(statements), sort=SORTS[sort])
    found = sql.fetch(statement, [*parameters, limit, offset, project_id])
    rows = [Row(name, *figures) for _, name, *figures in found if name is not None]
    return Listing(rows, total=found[0][0])


def split_by_source(selection: Selection) -> tuple[QuerySet[Conversation] | None, QuerySet[Fact] | None]:
    if selection.filters:
        return None, facts_in(selection)
    stored = Conversation.objects.filter(project=selection.project)
    inside = selection.during("first_at") & selection.during("last_at")
    is_cut = Q(pk__in=[])
    for edge in filter(None, (selection.start, selection.end)):
        is_cut |= Q(first_at__lt=edge, last_at__gte=edge)
    cut = list(stored.filter(is_cut).values_list("key", "first_at", "last_at"))
    if not cut:
        return stored.filter(inside), None
    keys, firsts, lasts = zip(*cut, strict=True)
    facts = facts_in(selection).filter(started_at__range=(min(firsts), max(lasts)))
    return stored.filter(inside), facts.filter(sql.is_among("conversation_key", "bigint", keys))
