"""What one app sent to one model in one period, and the mean rates that it paid."""

from dataclasses import dataclass, field
from decimal import Decimal
from math import isclose
from typing import NamedTuple

from analysis.outcomes.kinds import Outcome
from analysis.totals import Totals
from pricing.cost import ZERO

# Rates are rounded, so two that are this close are the same.
RATE_TOLERANCE = 1e-7


class ModelName(NamedTuple):
    provider: str | None
    model: str


def ratio(part: Decimal | int, whole: Decimal | int) -> Decimal:
    return Decimal(part) / whole if whole else ZERO


def kept_between(value: Decimal, one_end: Decimal, other_end: Decimal) -> Decimal:
    low, high = sorted((one_end, other_end))
    return min(max(value, low), high)


def more_than_usual(earlier: int, later: int, before: Totals, after: Totals) -> Decimal:
    """How far a count of some calls rose, beyond its share of the change in all calls."""
    return later - earlier * ratio(after.calls, before.calls)


def prompt_usd(totals: Totals) -> Decimal:
    return totals.fresh_usd + totals.read_usd + totals.write_usd


def share_paid(totals: Totals) -> Decimal:
    """Of what the prompts would cost uncached."""
    return ratio(prompt_usd(totals), prompt_usd(totals) + totals.savings_usd)


@dataclass
class Usage:
    total: Totals = field(default_factory=Totals)
    hits: Totals = field(default_factory=Totals)
    # Calls that were long enough to be hits, and were not.
    others: Totals = field(default_factory=Totals)

    def add(self, outcome: str, totals: Totals) -> None:
        self.total += totals
        if outcome == Outcome.HIT:
            self.hits += totals
        elif outcome != Outcome.TOO_SHORT:
            self.others += totals

    @property
    def is_unpriced(self) -> bool:
        return bool(self.total.unpriced_calls) and not self.total.cost_usd

    @property
    def mean_prompt(self) -> Decimal:
        return ratio(self.total.prompt, self.total.calls)

    @property
    def input_rate(self) -> Decimal:
        """What a prompt's token would have cost uncached."""
        return ratio(prompt_usd(self.total) + self.total.savings_usd, self.total.prompt)

    @property
    def read_multiple(self) -> Decimal:
        """Of the input rate."""
        return ratio(self.total.read_usd, self.total.read_usd + self.total.read_discount_usd)

    @property
    def write_multiple(self) -> Decimal:
        return ratio(self.total.write_usd, self.total.write_usd - self.total.write_premium_usd)

    def has_the_rates_of(self, other: "Usage") -> bool:
        """For input and for reads. That of writes also depends on their TTL."""
        pairs = []
        if self.total.prompt and other.total.prompt:
            pairs.append((self.input_rate, other.input_rate))
        if self.total.read and other.total.read:
            pairs.append((self.read_multiple, other.read_multiple))
        return all(isclose(ours, theirs, rel_tol=RATE_TOLERANCE) for ours, theirs in pairs)
