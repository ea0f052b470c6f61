"""Moves many rows into and out of PostgreSQL, without building a model instance for each."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from functools import cache
from itertools import islice
from typing import Any

import msgspec
import psycopg
from django.db import connection
from django.db.models import BooleanField, Model, QuerySet
from django.db.models.expressions import RawSQL
from psycopg.abc import Buffer
from psycopg.adapt import Loader
from psycopg.types.json import set_json_dumps

Row = tuple[Any, ...]
Parameters = Sequence[Any] | Mapping[str, Any] | None

ROWS_AT_ONCE = 200
JSON_ESCAPE = re.compile(rb"\\(?:u....|.)")


class JsonText(Loader):
    """Leaves JSON undecoded, so that its reader can decode equal values once, and into its own types."""

    format = psycopg.pq.Format.BINARY

    def load(self, data: Buffer) -> bytes:
        return bytes(data[1:])  # the first byte is jsonb's version


def execute(statement: str, parameters: Parameters = None) -> int:
    """Returns the number of rows that it changed."""
    with connection.cursor() as cursor:
        cursor.execute(statement, parameters)
        return int(cursor.rowcount)


def fetch(statement: str, parameters: Parameters = None) -> list[Any]:
    """In binary and past Django's own loaders, which is several times quicker for times. JSON comes as bytes."""
    connection.ensure_connection()
    with connection.wrap_database_errors, psycopg.Cursor(connection.connection) as cursor:
        cursor.adapters.register_loader("jsonb", JsonText)
        return cursor.execute(statement.encode(), parameters, binary=True).fetchall()


def fetch_rows(rows: QuerySet[Any], columns: Iterable[str], limit: int | None = None, offset: int = 0) -> list[Any]:
    statement, parameters = rows.values_list(*columns).query.sql_with_params()
    if limit is not None:
        # A planner that believes in fewer rows than the limit may sort them all, however many there really are.
        # Given a subquery, it cannot compare the two, and walks the index.
        statement += f" OFFSET (SELECT {offset:d}) LIMIT (SELECT {limit:d})"
    return fetch(statement, parameters)


def as_json(value: Any) -> str:
    """Many values reach PostgreSQL more quickly as one JSON text than as an array."""
    return msgspec.json.encode(value).decode()


def array_of(values: Iterable[int | datetime]) -> str:
    """PostgreSQL's text for an array, which Django would take many times as long to make."""
    return "{" + as_json(list(values))[1:-1] + "}"


def is_among(column: str, column_type: str, values: Iterable[int | datetime]) -> RawSQL:
    """A condition for a query. PostgreSQL hashes a constant array, but would search any other again for each row."""
    return RawSQL(f"{column} = ANY(%s::{column_type}[])", [array_of(values)], output_field=BooleanField())


@cache
def column_types(model: type[Model]) -> dict[str, str]:
    types = {}
    for field in model._meta.concrete_fields:
        types[field.attname] = (field.db_type(connection) or "").partition("(")[0]
    return types


def copy_into(model: type[Model], project_id: int, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """COPY of a project's rows into any table."""
    types = column_types(model)
    names = ", ".join(map(connection.ops.quote_name, columns))
    statement = f"COPY {model._meta.db_table} (project_id, {names}) FROM STDIN"
    with connection.cursor() as wrapper, connection.wrap_database_errors:
        set_json_dumps(msgspec.json.encode, wrapper.cursor)
        with wrapper.cursor.copy(f"{statement} (FORMAT BINARY)") as copy:
            copy.set_types([types[name] for name in ("project_id", *columns)])
            for row in rows:
                copy.write_row((project_id, *row))


def copy_as_csv(model: type[Model], project_id: int, columns: Sequence[str], rows: Iterable[Row]) -> None:
    """For rows of text, times and many amounts, which psycopg takes six times as long to encode.

    A JSON array of such values is a line of CSV, but for its brackets and its escapes.
    """
    statement = f"COPY {model._meta.db_table} (project_id, {', '.join(columns)}) FROM STDIN (FORMAT CSV, NULL 'null')"
    start, rest = b"%d," % project_id, iter(rows)
    with connection.cursor() as wrapper, connection.wrap_database_errors, wrapper.cursor.copy(statement) as copy:
        while some := list(islice(rest, ROWS_AT_ONCE)):
            arrays = msgspec.json.Encoder().encode_lines(some)
            lines = start + arrays[1:-2].replace(b"]\n[", b"\n" + start) + b"\n"
            copy.write(JSON_ESCAPE.sub(unescaped, lines))


def unescaped(escape: re.Match[bytes]) -> bytes:
    character: str = msgspec.json.decode(b'"' + escape[0] + b'"')
    return character.replace('"', '""').encode()
