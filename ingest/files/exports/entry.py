"""One entry of an export. A table's cells are text, and JSON has types, but both are read the same way."""

from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from ingest import values
from ingest.files import cells
from ingest.files.columns import squashed
from ingest.files.reading import Options
from ingest.values import Json, Rejected


class NamedCells:
    """Found by name, whatever its case, spaces and punctuation."""

    empty: tuple[str, ...] = cells.EMPTY

    def __init__(self, fields: Json, options: Options, delimiter: str = "") -> None:
        # One product writes startTime in its API and start_time in its files.
        self.fields = {squashed(name): value for name, value in fields.items()}
        self.options = options
        self.delimiter = delimiter

    def has(self, name: str) -> bool:
        return squashed(name) in self.fields

    def value(self, name: str) -> Any:
        value = self.fields.get(squashed(name))
        if not isinstance(value, str):
            return value
        value = value.strip()
        return None if value.lower() in self.empty else value


class Entry(NamedCells):
    def text(self, name: str) -> str | None:
        return values.text(self.value(name), name)

    def id(self, name: str) -> str:
        text = self.text(name)
        if text is None:
            raise Rejected(f"{name} is empty")
        return cells.unrounded(text, name)

    def number(self, name: str) -> Any:
        value = self.value(name)
        return cells.number(value, name, self.delimiter) if isinstance(value, str) else value

    def count(self, name: str) -> int | None:
        number = self.number(name)
        return None if number is None else values.count(number, name)

    def dollars(self, name: str) -> Decimal | None:
        """These are small amounts with many decimals, so 1.234 is never a thousand."""
        value = self.value(name)
        if isinstance(value, str):
            value = value.strip("$ \u00a0").replace(",", ".")
        return values.dollars(value, name)

    def nested(self, name: str) -> Json:
        """A table holds an object as JSON in one cell."""
        value = self.value(name)
        if isinstance(value, str):
            value = values.attempt(values.parse_json, value.encode())
        if isinstance(value, Rejected):
            raise Rejected(f"{name} is {value}")
        return values.fields(value or {}, name).data

    def time(self, name: str) -> datetime | None:
        """These products write UTC, often with no offset, so the zone chosen for tables does not apply."""
        value = self.value(name)
        if isinstance(value, str):
            value = cells.moment(value.strip('"'), replace(self.options, zone=UTC))
        return values.instant(value, name, self.options.now)

    def start(self, name: str) -> datetime:
        moment = self.time(name)
        if moment is None:
            raise Rejected(f"{name} is empty")
        return moment
