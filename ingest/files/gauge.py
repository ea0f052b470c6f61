"""Limits on an upload, which shares the web server with everyone. The command line has none of them."""

import io
from collections.abc import Iterable, Iterator
from typing import IO, Any, TypeVar

from django.http import HttpRequest

from cachemeter_client.logs.lines import MAX_LINE
from ingest.values import MAX_CONTAINERS, MAX_VALUES, Rejected, count_containers

T = TypeVar("T")

BLOCK = 1 << 16
MAX_EXPANSION = 200
# A file may have any number of items, unless they are shorter on average than a real one can be.
MAX_EMPTY_ITEMS = 200_000
BYTES_OF_AN_ITEM = 5
SEPARATORS = (b",", b";", b"\t", b"|")


class TooLarge(Rejected):
    """An upload gets 413 for it."""


def count_separators(data: bytes) -> int:
    return sum(data.count(separator) for separator in SEPARATORS)


class Counted(io.RawIOBase):
    """Counts the bytes of a file as it was sent."""

    def __init__(self, source: IO[bytes] | HttpRequest) -> None:
        self.source = source
        self.size = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any, /) -> int:
        data = self.source.read(len(buffer))
        buffer[: len(data)] = data
        self.size += len(data)
        return len(data)


class Gauge(io.RawIOBase):
    """Passes on the unpacked bytes, and raises TooLarge before a parser gets too many of them."""

    def __init__(self, sent: Counted, unpacked: io.BufferedReader) -> None:
        self.sent = sent
        self.unpacked = unpacked
        self.size = 0
        self.items = 0
        self.has_records = True
        # While a reader keeps the records that it has read, they count as one.
        self.is_gathering = False
        self.next_record()

    def next_record(self) -> None:
        self.record_bytes = self.record_containers = self.record_values = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any, /) -> int:
        data = self.unpacked.read1(min(len(buffer), BLOCK))
        buffer[: len(data)] = data
        self.size += len(data)
        if self.size > MAX_EXPANSION * max(self.sent.size, BLOCK):
            raise TooLarge(f"it unpacks to over {MAX_EXPANSION} times its size; unpack it, or use `cachemeter import`")
        if self.has_records:
            self.measure(data)
        return len(data)

    def measure(self, data: bytes) -> None:
        containers = count_containers(data)
        self.items += containers + data.count(b"\n")
        if self.items > max(MAX_EMPTY_ITEMS, self.size / BYTES_OF_AN_ITEM):
            raise TooLarge(f"it has over {MAX_EMPTY_ITEMS:,} items or lines that are empty, or nearly so")
        self.record_bytes += len(data)
        self.record_containers += containers
        self.record_values += count_separators(data)
        if self.record_bytes > MAX_LINE:
            raise too_large_record(f"{MAX_LINE >> 20} MB")
        if self.record_containers > MAX_CONTAINERS:
            raise too_large_record(f"{MAX_CONTAINERS:,} objects and lists")
        if self.record_values > MAX_VALUES:
            raise too_large_record(f"{MAX_VALUES:,} values")


def too_large_record(limit: str) -> TooLarge:
    return TooLarge(f"one line, record or wrapped list in it has over {limit}; use `cachemeter import`")


def gathering(gauge: Gauge | None, is_on: bool) -> None:
    if gauge:
        gauge.is_gathering = is_on


def watched(records: Iterable[T], gauge: Gauge | None) -> Iterator[T]:
    """Tells the gauge where each line, row or entry ends."""
    for record in records:
        if gauge and not gauge.is_gathering:
            gauge.next_record()
        yield record
