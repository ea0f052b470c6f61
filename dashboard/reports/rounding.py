"""Rounds a report's amounts to cents, so that its tables add up both down and across."""

from collections.abc import Mapping
from decimal import ROUND_FLOOR, Decimal
from typing import Any, NamedTuple

from analysis.totals import Totals
from dashboard.templatetags.figures import CENT, to_cents

HEADINGS = ("Cost", "Saved", "Without caching", "Lost")


class Amounts(NamedTuple):
    cost: Decimal
    saved: Decimal
    lost: Decimal

    @classmethod
    def of_row(cls, row: Mapping[str, Any]) -> "Amounts":
        """Of a report's document, or one of its rows."""
        return cls(Decimal(row["cost_usd"]), Decimal(row["savings_usd"]), Decimal(row["lost_usd"]))

    @classmethod
    def of_totals(cls, totals: Totals) -> "Amounts":
        return cls(totals.cost_usd, totals.savings_usd, totals.lost_usd)

    @property
    def without_caching(self) -> Decimal:
        """Never rounded on its own, which would often leave it a cent from the sum of the two that are shown."""
        return self.cost + self.saved

    @property
    def columns(self) -> tuple[Decimal, ...]:
        """In the order of HEADINGS."""
        return self.cost, self.saved, self.without_caching, self.lost

    def rounded(self) -> "Amounts":
        return Amounts(*map(to_cents, self))


def shares(amounts: list[Decimal]) -> list[Decimal]:
    """Rounds to cents so that the parts still add up: spare cents go to the largest remainders."""
    rounded = [amount.quantize(CENT, ROUND_FLOOR) for amount in amounts]
    spare = int((to_cents(sum(amounts, Decimal(0))) - sum(rounded)) / CENT)
    for index in sorted(range(len(amounts)), key=lambda index: rounded[index] - amounts[index])[:spare]:
        rounded[index] += CENT
    return rounded


def rounded_rows(rows: list[Amounts]) -> list[Amounts]:
    """Each column adds up to its rounded total."""
    columns = [shares(list(column)) for column in zip(*rows, strict=True)]
    return [Amounts(*row) for row in zip(*columns, strict=True)]


def sum_of(rows: list[Amounts]) -> Amounts:
    return Amounts(*(sum(column, Decimal(0)) for column in zip(*rows, strict=True)))
