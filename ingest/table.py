"""Moves Calls into and out of the calls table, without building a model instance for each."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import cache
from itertools import starmap
from operator import attrgetter
from typing import Any, get_type_hints

import msgspec
from django.db import connection
from django.db.models import Model, QuerySet
from msgspec.structs import astuple
from psycopg.types.json import set_json_dumps

from ingest.call import Call
from ingest.models import StoredCall

# Django's primary key is named `id`, so the call's own id has another name in the table.
COLUMNS = [{"id": "call_id", "pk": "id"}.get(name, name) for name in Call.__struct_fields__]


@cache
def column_types(model: type[Model]) -> dict[str, str]:
    fields = model._meta.concrete_fields
    return {field.attname: (field.db_type(connection) or "").partition("(")[0] for field in fields}


JSON_DECODERS = {
    name: msgspec.json.Decoder(hint).decode
    for name, hint in get_type_hints(Call).items()
    if column_types(StoredCall).get(name) == "jsonb"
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
        width = len(COLUMNS) if calls[0].pk else len(COLUMNS) - 1
        copy_into(StoredCall, project_id, COLUMNS[:width], (astuple(call)[:width] for call in calls))


def as_json(value: Any) -> str:
    """Many values reach PostgreSQL more quickly as one JSON text than as an array."""
    return msgspec.json.encode(value).decode()


def filled_columns(call: Call) -> dict[str, Any]:
    row = {name: value for name, value in zip(COLUMNS, astuple(call), strict=True) if value is not None}
    return row | {name: as_json(row[name]) for name in JSON_DECODERS if name in row}


def load(rows: QuerySet[StoredCall]) -> list[Call]:
    """Calls with equal tags share one dictionary, which must not be changed."""
    sql, parameters = rows.values_list(*COLUMNS).query.sql_with_params()
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        calls = list(starmap(Call, cursor.fetchall()))
    for name, decode in JSON_DECODERS.items():
        decode_once = cache(decode)
        for call in filter(attrgetter(name), calls):
            setattr(call, name, decode_once(getattr(call, name)))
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
