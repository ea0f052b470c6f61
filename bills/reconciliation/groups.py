"""Rows added up: a day's, a model's, or all of a range's."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cached_property
from statistics import median
from typing import Any

from analysis.totals import Totals
from bills.reconciliation.gap import token_count
from bills.reconciliation.listing import providers_totals
from bills.reconciliation.split import Parts, Row
from pricing.cost import ZERO

# Of what a usual day has. Above nothing, since a call that crosses midnight can be seen on a day that was not sent.
MISSING_BELOW = 0.01
SHORT_BELOW = 0.9


@dataclass
class Group:
    rows: list[Row]

    def by(self, key: Callable[[Row], Any]) -> dict[Any, "Group"]:
        """In the order of the keys."""
        found = defaultdict(list)
        for row in self.rows:
            found[key(row)].append(row)
        return {value: Group(found[value]) for value in sorted(found)}

    def where(self, is_wanted: Callable[[Row], Any]) -> "Group":
        return Group(list(filter(is_wanted, self.rows)))

    @property
    def days(self) -> list[date]:
        return sorted({row.day for row in self.rows})

    @cached_property
    def seen(self) -> Totals:
        return sum((row.seen for row in self.rows), Totals())

    @cached_property
    def parts(self) -> Parts:
        return sum((row.parts for row in self.rows), Parts())

    @cached_property
    def billed_usd(self) -> Decimal | None:
        amounts = [row.billed_usd for row in self.rows if row.billed_usd is not None]
        return sum(amounts, ZERO) if amounts else None

    @cached_property
    def billed_tokens(self) -> int | None:
        counts = [row.billed_tokens for row in self.rows if row.billed_tokens is not None]
        return sum(counts) if counts else None

    @property
    def seen_tokens(self) -> int:
        return token_count(self.seen)

    @cached_property
    def coverage(self) -> float | None:
        """Our tokens ÷ the provider's, where it counts them. An unfinished day counts only if no other does."""
        counted = self.where(lambda row: row.listed is not None)
        rows = counted.where(lambda row: not row.is_unfinished).rows or counted.rows
        billed = sum(row.billed_tokens or 0 for row in rows)
        return sum(row.seen_tokens for row in rows) / billed if billed else None

    @cached_property
    def providers_totals(self) -> Totals:
        return sum(map(providers_totals, self.rows), Totals())

    @property
    def providers_cost_usd(self) -> Decimal | None:
        """What was billed; or, where the bill has no dollars, its tokens at our prices."""
        totals = self.providers_totals
        return totals.cost_usd if totals.cost_usd or self.billed_usd is not None else None

    @property
    def providers_savings_usd(self) -> Decimal | None:
        has_prices = any(row.listed is not None and row.listed.cost_usd for row in self.rows)
        return self.providers_totals.savings_usd if has_prices else None

    @property
    def charges(self) -> dict[tuple[str, str], Decimal]:
        """By provider and name."""
        found: dict[tuple[str, str], Decimal] = defaultdict(Decimal)
        for row in self.rows:
            for name, usd in row.charges.items():
                found[row.provider, name] += usd
        return dict(sorted(found.items()))


def shares_seen(of_a_provider: Group) -> dict[date, float]:
    """For each day that has ended. Of a day with no tokens on its bill, we know only if we saw no call."""
    shares = {}
    for day, group in of_a_provider.where(lambda row: not row.is_unfinished).by(lambda row: row.day).items():
        if group.coverage is not None:
            shares[day] = group.coverage
        elif not group.seen.calls and any(row.tokens_usd for row in group.rows):
            shares[day] = 0
    return shares


def missing_days(of_a_provider: Group) -> list[date]:
    shares = shares_seen(of_a_provider)
    return [day for day, share in shares.items() if share < MISSING_BELOW * usual(shares.values())]


def short_days(of_a_provider: Group) -> list[date]:
    """Those of which we saw some, but clearly less than usual."""
    shares = shares_seen(of_a_provider)
    level = usual(shares.values())
    return [day for day, share in shares.items() if MISSING_BELOW * level <= share < SHORT_BELOW * level]


def usual(shares: Iterable[float]) -> float:
    """Below 1 where another app, which does not report here, uses the same account every day."""
    return min(median([share for share in shares if share] or [1]), 1)
