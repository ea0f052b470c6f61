"""Moves Calls into and out of the calls table, without building a model instance for each."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import cache
from itertools import starmap
from operator import attrgetter
from typing import Any, get_type_hints

import msgspec
import psycopg
from django.core.exceptions import EmptyResultSet
from django.db import connection
from django.db.models import Model, QuerySet
from msgspec.structs import astuple
from psycopg.types.json import set_json_dumps

from ingest import labels
from ingest.call import Call
from ingest.models import Label, StoredCall

# Django's primary key is named `id`, so the call's own id has another name in the table.
LOOKUPS = {name: name for name in Call.__struct_fields__} | {"id": "call_id", "pk": "id"}
LOOKUPS |= {name: f"label__{name}" for name in labels.FIELDS}
OWN_FIELDS = [name for name in LOOKUPS if name not in labels.FIELDS]


@cache
def column_types(model: type[Model]) -> dict[str, str]:
    fields = model._meta.concrete_fields
    return {field.attname: (field.db_type(connection) or "").partition("(")[0] for field in fields}


RAW_BYTES: Any = psycopg.adapters.get_loader(psycopg.adapters.types["bytea"].oid, psycopg.pq.Format.BINARY)
JSON_DECODERS = {
    name: msgspec.json.Decoder(hint).decode
    for name, hint in get_type_hints(Call).items()
    if (column_types(StoredCall) | column_types(Label)).get(name) == "jsonb"
}


def copy_into(model: type[Model], project_id: int, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Binary COPY of a project's rows into any table."""
    types = column_types(model)
    columns = ("project_id", *columns)
    names = ", ".join(f'"{name}"' for name in columns)
    with connection.cursor() as wrapper, connection.wrap_database_errors:
        set_json_dumps(msgspec.json.encode, wrapper.cursor)
        with wrapper.cursor.copy(f"COPY {model._meta.db_table} ({names}) FROM STDIN (FORMAT BINARY)") as copy:
            copy.set_types([types[name] for name in columns])
            for row in rows:
                copy.write_row((project_id, *row))


def insert(project_id: int, calls: list[Call]) -> None:
    """The calls must all have a primary key, or all have none."""
    if calls:
        copy_into(StoredCall, project_id, *rows_of(project_id, calls))


def rows_of(project_id: int, calls: list[Call]) -> tuple[list[str], list[tuple[Any, ...]]]:
    """Columns and rows, without the columns that are empty throughout."""
    columns = dict(zip(LOOKUPS, zip(*map(astuple, calls), strict=True), strict=True))
    kept = {LOOKUPS[name]: columns[name] for name in OWN_FIELDS if columns[name].count(None) < len(calls)}
    return ["label_id", *kept], list(zip(labels.ids_for(project_id, calls), *kept.values(), strict=True))


def fetch(sql: str, parameters: Sequence[Any]) -> list[Any]:
    """In binary and past Django's own loaders, which is several times quicker for times. JSON comes as bytes."""
    connection.ensure_connection()
    with connection.wrap_database_errors, psycopg.Cursor(connection.connection) as cursor:
        cursor.adapters.register_loader("jsonb", RAW_BYTES)
        return cursor.execute(sql.encode(), parameters, binary=True).fetchall()


def as_json(value: Any) -> str:
    """Many values reach PostgreSQL more quickly as one JSON text than as an array."""
    return msgspec.json.encode(value).decode()


def select_sent(model: type[Model], columns: Sequence[str]) -> str:
    """A query for rows of these columns, typed as in the model. Its one parameter is made by `as_sent`."""
    types = column_types(model)
    values = ", ".join(f"row[{n}]::{types[name]} AS {name}" for n, name in enumerate(columns, 1))
    return f"SELECT {values} FROM json_to_recordset(%s) AS sent (row text[])"


def as_sent(rows: Iterable[object]) -> str:
    """Each row must encode as a JSON array."""
    return as_json([{"row": row} for row in rows])


def as_row(project_id: int, call: Call) -> str:
    row = {LOOKUPS[name]: value for name in OWN_FIELDS if (value := getattr(call, name)) is not None}
    return as_json(row | {"project_id": project_id, "label_id": labels.ids_for(project_id, [call])[0]})


def load(rows: QuerySet[StoredCall]) -> list[Call]:
    """Calls with equal tags share one dictionary, which must not be changed."""
    try:
        sql, parameters = rows.values_list(*LOOKUPS.values()).query.sql_with_params()
    except EmptyResultSet:  # a filter that nothing can match has no SQL
        return []
    calls = list(starmap(Call, fetch(sql, parameters)))
    for name, decode in JSON_DECODERS.items():
        decoded: dict[bytes, Any] = {}
        for call in filter(attrgetter(name), calls):
            raw = getattr(call, name)  # the first byte is jsonb's version
            setattr(call, name, decoded.get(raw) or decoded.setdefault(raw, decode(raw[1:])))
    return calls


def between(project_id: int, start: datetime, end: datetime) -> QuerySet[StoredCall]:
    return StoredCall.objects.filter(project_id=project_id, started_at__gte=start, started_at__lt=end)


def after(rows: QuerySet[StoredCall], moment: datetime, pk: int, newest_first: bool) -> QuerySet[StoredCall]:
    """The rows that follow a given one. As quick at any depth, unlike an offset."""
    if newest_first:
        return rows.filter(started_at__lte=moment).exclude(started_at=moment, pk__gte=pk)
    return rows.filter(started_at__gte=moment).exclude(started_at=moment, pk__lte=pk)


def pages(rows: QuerySet[StoredCall], size: int = 5000) -> Iterator[list[Call]]:
    """All the rows in time order, with flat memory."""
    rest = rows = rows.order_by("started_at", "pk")
    while page := load(rest[:size]):
        yield page
        rest = after(rows, page[-1].started_at, page[-1].pk or 0, newest_first=False)
