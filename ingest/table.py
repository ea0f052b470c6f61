"""Turns Calls into rows of the calls table, and back."""

from collections.abc import Iterable
from datetime import datetime
from operator import attrgetter
from typing import Any, NamedTuple, get_type_hints

import msgspec
from django.db.models import QuerySet
from msgspec.structs import astuple

from ingest import labels, sql
from ingest.call import NEVER_STORED, Call
from ingest.models import StoredCall

# The column of each field of a Call. Django numbers rows with `id`, and `user` is a word of SQL.
RENAMED = {"id": "call_id", "pk": "id", "user": "end_user"}
COLUMNS = {name: RENAMED.get(name, name) for name in Call.__struct_fields__ if name not in NEVER_STORED}
OWN_FIELDS = [name for name in COLUMNS if name not in labels.FIELDS]
# A Call is made straight from a row, so the fields that its label holds are selected too, as placeholders.
SELECTED = ["label_id" if name in labels.FIELDS else column for name, column in COLUMNS.items()]
JSON_DECODERS = {
    name: msgspec.json.Decoder(hint).decode
    for name, hint in get_type_hints(Call).items()
    if sql.column_types(StoredCall).get(name) == "jsonb"
}

LOAD_BY_KEY = f"""
    SELECT {", ".join(SELECTED)} FROM json_to_recordset(%s) AS wanted (at timestamptz, pk bigint), LATERAL (
        SELECT * FROM ingest_call WHERE project_id = %s AND started_at = wanted.at AND id = wanted.pk LIMIT 1) call
"""
NEXT_NUMBERS = "SELECT nextval(pg_get_serial_sequence('ingest_call', 'id')) FROM generate_series(1, %s::int)"


class CallKey(NamedTuple):
    """With the project, the primary key of a call and of its fact."""

    at: datetime
    pk: int

    @classmethod
    def of(cls, call: Call) -> "CallKey":
        return cls(call.started_at, call.pk or 0)


def keys_as_json(keys: Iterable[tuple[datetime, int]]) -> str:
    return sql.as_json([{"at": at, "pk": pk} for at, pk in keys])


def insert(project_id: int, calls: list[Call]) -> None:
    """The calls must all have a `pk`, or all have none."""
    if calls:
        sql.copy_into(StoredCall, project_id, *rows_of(project_id, calls))


def number(calls: list[Call]) -> None:
    """Gives calls their `pk` before they are stored, for rows that must refer to them."""
    for call, (pk,) in zip(calls, sql.fetch(NEXT_NUMBERS, [len(calls)]), strict=True):
        call.pk = pk


def delete(project_id: int, calls: list[Call]) -> None:
    times = sql.is_among("started_at", "timestamptz", {call.started_at for call in calls})
    StoredCall.objects.filter(times, project_id=project_id, id__in=[call.pk for call in calls]).delete()


def rows_of(project_id: int, calls: list[Call]) -> tuple[list[str], list[sql.Row]]:
    """Columns and rows, without the columns that are empty throughout."""
    values = dict(zip(Call.__struct_fields__, zip(*map(astuple, calls), strict=True), strict=True))
    columns: dict[str, Any] = {"label_id": labels.ids_for(project_id, calls)}
    for name in OWN_FIELDS:
        if values[name].count(None) < len(calls):
            columns[COLUMNS[name]] = values[name]
    return list(columns), list(zip(*columns.values(), strict=True))


def load(project_id: int, keys: Iterable[tuple[datetime, int]]) -> list[Call]:
    """In the order given. A call that is gone is left out."""
    if not keys:
        return []
    calls, _ = from_rows(project_id, sql.fetch(LOAD_BY_KEY, [keys_as_json(keys), project_id]))
    return calls


def load_with_label_ids(project_id: int, rows: QuerySet[StoredCall]) -> tuple[list[Call], dict[int | None, int]]:
    statement, parameters = rows.query.sql_with_params()
    return from_rows(project_id, sql.fetch(f"SELECT {', '.join(SELECTED)} FROM ({statement}) call", parameters))


def from_rows(project_id: int, rows: list[sql.Row]) -> tuple[list[Call], dict[int | None, int]]:
    """Also gives each call's label id, by its `pk`. Calls share equal tags and lists, which must not be changed."""
    calls = [Call(*row) for row in rows]
    label_column = SELECTED.index("label_id")
    label_ids = {call.pk: row[label_column] for call, row in zip(calls, rows, strict=True)}
    found = labels.load(project_id, set(label_ids.values()))
    for call in calls:
        label = found[label_ids[call.pk]]
        call.app, call.model, call.release, call.provider, call.tags, call.source, call.coding_agent = label
    for name, decode in JSON_DECODERS.items():
        decoded: dict[bytes, Any] = {}
        for call in filter(attrgetter(name), calls):
            raw = getattr(call, name)
            if raw not in decoded:
                decoded[raw] = decode(raw)
            setattr(call, name, decoded[raw])
    return calls, label_ids
