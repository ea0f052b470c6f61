"""Keeps one row for each conversation, by adding the difference that a step made to its facts."""

from datetime import datetime
from decimal import Decimal
from typing import Any

from django.db.models import Max, Min, QuerySet
from msgspec import Struct
from msgspec.structs import asdict

from analysis.outcomes.kinds import LOST
from analysis.totals import COST_PARTS
from ingest import labels, sql
from ingest.models import StoredCall
from pipeline.models import Conversation, Fact

SUMS = ("calls", "misses", "prompt", "read", "cost_usd", "lost_usd")
# A tag with a new value on each call gives a conversation as many labels as calls.
MOST_LABELS = 20


def total(*columns: str) -> str:
    return " + ".join(f"coalesce(sum({name}), 0)" for name in columns)


PARTS = f"""
    SELECT conversation_key, min(app COLLATE "C"), min(first_at), max(last_at), array_agg(label_id ORDER BY label_id),
        sum(calls)::bigint, sum(misses)::bigint, sum(prompt)::bigint, sum(read)::bigint, sum(cost_usd), sum(lost_usd)
    FROM (
        SELECT conversation_key, label_id, min(started_at) AS first_at, max(started_at) AS last_at,
            count(*) AS calls, count(*) FILTER (WHERE outcome = ANY(%s)) AS misses,
            {total("fresh", "read", "write")} AS prompt, {total("read")} AS read,
            {total(*COST_PARTS)} AS cost_usd, {total("lost_usd")} AS lost_usd
        FROM ({{facts}}) facts WHERE conversation_key IS NOT NULL GROUP BY conversation_key, label_id
    ) row, {labels.JOIN}
    GROUP BY conversation_key
"""
COLUMNS = ", ".join(["key", "conversation", "app", "first_at", "last_at", "label_ids", *SUMS])
ADD = f"""
    INSERT INTO analysis_conversation AS old (project_id, {COLUMNS}) SELECT %s, {COLUMNS}
    FROM json_populate_recordset(NULL::analysis_conversation, %s)
    ON CONFLICT (project_id, key) DO UPDATE SET app = least(old.app COLLATE "C", excluded.app),
        first_at = least(old.first_at, excluded.first_at), last_at = greatest(old.last_at, excluded.last_at),
        label_ids = excluded.label_ids, {", ".join(f"{name} = old.{name} + excluded.{name}" for name in SUMS)}
"""
# One probe of the index for each key, whatever the planner believes of the table's size.
STORED_LABELS = """
    SELECT wanted, label_ids FROM unnest(%s::bigint[]) wanted, LATERAL (
        SELECT label_ids FROM analysis_conversation WHERE project_id = %s AND key = wanted LIMIT 1) stored
"""


class Part(Struct, gc=False):
    """A conversation's share of some facts."""

    key: int
    app: str
    first_at: datetime
    last_at: datetime
    label_ids: list[int]
    calls: int = 0
    misses: int = 0
    prompt: int = 0
    read: int = 0
    cost_usd: Decimal = Decimal(0)
    lost_usd: Decimal = Decimal(0)
    # Needed only for a conversation that has no row yet.
    conversation: str = ""

    def covers(self, other: "Part") -> bool:
        return self.app <= other.app and self.first_at <= other.first_at and self.last_at >= other.last_at


Parts = dict[int, Part]


def parts_of(project_id: int, facts: QuerySet[Fact]) -> Parts:
    selected, parameters = facts.query.sql_with_params()
    statement = PARTS.format(facts=selected, project_id=project_id)
    rows = sql.fetch(statement, [[outcome.value for outcome in LOST], *parameters])
    return {row[0]: Part(*row) for row in rows}


def apply(project_id: int, before: Parts, after: Parts, names: dict[int, str]) -> None:
    """`names` has the id of each conversation in `after`. Only one step at a time may do this for a project."""
    changes, shrunk = [], []
    for key in before.keys() | after.keys():
        old, new = before.get(key), after.get(key)
        if old == new:
            continue
        if old and not (new and new.covers(old)):
            shrunk.append(key)
        changes.append(difference(old, new))
        changes[-1].conversation = names.get(key, "")
    if changes:
        sql.execute(ADD, [project_id, sql.as_json(with_stored_labels(project_id, changes))])
    for key in shrunk:
        fit_to_calls(project_id, key)


def difference(old: Part | None, new: Part | None) -> Part:
    if old is None:
        assert new
        return new
    change = new or Part(old.key, old.app, old.first_at, old.last_at, [])
    for name in SUMS:
        setattr(change, name, getattr(change, name) - getattr(old, name))
    return change


def with_stored_labels(project_id: int, changes: list[Part]) -> list[dict[str, Any]]:
    """Rows for ADD. The labels are joined here, because Citus allows no subquery in ON CONFLICT."""
    keys = [change.key for change in changes]
    stored = dict(sql.fetch(STORED_LABELS, [sql.array_of(keys), project_id]))
    rows = []
    for change in changes:
        earlier = stored.get(change.key, [])
        label_ids = sorted({*(earlier or ()), *change.label_ids})
        has_too_many = earlier is None or len(label_ids) > MOST_LABELS
        rows.append(asdict(change) | {"label_ids": None if has_too_many else label_ids})
    return rows


def fit_to_calls(project_id: int, key: int) -> None:
    """A repeat has moved a call away, and a first or last time cannot be undone by subtracting."""
    row = Conversation.objects.filter(project_id=project_id, key=key)
    conversation = row.get()
    if not conversation.calls:
        row.delete()
        return
    calls = StoredCall.objects.filter(project_id=project_id, conversation=conversation.conversation)
    if found := labels.load(project_id, set(calls.values_list("label_id", flat=True).distinct())):
        bounds = calls.aggregate(first_at=Min("started_at"), last_at=Max("started_at"))
        row.update(app=min(label.app for label in found.values()), **bounds)
