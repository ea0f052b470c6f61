"""Takes from one file the records that its bookmark does not cover."""

import codecs
import gzip
import hashlib
import importlib
import io
import json
import zlib
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

from cachemeter_client.logs import READERS, choosing, databases
from cachemeter_client.logs.lines import LINE_ENDS, line_blocks, numbered_lines, parse
from cachemeter_client.logs.shape import Found, Json, Log, Problem, Reader, Refused, Unfinished
from cachemeter_client.ship.bookmarks import Bookmark

GZIP_MAGIC, ZSTD_MAGIC = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
FINGERPRINT_BYTES = 1024
LARGEST_DOCUMENT = 512 * 1024 * 1024
UNKNOWN = "it is not the log of a known agent (`cachemeter import` reads records and tables)"


class Reading:
    """`bookmark` is ready once `new_records` has ended."""

    def __init__(self, path: Path, stamp: str, before: Bookmark) -> None:
        self.path, self.before = path, before
        self.bookmark = Bookmark(stamp)
        self.unit = "record"
        self.has_half_line = False

    def new_records(self) -> Iterator[Found]:
        """Raises Problem or OSError."""
        with self.path.open("rb") as file:
            magic = file.read(len(databases.MAGIC))
            file.seek(0)
            if magic == databases.MAGIC:
                with closing(databases.open_read_only(self.path)) as database:
                    yield from self.unsent(choosing.read_database(database, Log(self.path)))
            elif magic.startswith((GZIP_MAGIC, ZSTD_MAGIC)):
                yield from self.from_start(unpacked(file, magic))
            elif reader := self.reader_to_resume(file):
                file.seek(self.before.offset)
                self.bookmark.line, self.bookmark.offset = self.before.line, self.before.offset
                yield from self.from_lines(reader, file, self.before.memory)
            else:
                yield from self.from_start(file)

    def reader_to_resume(self, file: io.BufferedIOBase) -> Reader | None:
        """None if the file has been cut short or replaced."""
        if not self.before.reader or fingerprint(file, self.before.offset) != self.before.fingerprint:
            return None
        return next((reader for reader in READERS if reader.name == self.before.reader), None)

    def from_start(self, file: io.BufferedIOBase) -> Iterator[Found]:
        file.seek(0)
        start = len(codecs.BOM_UTF8) if file.read(3) == codecs.BOM_UTF8 else 0
        file.seek(start)
        reader = line_reader_of(file)
        file.seek(start)
        if reader:
            return self.from_lines(reader, file, {})
        document = document_in(file)
        if reader := choosing.document_reader(document):
            return self.unsent(choosing.run(reader, reader.document, document, Log(self.path)))
        raise Refused(UNKNOWN)

    def from_lines(self, reader: Reader, file: io.BufferedIOBase, memory: Json) -> Iterator[Found]:
        self.unit = "line"
        log = Log(self.path, memory)
        found = choosing.run(reader, reader.lines, chain.from_iterable(self.whole_lines(file)), log)
        if not reader.resumes or isinstance(file, io.BytesIO):  # it was compressed
            yield from self.unsent(found)
            return
        yield from found
        self.bookmark.reader, self.bookmark.memory = reader.name, log.memory
        self.bookmark.fingerprint = fingerprint(file, self.bookmark.offset)

    def whole_lines(self, file: io.BufferedIOBase) -> Iterator[list[tuple[int, bytes]]]:
        """Stops before a line that is still being written, and notes how far it got."""
        for block in line_blocks(file, self.bookmark.line):
            number, text = block[-1]
            self.bookmark.line, self.bookmark.offset = number, file.tell()
            if text.endswith(LINE_ENDS):
                yield block
                continue
            self.bookmark.line -= 1  # the next run meets this line's end
            if is_half_written(text):
                self.has_half_line = True
                self.bookmark.offset -= len(text)
                block.pop()
            yield block
            return

    def unsent(self, found: Iterator[Found]) -> Iterator[Found]:
        sent = set(self.before.sent)
        for place, result in found:
            content = f"{place} {result}" if isinstance(result, Problem) else json.dumps(result)
            digest = hashlib.blake2b(content.encode(), digest_size=8).hexdigest()
            self.bookmark.sent.append(digest)
            if digest not in sent:
                yield Found(place, result)


def is_half_written(text: bytes) -> bool:
    try:
        parse(text)
    except Problem as problem:
        return isinstance(problem, Unfinished)
    return False


def fingerprint(file: io.BufferedIOBase, offset: int) -> str:
    """Of the file's first bytes, and of those before `offset`."""
    size = min(offset, FINGERPRINT_BYTES)
    digest = hashlib.sha256()
    for start in (0, offset - size):
        file.seek(start)
        digest.update(file.read(size))
    return digest.hexdigest()


def line_reader_of(file: io.BufferedIOBase) -> Reader | None:
    for _, text in islice(numbered_lines(file), choosing.LINES_TO_RECOGNISE):
        if text.strip() in (b"{", b"["):  # a document, whose lines are not entries
            return None
        with suppress(Problem):
            if reader := choosing.line_reader(parse(text)):
                return reader
    return None


def document_in(file: io.BufferedIOBase) -> Json:
    head = file.read(FINGERPRINT_BYTES)
    if not head.strip():
        raise Refused("the file is empty")
    if b"\0" in head[:8]:
        raise Refused("the file is not UTF-8 text (it may be UTF-16); save it as UTF-8")
    if not head.lstrip().startswith(b"{"):
        raise Refused(UNKNOWN)
    try:
        return parse(head + file.read(LARGEST_DOCUMENT))
    except Problem:
        raise Refused(f"{UNKNOWN}, or it is cut short") from None


def unpacked(file: io.BufferedIOBase, magic: bytes) -> io.BytesIO:
    opener, damaged = gzip.open, (gzip.BadGzipFile, EOFError, zlib.error)
    if magic.startswith(ZSTD_MAGIC):
        zstd = zstd_module()
        opener, damaged = zstd.open, (zstd.ZstdError, EOFError, zlib.error)
    try:
        with opener(file, "rb") as stream:
            content = stream.read(LARGEST_DOCUMENT + 1)
    except damaged:
        raise Problem("the compressed file is damaged or cut short") from None
    if len(content) > LARGEST_DOCUMENT:
        raise Problem(f"it unpacks to over {LARGEST_DOCUMENT >> 20} MB; unpack it first")
    return io.BytesIO(content)


def zstd_module() -> Any:
    for name in ("compression.zstd", "backports.zstd"):
        with suppress(ImportError):
            return importlib.import_module(name)
    raise Refused("it is compressed with zstd, which needs Python 3.14 or the package backports.zstd")
