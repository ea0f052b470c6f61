"""Short keyed hashes of a part's tools, blocks or messages, from which the server tells where it changed."""

import base64
import hmac
import re
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from cachemeter_client.canonical import camel_case, code_units
from cachemeter_client.spelling import quoted, utf8

BYTES_PER_TOKEN = 4
MOST_TOOLS, LONGEST_NAME = 512, 128
# A long list is cut into at most this many even runs. Its first item and its last few also stand alone.
MOST_RUNS, LAST_ALONE = 24, 6
# The first few blocks of a system prompt are cut into pieces too.
BLOCKS_IN_PIECES, MOST_PIECES, SMALLEST_PIECE = 4, 16, 1024
# An image or a file counts as about 1,600 tokens, however long its base64 is.
MEDIA, LARGEST_MEDIA = re.compile(rb'(?:"data":"|"bytes":"|;base64,)([A-Za-z0-9+/=]*)'), 6400
UNPRINTABLE = re.compile("[\x00-\x1f\ud800-\udfff]")


def short_hash(key: bytes, text: bytes) -> str:
    return base64.b64encode(hmac.digest(key, text, "sha256")[:3]).decode()


def message_size(line: bytes) -> int:
    size = len(line)
    if size > LARGEST_MEDIA:
        for found in MEDIA.finditer(line):
            size -= max(len(found[1]) - LARGEST_MEDIA, 0)
    return size


def tool_name(tool: Mapping[str, Any]) -> str:
    """A built-in tool may have only a type, or on Gemini only a key."""
    for holder in (tool, *map(tool.get, ("function", "custom", "toolSpec", "systemTool"))):
        if isinstance(holder, Mapping) and isinstance(holder.get("name"), str) and holder["name"]:
            return str(holder["name"])
    for key in ("server_label", "mcp_server_name", "type"):
        if isinstance(tool.get(key), str) and tool[key]:
            return str(tool[key])
    return min(map(camel_case, tool), key=code_units, default="")


def printable(name: str) -> str:
    return UNPRINTABLE.sub("?", name[:LONGEST_NAME])


def tool_blocks(key: bytes, tools: list[Any], lines: list[bytes]) -> str:
    listed = zip(map(tool_name, tools), lines, strict=False)
    return " ".join(f"{short_hash(key, utf8(quoted(name)))}:{short_hash(key, line)}" for name, line in listed)


def doubled_until(width: int, times: int, total: int) -> int:
    """Powers of two keep the cuts in the same places while a prompt grows."""
    while width * times < total:
        width *= 2
    return width


def runs_of(count: int) -> list[tuple[int, int]]:
    even = range(0, count, doubled_until(1, MOST_RUNS, count))
    last = range(max(count - LAST_ALONE, 0), count + 1)
    return list(pairwise(sorted({1, *even, *last})))


def entry(key: bytes, text: bytes, size: int, items: int) -> str:
    written = f"{short_hash(key, text)}:{size // BYTES_PER_TOKEN}"
    return written if items == 1 else f"{written}:{items}"


def history_blocks(key: bytes, lines: list[bytes], sizes: list[int]) -> str:
    runs = runs_of(len(lines))
    return " ".join(entry(key, b"".join(lines[start:end]), sum(sizes[start:end]), end - start) for start, end in runs)


def system_blocks(key: bytes, lines: list[bytes]) -> str:
    entries = []
    for start, end in runs_of(len(lines)):
        text = b"".join(lines[start:end])
        width = len(text)
        if end - start == 1 and start < BLOCKS_IN_PIECES:
            width = doubled_until(SMALLEST_PIECE, MOST_PIECES, len(text))
        for offset in range(0, len(text), width):
            piece = text[offset : offset + width]
            entries.append(entry(key, piece, len(piece), 0 if offset else end - start))
    return " ".join(entries)
