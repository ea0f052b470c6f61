"""Coding agents' logs. Their readers are in the client, which ships logs without the server's code."""

import io
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from cachemeter_client.logs import choosing, databases, shape
from cachemeter_client.logs.records import Choices, with_choices
from cachemeter_client.logs.shape import Log, Reader
from ingest.files.gauge import TooLarge
from ingest.files.reading import Found, Lines, Options, as_rejection
from ingest.records import read_record
from ingest.values import Rejected, attempt

MAX_DATABASE = 256 * 1024 * 1024


def read_lines(reader: Reader, lines: Lines, path: Path | None, options: Options) -> Iterator[Found]:
    found = choosing.run(reader, reader.lines, lines, Log(path))
    return as_calls(found, "line", options)


def read_documents(reader: Reader, documents: Iterable[Any], path: Path | None, options: Options) -> Iterator[Found]:
    """A file may hold several, one after another."""
    for number, document in enumerate(documents, 1):
        if isinstance(document, Rejected):
            yield Found(number, document, "document")
        elif isinstance(document, dict) and choosing.document_reader(document) is reader:
            found = choosing.run(reader, reader.document, document, Log(path))
            yield from as_calls(found, "record", options)
        else:
            yield Found(number, Rejected(f"it is not from {reader.title}, as the first is"), "document")


def read_database(stream: io.BufferedReader, path: Path | None, options: Options) -> Iterator[Found]:
    with closing(databases.open_read_only(path) if path else in_memory(stream)) as database:
        yield from as_calls(choosing.read_database(database, Log(path)), "record", options)


def in_memory(stream: io.BufferedReader) -> sqlite3.Connection:
    """For an upload, whose prompts must not reach our disk."""
    content = bytearray()
    while chunk := stream.read(1 << 20):
        content += chunk
        if len(content) > MAX_DATABASE:
            raise TooLarge(f"the database is over {MAX_DATABASE >> 20} MB; send it with cachemeter-ship")
    content[databases.VERSIONS] = databases.PLAIN_MODE  # SQLite has no WAL mode in memory
    database = sqlite3.connect(":memory:")
    database.execute("PRAGMA temp_store = MEMORY")
    database.deserialize(content)
    return database


def as_calls(found: Iterable[shape.Found], unit: str, options: Options) -> Iterator[Found]:
    choices = Choices(options.app, options.user, options.tags)
    for place, result in found:
        if isinstance(result, shape.Problem):
            yield Found(place, as_rejection(result), unit)
        else:
            yield Found(place, attempt(read_record, with_choices(result, choices), options.now), unit)
