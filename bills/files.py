"""Tells a provider's export from a file of calls, and reads it."""

import io
from contextlib import suppress
from dataclasses import replace
from datetime import UTC
from itertools import islice
from typing import IO

import ijson

from bills import formats, pages, tables
from bills.formats import openrouter_activity, openrouter_calls
from bills.lines import Statement
from bills.rows import Columns
from cachemeter_client.logs import databases
from ingest.call import Call
from ingest.files import (
    DECOMPRESSION_ERRORS,
    IS_AN_ARCHIVE,
    IS_DAMAGED,
    IS_NOT_UTF8,
    ZIP_MAGIC,
    decompressed,
    read_file,
)
from ingest.files.columns import is_header, read_header
from ingest.files.gauge import TooLarge, count_separators
from ingest.files.reading import Options
from ingest.values import MAX_CONTAINERS, Rejected, attempt, count_containers

MAX_BYTES = 50_000_000
MAX_VALUES = 5_000_000
# How much of a file's start tells what it is.
HEAD_BYTES = 1 << 16
HEAD_EVENTS = 500
# Where the items of an answer can be: in a page, in a list of pages, in a list, or one to a line.
ITEM_PATHS = ("data.item", "item.data.item", "item", "")
HOLDS_CALLS = "it holds single calls, not a provider's sums; use `cachemeter import`"


def read_bill(source: IO[bytes], options: Options) -> list[Statement]:
    """Raises Rejected if any of it is wrong, and Skipped if it has nothing for the ledger."""
    try:
        data = decompressed(source).read(MAX_BYTES + 1)
    except DECOMPRESSION_ERRORS:
        raise Rejected(IS_DAMAGED) from None
    if not is_bill(data[:HEAD_BYTES]) and holds_calls(data[:HEAD_BYTES]):
        raise Rejected(HOLDS_CALLS)
    if len(data) > MAX_BYTES:
        raise TooLarge(f"it is larger than {MAX_BYTES // 1_000_000} MB; export a shorter range")
    if count_containers(data) > MAX_CONTAINERS or count_separators(data) > MAX_VALUES:
        raise TooLarge(f"it has over {MAX_CONTAINERS:,} objects or {MAX_VALUES:,} values; export a shorter range")
    text = decoded(data)
    options = replace(options, zone=UTC)  # every provider's days are UTC's
    has_json_below = any(line.strip() in ("{", "[") for line in text[:HEAD_BYTES].splitlines())
    if is_json(text) or has_json_below:  # the parser then says where the JSON is wrong
        return pages.read(text, options)
    return [tables.read(text, options)]


def decoded(data: bytes) -> str:
    if data.startswith(ZIP_MAGIC):
        raise Rejected(IS_AN_ARCHIVE)
    if not data.strip():
        raise Rejected("the file is empty")
    with suppress(UnicodeDecodeError):
        if b"\0" not in data[:8]:
            return data.decode("utf-8-sig")
    raise Rejected(IS_NOT_UTF8)


def is_json(text: str) -> bool:
    return text.lstrip().startswith(("{", "["))


def is_bill(head: bytes) -> bool:
    """From a file's first bytes, since a file of calls is read as it arrives. No file that gives calls is a bill."""
    try:
        text = decompressed(io.BytesIO(head)).read1(HEAD_BYTES).decode("utf-8-sig", errors="replace")
    except DECOMPRESSION_ERRORS:
        return False
    if is_json(text):
        return any(is_item(path, names) for path, names in first_fields(text).items())
    names = tables.find_header(text).names
    if is_header(names) and not isinstance(attempt(read_header, names), Rejected) and not is_by_day(names):
        return False
    return formats.matching(Columns(names)) not in (None, openrouter_calls)


def is_by_day(names: list[str]) -> bool:
    return formats.matching(Columns(names)) is openrouter_activity and Columns(names).has("requests")


def first_fields(text: str) -> dict[str, set[str]]:
    names: dict[str, set[str]] = {path: set() for path in ITEM_PATHS}
    with suppress(ijson.JSONError, ValueError, ArithmeticError):  # the text may end anywhere
        for path, event, value in islice(ijson.parse(text.encode(), buf_size=1024), HEAD_EVENTS):
            if event == "map_key" and path in names:
                names[path].add(value)
    return names


def is_item(path: str, names: set[str]) -> bool:
    if names & {"starting_at", "ending_at"}:
        return bool(names & {"results", "group"})
    if "results" in names and names & {"start_time", "end_time"}:
        return bool(path) or "object" in names
    return {"date", "requests", "usage"} <= names


def holds_calls(head: bytes) -> bool:
    """OpenRouter's CSV is both."""
    if head.startswith(databases.MAGIC):  # a coding agent's, which cannot be read from its start alone
        return True
    if openrouter_calls.matches(Columns(tables.find_header(head.decode(errors="replace")).names)):
        return False
    with suppress(Rejected):
        return any(isinstance(found.result, Call) for found in read_file(io.BytesIO(head), Options()))
    return False
