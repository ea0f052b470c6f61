"""Rows of an agent's database, whose columns differ between its versions."""

import sqlite3
from collections.abc import Iterator
from typing import Any

from cachemeter_client.logs.lines import parse
from cachemeter_client.logs.shape import Json, Problem


def rows(database: sqlite3.Connection, query: str, *parameters: Any) -> Iterator[Json]:
    # A bad byte in a prompt must not cost the call.
    database.text_factory = lambda stored: stored.decode(errors="replace")
    cursor = database.execute(query, parameters)
    columns = [description[0] for description in cursor.description]
    for row in cursor:
        yield dict(zip(columns, row, strict=True))


def has_table(database: sqlite3.Connection, table: str) -> bool:
    return any(rows(database, "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ?", table))


def rows_by_id(database: sqlite3.Connection, table: str) -> dict[Any, Json]:
    """Empty if this version has no such table."""
    if not has_table(database, table):
        return {}
    return {row.get("id"): row for row in rows(database, f"SELECT * FROM {table}")}


def object_in(cell: Any) -> Json:
    if isinstance(cell, str):
        cell = cell.encode()
    if not isinstance(cell, bytes):
        raise Problem("not a JSON object")
    # Without a line's end, bad JSON would pass for a line that is still being written.
    return parse(cell + b"\n")
