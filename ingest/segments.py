"""Reads a record's fingerprints. docs/fingerprints.md specifies them."""

import re

from ingest import values
from ingest.call import MAX_SEGMENTS, Call, Segment
from ingest.values import Fields, Rejected

MAX_TOOLS, MAX_RUNS, MAX_TOOL_NAME = 512, 128, 128
SHORT_HASH = "[A-Za-z0-9+/]{4}"


def list_of(entry: str, most: int) -> re.Pattern[str]:
    return re.compile(f"{entry}(?: {entry}){{0,{most - 1}}}")


TOOLS = list_of(f"{SHORT_HASH}:{SHORT_HASH}", MAX_TOOLS)
RUNS = list_of(f"{SHORT_HASH}:[0-9]{{1,9}}(?::[0-9]{{1,9}})?", MAX_RUNS)


def read_segments(record: Fields, call: Call) -> None:
    entries = record.children("segments", MAX_SEGMENTS)
    call.segments = [read_unversioned(entry) for entry in entries] or None
    schemes = {entry.text("scheme") for entry in entries}
    if len(schemes) > 1:
        raise Rejected("segments must all have the same scheme, or none")
    # Without a scheme the later fields mean nothing, and senders were free to use their names.
    if any(schemes):
        call.correct(segments=[read_versioned(entry) for entry in entries])


def read_unversioned(entry: Fields) -> Segment:
    name, digest = entry.text("name"), entry.text("hash")
    if not name or not digest:
        raise Rejected(f"{entry.path}{'hash' if name else 'name'} is missing")
    return Segment(name, digest, entry.optional("tokens"), entry.text("extends"))


def read_versioned(entry: Fields) -> Segment:
    segment = read_unversioned(entry)
    segment.scheme, segment.whole = entry.text("scheme"), entry.text("whole")
    segment.count, segment.extends_count = entry.optional("count"), entry.optional("extends_count")
    segment.blocks = read_blocks(entry, segment.name)
    segment.names = read_names(entry, segment)
    return segment


def read_blocks(entry: Fields, part: str) -> str | None:
    blocks = entry.data.get("blocks")
    if blocks is None or blocks == "":
        return None
    pattern, wanted = RUNS, f"at most {MAX_RUNS} entries such as Ab3d:250 or Ab3d:250:4"
    if part == "tools":
        pattern, wanted = TOOLS, f"at most {MAX_TOOLS} entries such as Ab3d:Ef5h"
    if not isinstance(blocks, str) or not pattern.fullmatch(blocks):
        raise Rejected(f"{entry.path}blocks must be a string of {wanted}, with one space between them")
    return blocks


def read_names(entry: Fields, segment: Segment) -> list[str] | None:
    given = entry.data.get("names")
    if given is None or given == []:
        return None
    is_of_tools = segment.name == "tools" and isinstance(given, list)
    if not is_of_tools or len(given) != len((segment.blocks or "").split()):
        raise Rejected(f"{entry.path}names must be a list with one name for each tool in blocks")
    names = []
    for index, name in enumerate(given):
        path = f"{entry.path}names[{index}]"
        if isinstance(name, str) and len(name) > MAX_TOOL_NAME:
            raise Rejected(f"{path} must be at most {MAX_TOOL_NAME} characters, got {len(name):,}")
        names.append(values.text(name, path) or "")
    return names
