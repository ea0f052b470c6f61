"""Cuts a file into lines, and parses them. msgspec makes that quicker if it is installed, with equal results."""

import io
import json
from collections.abc import Callable, Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any

from cachemeter_client.logs.shape import Json, Problem, Unfinished

try:
    import msgspec.json

    HAS_MSGSPEC = True
except ImportError:
    HAS_MSGSPEC = False

MAX_LINE = 64 * 1024 * 1024
BLOCK = 64 * 1024
LINE_ENDS = (b"\n", b"\r")
SPACE = " \t\r\n"
decode_start = json.JSONDecoder().raw_decode
encode_text = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode

# In the type given to `parser_for`, a value that is seldom needed. `opened` reads it.
if TYPE_CHECKING or not HAS_MSGSPEC:  # noqa: SIM108 (mypy needs a statement)
    Unopened = Any
else:
    Unopened = msgspec.Raw


def numbered_lines(stream: io.BufferedIOBase) -> Iterator[tuple[int, bytes]]:
    """The lines that are not blank, with their ends."""
    return chain.from_iterable(line_blocks(stream))


def line_blocks(stream: io.BufferedIOBase, number: int = 0) -> Iterator[list[tuple[int, bytes]]]:
    """Many lines at a time, which is several times as fast. `number` is that of the line before the first."""
    while block := stream.read1(BLOCK):
        rest = b"" if block.endswith(b"\n") else stream.readline(MAX_LINE)
        block += rest
        lines = block.splitlines(keepends=True) if b"\r" in block else io.BytesIO(block).readlines()
        numbered = list(enumerate(lines, number + 1))
        number += len(lines)
        if len(rest) == MAX_LINE:
            numbered.pop()
        if any(map(bytes.isspace, lines)):
            numbered = [pair for pair in numbered if not pair[1].isspace()]
        if numbered:
            yield numbered
        if len(rest) == MAX_LINE:
            raise Problem(f"line {number:,} is over {MAX_LINE >> 20} MB long")


def parse(text: bytes) -> Json:
    """Raises Problem, or Unfinished for a line that is cut short and has no end."""
    try:
        # A bad byte in a prompt must not cost the call. In a name, the server rejects it.
        document = text.decode("utf-8", "surrogateescape").strip(SPACE)
        entry, end = decode_start(document)
        if end < len(document):
            raise json.JSONDecodeError("Extra data", document, end)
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


def opened(value: Any) -> Any:
    if not HAS_MSGSPEC or type(value) is not msgspec.Raw:
        return value
    try:
        return msgspec.json.decode(value)
    except (ValueError, RecursionError):
        return parse(b'{"value": %b}\n' % bytes(value))["value"]


def encoded(value: Any) -> bytes:
    """As compact JSON."""
    if HAS_MSGSPEC:
        try:
            return msgspec.json.encode(value)
        except UnicodeEncodeError:  # half a character, which only an escape can spell
            pass
    return encode_text(value).encode()
