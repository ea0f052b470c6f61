"""Counts tokens by policy and by part of the prompt, and turns them into dollars only at the end."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from decimal import Decimal

from analysis.replay.policies import PING_AFTER, POLICIES, TODAY, Policy
from analysis.replay.uses import Use
from ingest.call import TTL_SECONDS
from pricing.caches import Cache
from pricing.cost import MILLIONTH
from pricing.rates import Rates

WHOLE = "prompt"
# Each part's name, and where in the prompt it starts and ends.
Parts = list[tuple[str, int, int]]


def overlap(start: int, end: int, reach: int) -> int:
    return max(min(end, reach) - start, 0)


@dataclass(slots=True)
class PartTokens:
    size: int = 0
    cached_today: int = 0
    read_today: int = 0
    cached: int = 0
    # What each policy reads beyond today's. Usually nothing.
    extra_read: Counter[Policy] = field(default_factory=Counter)


class Ledger:
    """For calls that share their rates and TTL."""

    def __init__(self, rates: Rates, cache: Cache, ttl: str, set_for: str | None = None) -> None:
        self.rates, self.cache, self.ttl = rates, cache, ttl
        # Which of a coding agent's TTL settings would govern these calls: MAIN, SUBAGENTS or neither.
        self.set_for = set_for
        self.windows = [(policy, policy.window(cache)) for policy in POLICIES]
        self.ping_every = TTL_SECONDS[cache.choices[0]] * PING_AFTER
        self.parts: dict[str, PartTokens] = defaultdict(PartTokens)
        self.pinged: Counter[Policy] = Counter()
        self.pinged_after_last_calls = 0
        # Tokens that a policy reads where today's entry had expired, and the sum of each call's square.
        self.regained: Counter[Policy] = Counter()
        self.regained_squares: Counter[Policy] = Counter()
        # Tokens that were read, and that a policy would have let expire.
        self.forgone: Counter[Policy] = Counter()
        # Cold starts for which a policy would have kept a shared prefix, if there is one.
        self.cold_starts_kept: Counter[Policy] = Counter()

    def add(self, parts: Parts, use: Use) -> None:
        differing = self.differing_reads(use)
        for name, start, end in parts:
            part, read = self.parts[name], overlap(start, end, use.read_today)
            part.size += end - start
            part.cached_today += overlap(start, end, use.cached_today)
            part.read_today += read
            part.cached += overlap(start, end, use.cached)
            for policy, reach in differing:
                part.extra_read[policy] += overlap(start, end, reach) - read
        for policy, reach in differing:
            change = reach - use.read_today
            if change < 0:
                self.forgone[policy] -= change
            elif use.cached_today:
                self.regained[policy] += change
                self.regained_squares[policy] += change**2
        self.add_pings(use)

    def differing_reads(self, use: Use) -> list[tuple[Policy, int]]:
        lineage, found = use.lineage, []
        if lineage and (use.readable > use.read_today or any(step.idle > self.ping_every for step in lineage.steps)):
            for policy, window in self.windows:
                read = min(lineage.readable_within(window), use.readable)
                if read != use.read_today:
                    found.append((policy, read))
        return found

    def add_cold_start(self, idle: int) -> None:
        self.cold_starts_kept.update(policy for policy, window in self.windows if idle <= window)

    def add_pings(self, use: Use) -> None:
        self.pinged_after_last_calls += use.added
        if due := int(use.continued.idle / self.ping_every):
            for policy in POLICIES:
                self.pinged[policy] += use.continued.tokens * min(policy.pings, due)

    def usd(self, name: str, policy: Policy) -> Decimal:
        part = self.parts[name]
        cached = part.cached_today if policy == TODAY else part.cached
        read = part.read_today + part.extra_read[policy]
        pinged = 0
        if name == WHOLE:
            pinged = max(self.pinged[policy] + policy.pings * self.pinged_after_last_calls, 0)
        reads = (read + pinged) * self.rates.read_or_input
        writes = (cached - read) * self.rates.write(policy.ttl(self.cache, self.ttl))
        fresh = (part.size - cached) * self.rates.input
        return (reads + writes + fresh) * MILLIONTH

    def uncached_usd(self, name: str) -> Decimal:
        return self.parts[name].size * self.rates.input * MILLIONTH

    def usd_for_a_miss(self, policy: Policy) -> Decimal:
        """For each token."""
        return (self.rates.write(policy.ttl(self.cache, self.ttl)) - self.rates.read_or_input) * MILLIONTH
