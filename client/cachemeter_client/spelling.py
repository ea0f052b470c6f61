"""JSON as JavaScript's `JSON.stringify` spells it, so that both clients hash the same text."""

import base64
import json
import math
from collections.abc import Iterable, Mapping
from datetime import date
from decimal import Decimal
from typing import Any

LARGEST_EXACT_INTEGER = 2**53
LARGEST_INDEX = 2**32 - 2

quoted = json.encoder.encode_basestring


def plain(value: Any) -> Any:
    """An SDK's model as the dictionary that it is sent as."""
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", exclude_unset=True, by_alias=True)
    return value


def spelled(value: Any) -> str | None:
    """None for what is never sent, such as an SDK's NOT_GIVEN. A generator is not read, since the SDK needs it."""
    if isinstance(value, str):
        return quoted(value)
    if isinstance(value, dict):
        return spelled_object(value)
    if isinstance(value, list | tuple):
        return array_of(map(spelled, value))
    if value is None:
        return "null"
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int | float):
        return spelled_number(value)
    if isinstance(value, bytes | bytearray | memoryview):
        return quoted(base64.b64encode(value).decode())
    if isinstance(value, date):
        return quoted(value.isoformat())
    value = plain(value)
    return spelled_object(value) if isinstance(value, Mapping) else None


def array_of(texts: Iterable[str | None]) -> str:
    return "[" + ",".join([text or "null" for text in texts]) + "]"


def spelled_object(value: Mapping[Any, Any]) -> str:
    members = []
    for key, member in in_javascript_order(value):
        if text := spelled(member):
            members.append(f"{quoted(key)}:{text}")
    return "{" + ",".join(members) + "}"


def in_javascript_order(value: Mapping[Any, Any]) -> list[tuple[str, Any]]:
    """JavaScript puts keys such as "2" first, in numeric order, and cannot know where they stood."""
    indexes, others = [], []
    for given, member in value.items():
        key = given if isinstance(given, str) else json.dumps(given, default=str)
        if key.isdigit() and is_index(key):
            indexes.append((key, member))
        else:
            others.append((key, member))
    if not indexes:
        return others
    return sorted(indexes, key=lambda pair: int(pair[0])) + others


def is_index(digits: str) -> bool:
    if not digits.isascii() or len(digits) > len(str(LARGEST_INDEX)):
        return False
    return str(int(digits)) == digits and int(digits) <= LARGEST_INDEX


def spelled_number(value: float) -> str:
    if abs(value) <= LARGEST_EXACT_INTEGER and value == int(value):
        return str(int(value))
    number = float(Decimal(value))  # by way of Decimal, a huge integer is infinite and no error
    if not math.isfinite(number):
        return "null"
    shortest = Decimal(repr(number))
    if 1e-6 <= abs(number) < 1e21:
        return f"{shortest:f}".removesuffix(".0")
    return f"{shortest:e}"


def utf8(text: str) -> bytes:
    """Two surrogates that make a pair are one character, and a lone one is escaped."""
    try:
        return text.encode()
    except UnicodeEncodeError:
        paired = text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
        return paired.encode(errors="backslashreplace")
