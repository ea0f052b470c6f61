"""Prices one call of a session with a longer or shorter history, under each TTL.

Amounts here are floats: they are estimates, and each call may be priced dozens of times.
"""

from typing import NamedTuple

from analysis.outcomes.kinds import Outcome
from analysis.outcomes.remedies import MODEL_SWITCHES, SAME_SETTINGS
from analysis.replay import uses
from analysis.replay.policies import LONG, SHORT, TODAY, Policy
from analysis.replay.uses import Played, Use
from ingest.call import Tokens
from pricing.rates import Rates

SAME_TOOLS, STEADY_SESSION = "same_tools", "steady_session"
SWITCHES = (MODEL_SWITCHES, SAME_SETTINGS, SAME_TOOLS, STEADY_SESSION)
TTL_POLICIES = (TODAY, SHORT, LONG)
PER_MILLION = 1e-6


def switch_behind(outcome: str, changed: str | None) -> str | None:
    """The key of the habit that would have prevented a miss."""
    if outcome == Outcome.MODEL_SWITCHED:
        return MODEL_SWITCHES
    if outcome != Outcome.PREFIX_CHANGED:
        return None
    return {"settings": SAME_SETTINGS, "tools": SAME_TOOLS}.get(changed or "", STEADY_SESSION)


def has_flat_rates(played: Played, rates: Rates) -> bool:
    """Some models charge more for every token of a long prompt. This one is not that long."""
    call = played.call
    short = played.model.rates(call.started_at, 0, call.tier, call.region) or rates
    return short.input == rates.input and short.read == rates.read and short.output == rates.output


class Prices(NamedTuple):
    """In dollars for each token."""

    fresh: float
    read: float
    write: float
    output: float


class Prompt:
    """One call under one policy."""

    def __init__(self, played: Played, own: Tokens, rates: Rates, ttl: str, use: Use | None, policy: Policy) -> None:
        self.played, self.output = played, own.output
        self.size = own.fresh + own.read + own.write
        # With no writes to pay for, whatever is not read is plain input.
        self.is_automatic = played.model.cache.is_automatic_for(played.call) or not own.read + own.write
        self.fresh = 0 if self.is_automatic else own.fresh
        self.ttl, self.read, self.read_if_steady = ttl, own.read, own.read + played.missed_tokens
        self.switch = switch_behind(played.outcome, played.changed)
        if use and use.cached_today:
            self.follow(use, policy if played.has_ttl_setting else TODAY)
        self.real_prices, self.has_flat_rates = self.prices_for(rates), has_flat_rates(played, rates)

    def follow(self, use: Use, policy: Policy) -> None:
        """Walks up the tree of entries, to the first that the policy keeps alive."""
        self.ttl = policy.ttl(self.played.model.cache, self.ttl)
        self.read = self.read_under(use, policy)
        if self.switch:
            self.read_if_steady = self.read_under(uses.without_the_miss(self.played, use, self.switch), policy)

    def read_under(self, use: Use, policy: Policy) -> int:
        if policy == TODAY or use.lineage is None:
            return use.read_today
        return min(use.lineage.readable_within(policy.window(self.played.model.cache)), use.readable)

    def prices_for(self, rates: Rates) -> Prices:
        write = rates.input if self.is_automatic else rates.write(self.ttl)
        per_million = rates.input, rates.read_or_input, write, rates.output
        return Prices._make([float(rate) * PER_MILLION for rate in per_million])

    def prices(self, size: int) -> Prices:
        if self.has_flat_rates and size <= self.size:
            return self.real_prices
        call = self.played.call
        rates = self.played.model.rates(call.started_at, size, call.tier, call.region)
        return self.real_prices if rates is None else self.prices_for(rates)

    def usd(self, size: int, read: int, output: int) -> float:
        prices = self.prices(size)
        read = min(read, size)
        fresh = min(self.fresh, size - read)
        written = size - read - fresh
        return read * prices.read + written * prices.write + fresh * prices.fresh + output * prices.output
