"""Reads calls from a file of any supported kind, as a stream."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import zstandard

from cachemeter_client.logs import choosing, databases, hermes
from cachemeter_client.logs.lines import numbered_lines
from cachemeter_client.logs.shape import Problem
from ingest.files import agents, json_records, table
from ingest.files.gauge import BLOCK, Counted, Gauge, gathering, watched
from ingest.files.reading import Found, NoCalls, NotUsage, Options, as_rejection
from ingest.values import Rejected, attempt, parse_json

SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".db", ".sqlite", ".sqlite3")
COMPRESSED = (".gz", ".zst")
ZIP_MAGIC = b"PK\x03\x04"
DECOMPRESSION_ERRORS = (gzip.BadGzipFile, EOFError, zlib.error, zstandard.ZstdError)
IS_AN_ARCHIVE = "this is a workbook or a zip archive; save the sheet as CSV, or unpack it"
IS_DAMAGED = "the compressed file is damaged or cut short"
IS_NOT_UTF8 = "the file is not UTF-8 text; save it as UTF-8 (in Excel, 'CSV UTF-8')"


def is_candidate(name: str) -> bool:
    """Whether a file that was only found in a folder is worth opening."""
    return name.lower().endswith((*SUFFIXES, *(plain + packed for plain in SUFFIXES for packed in COMPRESSED)))


def read_file(source: IO[bytes], options: Options) -> Iterator[Found]:
    """Raises Rejected if the rest of the file cannot be read, and NotUsage if it is of another kind."""
    stream: io.BufferedReader
    try:
        if options.is_upload:
            gauge = gauged(source)
            options = replace(options, gauge=gauge)
            stream = io.BufferedReader(gauge, BLOCK)
        else:
            stream = decompressed(source)
        is_empty = True
        for found in read_stream(stream, path_of(stream), options):
            is_empty = False
            yield found
        if is_empty:
            raise NoCalls("it has no record of a call that was billed")
    except Problem as problem:
        raise as_rejection(problem) from None
    except UnicodeDecodeError:
        raise Rejected(IS_NOT_UTF8) from None
    except DECOMPRESSION_ERRORS:
        raise Rejected(IS_DAMAGED) from None


def gauged(source: IO[bytes]) -> Gauge:
    sent = Counted(source)
    return Gauge(sent, decompressed(sent))


def check_start(head: bytes) -> None:
    """Raises TooLarge for most uploads that would be refused part of the way through, before any of them is stored."""
    gauge = gauged(io.BytesIO(head))
    with suppress(*DECOMPRESSION_ERRORS):  # the start may end anywhere
        while gauge.read(BLOCK):
            gauge.next_record()


def decompressed(source: Any) -> io.BufferedReader:
    stream = io.BufferedReader(source, 1 << 16)
    magic = stream.peek(4)
    if magic.startswith(b"\x1f\x8b"):
        return io.BufferedReader(gzip.GzipFile(fileobj=stream), 1 << 16)
    if magic.startswith(zstandard.FRAME_HEADER):
        unpacked: Any = zstandard.ZstdDecompressor().stream_reader(stream, read_across_frames=True)
        return io.BufferedReader(unpacked, 1 << 16)
    return stream


def path_of(stream: io.BufferedReader) -> Path | None:
    """None for an upload, a pipe or a compressed file."""
    if not isinstance(stream.raw, io.FileIO | io.BufferedReader):
        return None
    name = getattr(stream.raw, "name", None)
    return Path(name) if isinstance(name, str | Path) and Path(name).is_file() else None


def read_stream(stream: io.BufferedReader, path: Path | None, options: Options) -> Iterator[Found]:
    if stream.peek(3).startswith(codecs.BOM_UTF8):
        stream.read(3)
    head = stream.peek(1).lstrip()
    if head.startswith(databases.MAGIC):
        if options.gauge:
            options.gauge.has_records = False
        yield from agents.read_database(stream, path, options)
        return
    if head.startswith(ZIP_MAGIC):
        raise Rejected(IS_AN_ARCHIVE)
    if head.startswith(b"PAR1"):
        raise Rejected("this is a Parquet file; export it as JSON Lines or CSV")
    if b"\0" in head[:8]:
        raise Rejected("the file is not UTF-8 text (it may be UTF-16); save it as UTF-8")
    if not head:
        raise NotUsage("the file is empty")
    if json_records.is_document(head):
        yield from read_document(stream, path, options)
    elif any(line.startswith(b'{"') for line in head.splitlines()[:3]) or head.startswith(b"{"):
        yield from read_lines(stream, path, options)
    else:
        hermes.refuse_if_log(head)
        yield from table.read(io.TextIOWrapper(stream, encoding="utf-8", newline=""), options)


def read_document(stream: io.BufferedReader, path: Path | None, options: Options) -> Iterator[Found]:
    rest = watched(json_records.document_entries(stream), options.gauge)
    first = list(islice(rest, 1))
    entries = chain(first, rest)
    if first and isinstance(first[0][1], dict) and (reader := choosing.document_reader(first[0][1])):
        return agents.read_documents(reader, (entry for _, entry in entries), path, options)
    return json_records.read_documents(entries, options)


def read_lines(stream: io.BufferedReader, path: Path | None, options: Options) -> Iterator[Found]:
    gathering(options.gauge, True)
    found = reader_of_lines(watched(numbered_lines(stream), options.gauge), path, options)
    gathering(options.gauge, False)
    return found


def reader_of_lines(rest: Iterator[tuple[int, bytes]], path: Path | None, options: Options) -> Iterator[Found]:
    """Looks at the first lines, and keeps them for the reader that it chooses."""
    seen = []
    for number, line in islice(rest, choosing.LINES_TO_RECOGNISE):
        seen.append((number, line))
        entry = attempt(parse_json, line)
        if not isinstance(entry, dict):
            continue
        is_record = json_records.recognises(entry)
        if not is_record and (reader := choosing.line_reader(entry)):
            return agents.read_lines(reader, chain(seen, rest), path, options)
        if reader := choosing.document_reader(entry):
            documents = (attempt(parse_json, text) for _, text in chain(seen, rest))
            return agents.read_documents(reader, documents, path, options)
        if is_record:
            break
    return json_records.read(chain(seen, rest), options)
