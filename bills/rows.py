"""One row of a bill. Its counts can be larger than a call's, and its amounts negative."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from decimal import Decimal

from ingest import values
from ingest.files import cells
from ingest.files.columns import squashed
from ingest.files.exports.entry import NamedCells
from ingest.files.reading import Options
from ingest.values import Json, Rejected, describe, wrong

MAX_TOKENS = 10**14
MAX_USD = 10**9
USD_PLACES = 15
# Anthropic's console writes this where it has no value. Unlike an empty cell, it is no sign of a damaged file.
NOTHING = "--"
DOLLAR_SIGNS = re.compile(r"US\$|\$|USD", re.IGNORECASE)
GROUP_SEPARATORS = re.compile(r"[\s'’]")
AMOUNT_WITH_COMMA = re.compile(r"[-+]?(\d+|\d{1,3}(\.\d{3})+),\d+([eE][-+]?\d+)?")
AMOUNT_WITH_POINT = re.compile(r"[-+]?(\d*|\d{1,3}(,\d{2,3})*,\d{3})(\.\d+)?([eE][-+]?\d+)?")
WITH_EXPONENT = re.compile(r"\d[.,](?P<decimals>\d+)E\+(?P<exponent>\d\d)")
THOUSAND_OR_FRACTION = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


def has_all_its_digits(cell: str) -> bool:
    """1.200E+03 has, and 1.2E+09 may have lost some."""
    found = WITH_EXPONENT.fullmatch(cell)
    return found is not None and len(found["decimals"]) >= int(found["exponent"])


class Columns:
    """Case, spaces and punctuation do not matter, so JSON's `amount.value` is a table's `amount_value`."""

    def __init__(self, names: Iterable[str]) -> None:
        self.keys = {squashed(name) for name in names}

    def has(self, *names: str) -> bool:
        """Whether any of them is there."""
        return any(squashed(name) in self.keys for name in names)


class Row(NamedCells):
    empty = (*cells.EMPTY, NOTHING)

    def __init__(self, place: str, fields: Json, options: Options, delimiter: str = "") -> None:
        super().__init__(fields, options, delimiter)
        self.place = place

    def text(self, name: str) -> str:
        return values.text(self.value(name), name) or ""

    def is_true(self, name: str) -> bool:
        value = self.value(name)
        truth = cells.TRUTH.get(str(value or False).lower().removesuffix(".0"))
        if truth is None:
            raise wrong(name, "true or false", value)
        return truth

    def count(self, name: str) -> int:
        """Zero if it is absent."""
        value = self.value(name)
        number = value
        if isinstance(value, str):
            number = cells.number(value, name, self.delimiter)
            if not has_all_its_digits(value):
                cells.unrounded(value, name)
        if number is None:
            return 0
        if type(number) not in (int, float, Decimal) or not 0 <= number <= MAX_TOKENS or number != int(number):
            raise wrong(name, f"a whole number from 0 to {MAX_TOKENS:,}", value)
        return int(number)

    def states_nothing(self, name: str) -> bool:
        return self.fields.get(squashed(name)) == NOTHING

    def required_count(self, name: str) -> int:
        if not self.states_nothing(name):
            self.require(name)
        return self.count(name)

    def require(self, name: str) -> None:
        if self.value(name) is None:
            raise Rejected(f"{name} is empty")

    def amount(self, name: str) -> Decimal:
        """Exact, and negative for a credit."""
        if self.states_nothing(name):
            return Decimal(0)
        self.require(name)
        value = self.value(name)
        try:
            amount = Decimal(self.plain_amount(value, name) if isinstance(value, str) else str(value))
            if abs(amount) <= MAX_USD:
                return round(amount, USD_PLACES)
        except ArithmeticError:
            pass
        raise wrong(name, f"an amount of at most {MAX_USD:,}", value)

    def plain_amount(self, cell: str, name: str) -> str:
        text = GROUP_SEPARATORS.sub("", DOLLAR_SIGNS.sub("", cell)).replace("−", "-")
        if text.startswith("(") and text.endswith(")"):  # as accountants write a negative amount
            text = "-" + text[1:-1]
        if THOUSAND_OR_FRACTION.fullmatch(text) and self.delimiter != ";":
            raise Rejected(f"{name} is {describe(cell)}, whose comma could mark decimals or thousands; use a point")
        if AMOUNT_WITH_COMMA.fullmatch(text):
            return text.replace(".", "").replace(",", ".")
        if AMOUNT_WITH_POINT.fullmatch(text):
            return text.replace(",", "")
        raise wrong(name, "an amount in dollars", cell)

    def check_currency(self, name: str) -> None:
        currency = self.text(name)
        if currency.lower() not in ("", "usd"):
            raise Rejected(f"{name} is {describe(currency)}, and the ledger holds only US dollars")

    def time(self, name: str) -> datetime:
        self.require(name)
        value = self.value(name)
        if type(value) in (str, int, Decimal):
            try:
                value = cells.moment(str(value), self.options)
            except Rejected as error:
                raise Rejected(str(error).replace("timestamp", name, 1)) from None
        moment = values.instant(value, name, self.options.now)
        if moment is None:
            raise Rejected(f"{name} is empty")
        return moment.astimezone(UTC)
