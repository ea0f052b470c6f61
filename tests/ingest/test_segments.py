"""The fields that version 2 of fingerprints added."""

import io
import json

import pytest

from ingest.files import read_file
from ingest.files.reading import Options
from ingest.records import read_record
from ingest.values import Rejected
from tests.support.api import START, record

SCHEME = "2.chat.0a1b2c3d"
TOOLS = {"name": "tools", "scheme": SCHEME, "hash": "ab", "tokens": 9, "blocks": "Ab3d:Ef5h", "names": ["a"]}
SYSTEM = {"name": "system", "scheme": SCHEME, "hash": "cd", "whole": "ef", "blocks": "Ab3d:256 Ef5h:9:0"}
HISTORY = {"name": "history", "scheme": SCHEME, "hash": "12", "count": 3, "extends": "34", "extends_count": 1}
SEGMENTS = [TOOLS, SYSTEM, HISTORY]


def imported(content):
    return [found.result for found in read_file(io.BufferedReader(io.BytesIO(content)), Options())]


def test_they_are_stored_exported_and_read_again(api):
    api.send(record(id="one", segments=SEGMENTS))
    api.send(record(id="one", output=5))
    exported = b"".join(api.client.get("/api/v1/export").streaming_content)
    assert json.loads(exported)["segments"] == SEGMENTS
    assert imported(exported)[0].segments == read_record(record(segments=SEGMENTS), START).segments


def test_a_row_without_an_id_keeps_the_one_that_0_2_0_gave_it():
    [call] = imported(json.dumps(record(segments=SEGMENTS)).encode() + b"\n")
    assert call.id == "row:92976568e5d646423e808b2cf1a29bda:1"


def test_without_a_scheme_they_are_not_read():
    [segment] = read_record(record(segments=[{"name": "a", "hash": "b", "count": "x", "blocks": [1]}]), START).segments
    assert (segment.count, segment.blocks) == (None, None)


@pytest.mark.parametrize(
    ("segments", "reason"),
    [
        ([TOOLS, {**SYSTEM, "scheme": None}], "segments must all have the same scheme, or none"),
        ([{**TOOLS, "scheme": "2" * 257}], "segments[0].scheme must be at most 256 characters"),
        ([{**TOOLS, "blocks": " ".join(["Ab3d:Ef5h"] * 513)}], "segments[0].blocks must be a string of at most 512"),
        (
            [TOOLS, {**SYSTEM, "blocks": " ".join(["Ab3d:1"] * 129)}],
            "segments[1].blocks must be a string of at most 128",
        ),
        ([{**SYSTEM, "blocks": "You are a helpful assistant."}], "entries such as Ab3d:250"),
        ([{**SYSTEM, "blocks": ["Ab3d:1"]}], "blocks must be a string"),
        ([{**TOOLS, "names": ["a", "b"]}], "segments[0].names must be a list with one name for each tool"),
        ([{**TOOLS, "names": ["a" * 129]}], "segments[0].names[0] must be at most 128 characters"),
        ([{**TOOLS, "names": ["\0"]}], "segments[0].names[0] must not contain NUL"),
        ([{**HISTORY, "count": -1}], "segments[0].count must be"),
    ],
)
def test_limits(segments, reason):
    with pytest.raises(Rejected) as refusal:
        read_record(record(segments=segments), START)
    assert reason in str(refusal.value)
