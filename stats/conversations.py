"""Conversations, with the figures of their calls in a selection."""

from datetime import datetime
from decimal import Decimal
from operator import attrgetter
from typing import Any, NamedTuple

from django.db.models import Q, QuerySet

from analysis.outcomes.kinds import ANY_MISS
from analysis.totals import COST_PARTS, hit_rate
from ingest import sql
from ingest.values import EPOCH
from pipeline.conversations import SUMS, parts_of, total
from pipeline.models import Conversation, Fact
from stats import dimensions
from stats.calls import facts_in
from stats.selection import Selection

# When a filter selects a part of more conversations than this, all the facts in the range are read.
MOST_CUT = 2000
MOST_SPANS = 500


class Sort(NamedTuple):
    """What a sort puts the largest of first: a stored conversation's column, and the same from its facts."""

    column: str
    from_facts: str


SORTS = {
    "lost": Sort("lost_usd", total("lost_usd")),
    "cost": Sort("cost_usd", total(*COST_PARTS)),
    "misses": Sort("misses", f"count(*) FILTER (WHERE {dimensions.condition('outcome', (ANY_MISS,))})"),
    "calls": Sort("calls", "count(*)"),
    "recent": Sort("last_at", "max(started_at)"),
}
FROM_STORED = "SELECT key, {sort.column}, last_at, true FROM ({rows}) stored"
FROM_FACTS = """
    SELECT conversation_key, {sort.from_facts}, max(started_at), false FROM ({rows}) facts
    WHERE conversation_key IS NOT NULL GROUP BY conversation_key
"""
# The outer join leaves the count even when the page has no rows.
PAGE = """
    WITH listed (key, figure, last_at, is_whole) AS ({listed})
    SELECT count, key, is_whole FROM (SELECT count(*) FROM listed) counted
    LEFT JOIN (SELECT * FROM listed ORDER BY figure DESC, last_at DESC, key LIMIT %s OFFSET %s) page ON true
    ORDER BY figure DESC, last_at DESC, key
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


read_figures = attrgetter("app", "first_at", "last_at", *SUMS)


class Listing(NamedTuple):
    rows: list[Row]
    total: int


def listed(selection: Selection, sort: str, limit: int, offset: int = 0) -> Listing:
    """Only the figure that is sorted by is added up for them all. The others are for the page's few."""
    page, count = ranked(selection, SORTS[sort], limit, offset)
    stored = Conversation.objects.filter(project=selection.project).filter(sql.is_among("key", "bigint", page))
    wholes = {conversation.key: conversation for conversation in stored}
    parts = {}
    if partly_selected := [whole for key, whole in wholes.items() if not page[key]]:
        parts = parts_of(selection.project.pk, facts_of(selection, partly_selected))
    rows = []
    for key, is_whole in page.items():
        figures = wholes.get(key) if is_whole else parts.get(key)
        if figures:  # unless the worker has just moved its calls away
            rows.append(Row(wholes[key].conversation, wholes[key].calls, *read_figures(figures)))
    return Listing(rows, count)


def ranked(selection: Selection, sort: Sort, limit: int, offset: int) -> tuple[dict[int, bool], int]:
    """The page's keys in order, each with whether it is selected whole; and how many there are on all pages."""
    statements: list[str] = []
    parameters: list[Any] = []
    for template, rows in zip((FROM_STORED, FROM_FACTS), split_by_source(selection), strict=True):
        if rows is not None:
            statement, values = rows.query.sql_with_params()
            statements.append(template.format(sort=sort, rows=statement))
            parameters += values
    found = sql.fetch(PAGE.format(listed=" UNION ALL ".join(statements)), [*parameters, limit, offset])
    count, _, _ = found[0]
    return {key: is_whole for _, key, is_whole in found if key is not None}, count


def split_by_source(selection: Selection) -> tuple[QuerySet[Conversation] | None, QuerySet[Fact] | None]:
    """A conversation that is selected whole has its figures stored. Any other is added up from its facts."""
    if not all(dimensions.dimension(name).in_label for name in selection.filters):
        return None, facts_in(selection)
    stored = Conversation.objects.filter(project=selection.project)
    if selection.start:
        stored = stored.filter(last_at__gte=selection.start)
    if selection.end:
        stored = stored.filter(first_at__lt=selection.end)
    is_whole = selection.during("first_at") & selection.during("last_at")

    if passes := dimensions.condition_on_label_id(selection):
        stored = stored.filter(may_have_a_label(passes))
        # Stored figures also count the calls that retention has deleted, which a filter never selects.
        is_whole &= ~may_have_a_label(f"NOT ({passes})") & Q(first_at__gte=selection.project.sealed_before or EPOCH)
        cut = list(stored.exclude(is_whole)[: MOST_CUT + 1])
        if len(cut) > MOST_CUT:
            return None, facts_in(selection)
    else:
        cut = list(stored.exclude(is_whole))
    return stored.filter(is_whole), facts_of(selection, cut) if cut else None


def may_have_a_label(condition: str) -> Q:
    """A conversation with too many labels to store may have any."""
    statement = f"label_ids IS NULL OR EXISTS (SELECT FROM unnest(label_ids) label_id WHERE {condition})"
    return Q(dimensions.as_expression(statement))


def facts_of(selection: Selection, conversations: list[Conversation]) -> QuerySet[Fact]:
    """Facts have no index by conversation, so only the times that these conversations span are read."""
    during = Q(*[("started_at__range", span) for span in spans_of(conversations)], _connector=Q.OR)
    is_theirs = sql.is_among("conversation_key", "bigint", [conversation.key for conversation in conversations])
    return facts_in(selection).filter(is_theirs, during)


def spans_of(conversations: list[Conversation]) -> list[tuple[datetime, datetime]]:
    """Their first and last times, joined where they overlap. Too many for one statement become a single span."""
    spans: list[tuple[datetime, datetime]] = []
    for first, last in sorted(map(attrgetter("first_at", "last_at"), conversations)):
        if spans and first <= spans[-1][1]:
            spans[-1] = spans[-1][0], max(spans[-1][1], last)
        else:
            spans.append((first, last))
    return spans if len(spans) <= MOST_SPANS else [(spans[0][0], spans[-1][1])]
