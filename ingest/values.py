"""Checks single values of a record. Every refusal names the field, and never quotes long text."""

import json
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any, TypeVar

import msgspec

from cachemeter_client.litellm_details import call_id

Json = dict[str, Any]
T = TypeVar("T")

MAX_COUNT = 1_000_000_000
# In one request's body, or in one record of an upload.
MAX_CONTAINERS, MAX_VALUES = 1_000_000, 3_000_000
MAX_TEXT = 256
MAX_USD = 1_000_000
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MAX_AHEAD = timedelta(days=366)
# As seconds this would be the year 5138; as milliseconds it is 1973.
MILLISECONDS_FROM = 1e11


class Rejected(ValueError):
    """A record that cannot be stored. The message names the cause."""


class Skipped(Rejected):
    """An item that is no single call. Its sender did nothing wrong, but the user must hear of it."""


def attempt(read: Callable[..., T], *arguments: Any) -> T | Rejected:
    try:
        return read(*arguments)
    except Rejected as error:
        return error


def count_containers(data: bytes) -> int:
    return data.count(b"{") + data.count(b"[")


def parse_json(data: bytes) -> Any:
    try:
        return msgspec.json.decode(data)
    except (ValueError, RecursionError):
        # NaN or half an emoji in one field must not cost the other records, and the standard parser
        # lets those through to the checks below.
        try:
            return json.loads(data.decode())
        except RecursionError:
            raise Rejected("the JSON is nested too deeply") from None
        except UnicodeDecodeError:
            raise Rejected("the text is not UTF-8") from None
        except ValueError as error:
            raise Rejected(f"not valid JSON: {error}") from None


def describe(value: Any) -> str:
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "a list"
    shown = json.dumps(value, default=str)
    return shown if len(shown) <= 40 else f"a value of {len(shown):,} characters"


def wrong(name: str, wanted: str, value: Any) -> Rejected:
    return Rejected(f"{name} must be {wanted}, got {describe(value)}")


def count(value: Any, name: str) -> int:
    if type(value) is float and value.is_integer():
        value = int(value)
    if type(value) is not int or value < 0:
        raise wrong(name, "a whole number ≥ 0", value)
    if value > MAX_COUNT:
        raise wrong(name, f"at most {MAX_COUNT:,}", value)
    return value


def text(value: Any, name: str) -> str | None:
    if value is None or value == "":
        return None
    if type(value) is int:
        value = str(value)
    if not isinstance(value, str):
        raise wrong(name, "a string", value)
    if len(value) > MAX_TEXT:
        raise Rejected(f"{name} must be at most {MAX_TEXT} characters, got {len(value):,}")
    if not value.isprintable() and any(c == "\0" or "\ud800" <= c <= "\udfff" for c in value):
        raise Rejected(f"{name} must not contain NUL or a lone surrogate")
    return value


def shortened_id(value: Any) -> Any:
    """LiteLLM's proxy encrypts the ids of the Responses API, which makes them too long to store."""
    return call_id(value) if isinstance(value, str) else value


def choice(value: Any, name: str, allowed: Any) -> str | None:
    if value is None or value == "":
        return None
    if not isinstance(value, str) or value not in allowed:
        raise wrong(name, f"one of {', '.join(allowed)}", value)
    return value


def milliseconds(value: Any, name: str) -> int | None:
    if value is None:
        return None
    if type(value) not in (int, float) or not 0 <= value <= MAX_COUNT:
        raise wrong(name, f"a number from 0 to {MAX_COUNT:,}", value)
    return int(round(value, 0))


def dollars(value: Any, name: str, per_dollar: int = 1) -> Decimal | None:
    if value is None:
        return None
    try:
        amount = Decimal(str(value)) / per_dollar
        if 0 <= amount <= MAX_USD:
            return round(amount, 12)
    except (ArithmeticError, ValueError):
        pass
    raise wrong(name, "an amount ≥ 0", value)


def instant(value: Any, name: str, now: datetime) -> datetime | None:
    """ISO 8601, or Unix seconds or milliseconds. Zero means absent."""
    if value is None or value == "":
        return None
    try:
        if isinstance(value, str) and value.replace(".", "", 1).isdigit() and len(value) != len("20260131"):
            value = float(value)
        if type(value) in (int, float):
            moment = EPOCH + timedelta(seconds=value / 1000 if value >= MILLISECONDS_FROM else value)
        else:
            moment = datetime.fromisoformat(value)
            moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (TypeError, ValueError, OverflowError):
        raise wrong(name, "ISO 8601, or Unix seconds or milliseconds", value) from None
    if not EPOCH <= moment <= now + MAX_AHEAD:
        raise wrong(name, "after 1970 and at most a year ahead", value)
    return None if moment == EPOCH else moment


class Fields:
    """A JSON object that knows its path in the record, so that errors can name it."""

    __slots__ = ("data", "is_providers_own", "path")

    def __init__(self, data: Json, path: str = "") -> None:
        self.data = data
        self.path = path
        # Of a usage block: its sender cannot mend counts that disagree, so they are settled and not refused.
        self.is_providers_own = False

    def __contains__(self, key: str) -> bool:
        return self.data.get(key) is not None

    def optional(self, *keys: str) -> int | None:
        """The count under the first of these spellings that is present."""
        for key in keys:
            if (value := self.data.get(key)) is not None:
                return value if type(value) is int and 0 <= value <= MAX_COUNT else count(value, self.path + key)
        return None

    def count(self, *keys: str) -> int:
        return self.optional(*keys) or 0

    def required(self, *keys: str) -> int:
        if (value := self.optional(*keys)) is None:
            raise Rejected(f"{self.path}{keys[0]} is missing")
        return value

    def text(self, *keys: str) -> str | None:
        for key in keys:
            if (value := self.data.get(key)) is not None and value != "":
                return text(value, self.path + key)
        return None

    def child(self, *keys: str) -> "Fields":
        for key in keys:
            if (value := self.data.get(key)) is not None:
                return fields(value, self.path + key)
        return NO_FIELDS

    def children(self, key: str, most: int) -> list["Fields"]:
        items = self.data.get(key)
        if items is None:
            return []
        if not isinstance(items, list):
            raise wrong(self.path + key, "a list", items)
        if len(items) > most:
            raise Rejected(f"{self.path}{key} must have at most {most} entries, got {len(items):,}")
        return [fields(item, f"{self.path}{key}[{index}]") for index, item in enumerate(items)]


NO_FIELDS = Fields({})


def fields(value: Any, name: str) -> Fields:
    if not isinstance(value, dict):
        raise wrong(name, "an object", value)
    return Fields(value, name + ".")


def dig(value: Any, *keys: str) -> Any:
    """The value at a path, or None. For looking around in data whose shape is not yet known."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
