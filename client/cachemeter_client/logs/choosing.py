"""Finds the reader that claims a file's content, and runs it."""

import sqlite3
from collections.abc import Iterator
from typing import Any

from cachemeter_client.logs import READERS
from cachemeter_client.logs.databases import tables_in
from cachemeter_client.logs.records import only_fields
from cachemeter_client.logs.shape import Form, Found, Json, Log, NoCalls, Problem, Reader, Refused

LINES_TO_RECOGNISE = 20


def line_reader(entry: Json) -> Reader | None:
    return next((reader for reader in READERS if reader.lines and reader.lines.claims(entry)), None)


def document_reader(document: Json) -> Reader | None:
    return next((reader for reader in READERS if reader.document and reader.document.claims(document)), None)


def read_database(database: sqlite3.Connection, log: Log) -> Iterator[Found]:
    try:
        tables = tables_in(database)
        for reader in READERS:
            if reader.database and reader.database.claims(tables):
                yield from run(reader, reader.database, database, log)
                return
    except sqlite3.Error as error:
        # Only the start of the message, since the rest can quote a row.
        cause = str(error).partition(" with text")[0]
        raise Problem(f"the database cannot be read: {cause}") from None
    except UnicodeDecodeError:
        raise Problem("the database cannot be read: its list of tables is damaged") from None
    if not tables:
        raise Refused("the database is empty; if its rows are in a -wal file, send its folder with cachemeter-ship")
    raise Refused("it is an SQLite database, but not that of a known agent")


def run(reader: Reader, form: Form[Any, Any] | None, content: Any, log: Log) -> Iterator[Found]:
    """Raises NoCalls if a whole log gives nothing."""
    assert form is not None
    is_empty = not log.memory
    for place, result in form.read(content, log):
        is_empty = False
        if isinstance(result, Problem):
            yield Found(place, result)
        else:
            yield Found(place, only_fields(result, reader.name))
    if is_empty:
        raise NoCalls(f"it is a log of {reader.title}, but has no reply with token counts")
