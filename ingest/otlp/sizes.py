"""Counts the items of an export before it is parsed. Two bytes of protobuf can make a span of two hundred."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from ingest.bodies import MAX_RECORDS, too_many
from ingest.values import MAX_CONTAINERS, MAX_VALUES

RECORD_LISTS = ("spans", "log_records")
# Resources and scopes. An exporter sends none that has no record.
MAX_GROUPS = 2 * MAX_RECORDS
GROUP_LISTS = ("resource_spans", "scope_spans", "resource_logs", "scope_logs")
# So few messages take little memory, whatever they are.
HARMLESS = 300_000

VARINT, FIXED_64, LENGTH, FIXED_32 = 0, 1, 2, 5
FIXED_BYTES = {FIXED_64: 8, FIXED_32: 4}
# The low three bits of a field's first byte give its wire type, and a message's is LENGTH.
BEGINS_NO_MESSAGE = bytes(byte for byte in range(256) if byte & 7 != LENGTH)


@dataclass
class Tally:
    fields: int = 0
    items: int = 0
    groups: int = 0
    records: int = 0

    def add_items(self, list_name: str, count: int) -> None:
        self.items += count
        if list_name in RECORD_LISTS:
            self.records += count
        elif list_name in GROUP_LISTS:
            self.groups += count
        if self.records > MAX_RECORDS:
            raise too_many(MAX_RECORDS, "records")
        if self.groups > MAX_GROUPS:
            raise too_many(MAX_GROUPS, "resources and scopes")
        if self.items > MAX_CONTAINERS:
            raise too_many(MAX_CONTAINERS, "attributes and other items of lists")


def check_document(document: Any, descriptor: Any, tally: Tally) -> None:
    """For JSON, whose brackets have been counted. Only groups and records are left to count."""
    if not isinstance(document, dict):
        return
    for field in descriptor.fields:
        if field.name not in (*GROUP_LISTS, *RECORD_LISTS):
            continue
        for spelling in {field.name, field.json_name}:
            items = document.get(spelling)
            if isinstance(items, list):
                tally.add_items(field.name, len(items))
                for item in items if field.name in GROUP_LISTS else ():
                    check_document(item, field.message_type, tally)


def check_protobuf(body: bytes, descriptor: Any) -> None:
    """Raises ValueError for a body that cannot be walked: the parser might take much memory before it saw that."""
    most_messages = len(body.translate(None, BEGINS_NO_MESSAGE))
    if most_messages <= HARMLESS:
        return
    with suppress(IndexError, RecursionError):
        walk(body, 0, len(body), descriptor, Tally())
        return
    raise ValueError("the body is cut short or nested too deeply")


@cache
def nested_in(descriptor: Any) -> dict[int, tuple[Any, str | None]]:
    """For each field that holds a message or a list: the message's type, and the list's name."""
    nested = {}
    for field in descriptor.fields:
        if field.message_type or field.is_repeated:
            nested[field.number] = (field.message_type, field.name if field.is_repeated else None)
    return nested


def walk(body: bytes, at: int, end: int, descriptor: Any, tally: Tally) -> None:
    nested = nested_in(descriptor)
    while at < end:
        tally.fields += 1
        if tally.fields > MAX_VALUES:
            raise too_many(MAX_VALUES, "values")
        tag, at = varint(body, at)
        number, wire_type = tag >> 3, tag & 7
        if wire_type == VARINT:
            _, at = varint(body, at)
        elif wire_type in FIXED_BYTES:
            at += FIXED_BYTES[wire_type]
        elif wire_type == LENGTH:
            length, at = varint(body, at)
            message_type, list_name = nested.get(number, (None, None))
            if list_name:
                tally.add_items(list_name, 1)
            if message_type:
                walk(body, at, at + length, message_type, tally)
            at += length
        else:
            raise ValueError("OTLP has no field of this wire type")


def varint(body: bytes, at: int) -> tuple[int, int]:
    """The number at that place, and the place after it."""
    if body[at] < 0x80:
        return body[at], at + 1
    number = 0
    for place in range(10):
        byte = body[at + place]
        number |= (byte & 0x7F) << (7 * place)
        if byte < 0x80:
            return number, at + place + 1
    raise ValueError("the number is too long")
