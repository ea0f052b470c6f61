"""Reads calls from a file of any supported kind, as a stream."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from itertools import chain
from typing import IO, Any

import zstandard

from ingest.files import claude_code, codex, json_records, table
from ingest.files.reading import Found, NotUsage, Options, numbered_lines, with_app_origin
from ingest.values import Rejected, parse_json

# Agent logs: modules with `recognises` and `read`.
LOGS = (claude_code, codex)
SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv")
COMPRESSED = (".gz", ".zst")
LINES_TO_RECOGNISE = 20


def is_candidate(name: str) -> bool:
    """Whether a file that was only found in a folder is worth opening."""
    return name.lower().endswith((*SUFFIXES, *(plain + packed for plain in SUFFIXES for packed in COMPRESSED)))


def read_file(source: IO[bytes], options: Options) -> Iterator[Found]:
    """Raises Rejected if the rest of the file cannot be read, and NotUsage if it is of another kind."""
    try:
        yield from read_stream(decompressed(source), options)
    except UnicodeDecodeError:
        raise Rejected("the file is not UTF-8 text; save it as UTF-8 (in Excel, 'CSV UTF-8')") from None
    except (gzip.BadGzipFile, EOFError, zlib.error, zstandard.ZstdError):
        raise Rejected("the compressed file is damaged or cut short") from None


def decompressed(source: Any) -> io.BufferedReader:
    stream = io.BufferedReader(source, 1 << 16)
    magic = stream.peek(4)
    if magic.startswith(b"\x1f\x8b"):
        return io.BufferedReader(gzip.GzipFile(fileobj=stream), 1 << 16)
    if magic.startswith(zstandard.FRAME_HEADER):
        unpacked: Any = zstandard.ZstdDecompressor().stream_reader(stream, read_across_frames=True)
        return io.BufferedReader(unpacked, 1 << 16)
    return stream


def read_stream(stream: io.BufferedReader, options: Options) -> Iterator[Found]:
    if stream.peek(3).startswith(codecs.BOM_UTF8):
        stream.read(3)
    head = stream.peek(1).lstrip()
    if head.startswith(b"PK\x03\x04"):
        raise Rejected("this is a workbook or a zip archive; save the sheet as CSV, or unpack it")
    if b"\0" in head[:8]:
        raise Rejected("the file is not UTF-8 text (it may be UTF-16); save it as UTF-8")
    if not head:
        raise NotUsage("the file is empty")
    if json_records.is_document(head):
        yield from json_records.read_document(stream, options)
    elif any(line.startswith(b'{"') for line in head.splitlines()[:3]) or head.startswith(b"{"):
        yield from read_lines(stream, options)
    else:
        yield from table.read(io.TextIOWrapper(stream, encoding="utf-8", newline=""), options)


def read_lines(stream: io.BufferedReader, options: Options) -> Iterator[Found]:
    lines, seen = numbered_lines(stream), []
    for number, line in lines:
        seen.append((number, line))
        try:
            entry = parse_json(line)
        except Rejected:
            entry = None
        if isinstance(entry, dict):
            if json_records.recognises(entry):
                break
            for log in LOGS:
                if log.recognises(entry):
                    return with_app_origin(log.read(chain(seen, lines), options), options)
        if len(seen) == LINES_TO_RECOGNISE:
            break
    return json_records.read(chain(seen, lines), options)
