"""Splits the difference between a bill and our cost into parts that add up to it exactly."""

from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from enum import StrEnum
from functools import cached_property
from operator import add

from msgspec import Struct
from msgspec.structs import astuple

from analysis.totals import Totals
from bills.reconciliation.gap import token_count
from pricing.cost import MONEY_PLACES, ZERO


class Doubt(StrEnum):
    """Why a difference cannot be split."""

    UNFINISHED = "unfinished"
    NO_TOKENS = "no_tokens"
    NO_MODEL = "no_model"
    UNPRICED = "unpriced"
    NOT_CHARGED = "not_charged"


class Parts(Struct):
    """Each is positive where it makes the bill higher than our cost."""

    unseen_usd: Decimal = ZERO
    rate_usd: Decimal = ZERO
    non_token_usd: Decimal = ZERO
    rounding_usd: Decimal = ZERO
    unexplained_usd: Decimal = ZERO
    # Takes off our cost where the bill has tokens but no dollars.
    usage_only_usd: Decimal = ZERO

    def __add__(self, other: "Parts") -> "Parts":
        return Parts(*map(add, astuple(self), astuple(other)))


@dataclass
class Row:
    """One UTC day, provider and model, on both sides."""

    day: date
    provider: str
    # A family of names. Empty for sums that name no model.
    model: str
    seen: Totals = field(default_factory=Totals)
    # Our calls' providers and models, as filters take them.
    sent_as: list[tuple[str, str]] = field(default_factory=list)

    # The bill's tokens, with their cost at our prices. None if it counts none.
    listed: Totals | None = None
    # The part of that cost which is for tokens that we did not see.
    gap_usd: Decimal = ZERO
    # What the bill asks for tokens. None if it has no dollars.
    tokens_usd: Decimal | None = None
    charges: dict[str, Decimal] = field(default_factory=dict)
    # False if `tokens_usd` may include fees.
    is_itemized: bool = True
    # How far rounding to cents can have moved `tokens_usd`.
    most_rounding_usd: Decimal = ZERO
    is_rest_rounding: bool = False
    # The bill was imported before the day had ended.
    is_unfinished: bool = False
    # We saw no call that this row could be for.
    is_wholly_unseen: bool = False

    @property
    def billed_usd(self) -> Decimal | None:
        return None if self.tokens_usd is None else sum(self.charges.values(), self.tokens_usd)

    @property
    def billed_tokens(self) -> int | None:
        return None if self.listed is None else token_count(self.listed)

    @property
    def seen_tokens(self) -> int:
        return token_count(self.seen)

    @property
    def seen_usd(self) -> Decimal:
        """Our side of `tokens_usd`."""
        return self.seen.cost_usd - self.seen.fee_usd if self.is_itemized else self.seen.cost_usd

    @property
    def is_unpriced(self) -> bool:
        return bool(self.seen.unpriced_calls or (self.listed and self.listed.unpriced_calls))

    @property
    def is_not_on_the_bill(self) -> bool:
        return not self.tokens_usd and not self.billed_tokens

    @cached_property
    def doubt(self) -> Doubt | None:
        if self.is_unfinished:
            return Doubt.UNFINISHED
        if self.is_not_on_the_bill or self.is_wholly_unseen:
            return None
        if not self.model and (self.is_unpriced or not self.is_itemized):
            return Doubt.NO_MODEL
        if self.is_unpriced:
            return Doubt.UNPRICED
        if self.listed is None:
            return Doubt.NO_TOKENS
        return Doubt.NOT_CHARGED if self.tokens_usd == 0 else None

    @cached_property
    def parts(self) -> Parts:
        """They add up to `billed_usd` less our cost."""
        if self.tokens_usd is None:
            return Parts(usage_only_usd=-self.seen.cost_usd)
        fees_in_our_cost = self.seen.cost_usd - self.seen_usd
        parts = Parts(non_token_usd=sum(self.charges.values(), ZERO) - fees_in_our_cost)
        parts.unseen_usd = self.unseen_usd
        if self.is_rest_rounding:
            parts.rounding_usd = self.rest_usd
        elif self.doubt:
            parts.unexplained_usd = self.rest_usd
        else:
            parts.rate_usd = self.rest_usd
        return parts

    @property
    def rest_usd(self) -> Decimal:
        """What the bill asks for the tokens that we saw, less our cost for them."""
        return (self.tokens_usd or ZERO) - self.unseen_usd - self.seen_usd

    @property
    def unseen_usd(self) -> Decimal:
        """At the rates that were billed, so that a discount does not change what a missing day cost."""
        if self.is_unfinished or self.tokens_usd is None:
            return ZERO
        if self.is_not_on_the_bill:
            return -self.seen_usd
        if self.is_wholly_unseen:
            return self.tokens_usd
        if self.listed is None or self.is_unpriced or not self.listed.cost_usd:
            return ZERO
        return round(self.gap_usd * self.tokens_usd / self.listed.cost_usd, MONEY_PLACES)
