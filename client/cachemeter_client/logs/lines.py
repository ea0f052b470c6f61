"""Cuts a file into lines, and parses them. msgspec makes that quicker if it is installed, with equal results."""

import json
from collections.abc import Callable, Iterator
from typing import IO, Any

from cachemeter_client.logs.shape import Json, Problem, Unfinished

try:
    import msgspec.json

    HAS_MSGSPEC = True
except ImportError:
    HAS_MSGSPEC = False

MAX_LINE = 64 * 1024 * 1024
LINE_ENDS = (b"\n", b"\r")
decode_text = json.JSONDecoder().decode


def numbered_lines(stream: IO[bytes], number: int = 0) -> Iterator[tuple[int, bytes]]:
    """The lines that are not blank, with their ends. `number` is that of the line before the first."""
    while chunk := stream.readline(MAX_LINE):
        if len(chunk) == MAX_LINE:
            raise Problem(f"line {number + 1:,} is over {MAX_LINE >> 20} MB long")
        for line in chunk.splitlines(keepends=True) if b"\r" in chunk else (chunk,):
            number += 1
            if not line.isspace():
                yield number, line


def parse(text: bytes) -> Json:
    """Raises Problem, or Unfinished for a line that is cut short and has no end."""
    try:
        # A bad byte in a prompt must not cost the call. In a name, the server rejects it.
        entry = decode_text(text.decode(errors="surrogateescape"))
    except RecursionError:
        raise Problem("the JSON is nested too deeply") from None
    except ValueError as error:
        if not text.endswith(LINE_ENDS):
            raise Unfinished from None
        raise Problem(f"not valid JSON: {error}") from None
    if not isinstance(entry, dict):
        raise Problem("not a JSON object")
    return entry


def parser_for(wanted: type) -> Callable[[bytes], Json]:
    """Like `parse`, but it may leave out the keys that the TypedDict `wanted` lacks. Most of a log is such content."""
    if not HAS_MSGSPEC:
        return parse
    decode: Callable[[bytes], Any] = msgspec.json.Decoder(wanted).decode

    def parse_wanted(text: bytes) -> Json:
        try:
            entry: Json = decode(text)
        except (ValueError, RecursionError):
            return parse(text)
        return entry

    return parse_wanted
