"""What one app's calls would cost under any policy and any set of fixes, and how sure that is.

No call is changed by more than one fix, so the calls that each fix touches have ledgers of their own, before and after.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import NamedTuple

from analysis.outcomes.remedies import DYNAMIC_PREFIX
from analysis.replay.ledger import WHOLE, Ledger
from analysis.replay.policies import TODAY, Policy
from analysis.replay.uses import MAIN
from ingest.call import TTL_SECONDS
from pricing.cost import MONEY_PLACES, ZERO

Fixes = Collection[str]

# A range spans this many standard errors on each side.
ERRORS = 2
# Of the dollars that a replay moves between reads and writes. See docs/advisor.md for how far off it has been.
MODEL_ERROR = Decimal("0.02")
# A long pause is often a person's, who comes back and changes something. In the recordings of docs/advisor.md, prompts
# change two to five times as often after one as after a short pause. This adds a few points at most.
AFTER_LONG_PAUSES, MOST_ADDED = 3, 0.05
# The share that this gives may be off by this much of itself.
SHARE_ERROR = 0.7
# An app with few short pauses is also judged by all its calls, which weigh as this many pauses.
PAUSES_IN_THE_PRIOR = 50
# A fixed prefix that is only estimated may be this much shorter.
SHORTER_PREFIX = Decimal("0.4")
# With fewer parts of a sample than this, its error cannot be told.
FEWEST_GROUPS = 4


class Estimate(NamedTuple):
    usd: Decimal
    low_usd: Decimal
    high_usd: Decimal


@dataclass
class Changes:
    """How much of a prompt tends to change between calls, as far as the cache was alive to show it."""

    calls: int = 0
    expected: int = 0
    missed: int = 0

    def add(self, expected: int, missed: int) -> None:
        self.calls += 1
        self.expected += expected
        self.missed += missed

    @property
    def share(self) -> float:
        return self.missed / self.expected if self.expected else 0


@dataclass
class Group:
    """All of an app's calls, or one part of a sample of them."""

    actual_usd: Decimal = ZERO
    uncached_usd: Decimal = ZERO
    # With no markers. An automatic cache goes on saving what it does.
    unmarked_usd: Decimal = ZERO
    # What a policy replaces: the app's own pings, and the dearer part of writes that mix two TTLs.
    replaced_usd: Decimal = ZERO
    # By the fix that would change the calls, if any.
    before: dict[str | None, list[Ledger]] = field(default_factory=lambda: defaultdict(list))
    after: dict[str | None, list[Ledger]] = field(default_factory=lambda: defaultdict(list))
    # Savings that are the same under any policy, as on an automatic cache.
    flat_savings: dict[str, Decimal] = field(default_factory=lambda: defaultdict(Decimal))

    def ledgers(self, fixes: Fixes) -> Iterator[Ledger]:
        for fix, ledgers in self.before.items():
            yield from self.after[fix] if fix in fixes else ledgers

    def part_usd(self, part: str, fixes: Fixes, policy: Policy) -> Decimal:
        return sum((ledger.usd(part, policy) for ledger in self.ledgers(fixes)), ZERO)

    def usd(self, fixes: Fixes, policy: Policy) -> Decimal:
        """Output, fees and side passes are the same whatever changes."""
        usd = self.actual_usd - self.part_usd(WHOLE, (), TODAY) + self.part_usd(WHOLE, fixes, policy)
        if policy != TODAY:
            usd -= self.replaced_usd
        return usd - sum(self.flat_savings.get(fix, ZERO) for fix in fixes)

    def moved_usd(self, fixes: Fixes, policy: Policy, tokens: Callable[[Ledger], Counter[Policy]]) -> Decimal:
        return sum((tokens(ledger)[policy] * ledger.usd_for_a_miss(policy) for ledger in self.ledgers(fixes)), ZERO)

    def governed_by(self, setting: str | None) -> "Group":
        """The same cost, of which a policy changes only the calls under one of a coding agent's TTL settings."""
        group = Group(self.actual_usd, replaced_usd=self.replaced_usd if setting == MAIN else ZERO)
        for fix in self.before:
            group.before[fix] = [ledger for ledger in self.before[fix] if ledger.set_for == setting]
            group.after[fix] = [ledger for ledger in self.after[fix] if ledger.set_for == setting]
        return group

    def rename(self, fix: str, new_name: str) -> None:
        self.before[new_name] += self.before.pop(fix, [])
        self.after[new_name] += self.after.pop(fix, [])
        self.flat_savings[new_name] += self.flat_savings.pop(fix, ZERO)


@dataclass
class AppCosts:
    groups: dict[int, Group] = field(default_factory=lambda: defaultdict(Group))
    # For a sample: the app's real cost over the sample's. None when every call was replayed.
    scale: Decimal | None = None
    after_pauses: Changes = field(default_factory=Changes)
    at_any_time: Changes = field(default_factory=Changes)
    # Of calls that cache nothing, whose fixed prefix is only estimated.
    estimated: list[Ledger] = field(default_factory=list)
    # Tokens that its cold starts share: as far as that is known, and at the most.
    cold_prefix: int = 0
    longest_cold_prefix: int = 0
    # Its conversations have no ids, so any write may be history that had expired.
    hides_expiries: bool = False

    def governed_by(self, setting: str | None) -> "AppCosts":
        groups = {number: group.governed_by(setting) for number, group in self.groups.items()}
        return replace(self, groups=groups, estimated=[])

    def scaled(self, usd: Decimal) -> Decimal:
        return round(usd * (self.scale or 1), MONEY_PLACES)

    def total(self, amount: Callable[[Group], Decimal]) -> Decimal:
        return self.scaled(sum(map(amount, self.groups.values()), ZERO))

    def hidden_share(self, fixes: Fixes) -> float:
        """An expiry hides whether the prompt had changed too. That is estimated from shorter pauses."""
        if DYNAMIC_PREFIX in fixes:
            return 0
        pauses = self.after_pauses
        weighted = pauses.share * pauses.calls + self.at_any_time.share * PAUSES_IN_THE_PRIOR
        share = weighted / (pauses.calls + PAUSES_IN_THE_PRIOR)
        return min(share * AFTER_LONG_PAUSES, share + MOST_ADDED, 1)

    def usd(self, fixes: Fixes, policy: Policy) -> Decimal:
        usd = self.total(lambda group: group.usd(fixes, policy))
        return usd + self.hidden_usd(fixes, policy) - self.cold_usd(fixes, policy, self.cold_prefix)

    def cold_usd(self, fixes: Fixes, policy: Policy, prefix: int) -> Decimal:
        """What the policy saves on cold starts, if they share a prefix of this size."""
        if not prefix:
            return ZERO
        return self.total(lambda group: prefix * group.moved_usd(fixes, policy, lambda one: one.cold_starts_kept))

    def unseen_usd(self, fixes: Fixes, policy: Policy) -> Decimal:
        """The most that the policy could save on expiries that the calls do not show."""
        if not self.hides_expiries:
            return self.cold_usd(fixes, policy, self.longest_cold_prefix - self.cold_prefix)
        usd = ZERO
        for group in self.groups.values():
            for ledger in group.ledgers(fixes):
                if policy != TODAY and policy.window(ledger.cache) > TTL_SECONDS[ledger.ttl]:
                    whole = ledger.parts[WHOLE]
                    usd += max(whole.cached - whole.read_today - whole.extra_read[policy], 0) * ledger.usd_for_a_miss(
                        policy
                    )
        return self.scaled(usd)

    def hidden_usd(self, fixes: Fixes, policy: Policy) -> Decimal:
        regained = self.total(lambda group: group.moved_usd(fixes, policy, lambda ledger: ledger.regained))
        return round(regained * as_decimal(self.hidden_share(fixes)), MONEY_PLACES)

    def estimate(self, fixes: Fixes, policy: Policy) -> Estimate:
        usd, hidden = self.usd(fixes, policy), self.hidden_usd(fixes, policy)
        moved = self.total(lambda group: group.moved_usd(fixes, policy, lambda one: one.regained + one.forgone))
        either_way = moved * MODEL_ERROR + self.sampling_error(lambda group: group.usd(fixes, policy))
        spread = self.hidden_spread(fixes, policy)
        assumed = sum((ledger.usd(WHOLE, TODAY) - ledger.usd(WHOLE, policy) for ledger in self.estimated), ZERO)
        shorter_prefix = self.scaled(assumed * SHORTER_PREFIX)
        low = usd - either_way - min(spread, hidden) + min(shorter_prefix, ZERO) - self.unseen_usd(fixes, policy)
        high = (
            usd + either_way + spread + max(shorter_prefix, ZERO) + self.cold_usd(fixes, policy, self.cold_prefix) / 2
        )
        return Estimate(usd, round(max(low, ZERO), MONEY_PLACES), round(high, MONEY_PLACES))

    def hidden_spread(self, fixes: Fixes, policy: Policy) -> Decimal:
        """Chance decides which of the expired prompts had changed, and the share itself is uncertain."""
        share, squares = self.hidden_share(fixes), 0.0
        for group in self.groups.values():
            for ledger in group.ledgers(fixes):
                squares += ledger.regained_squares[policy] * float(ledger.usd_for_a_miss(policy)) ** 2
        by_chance = ERRORS * math.sqrt(share * (1 - share) * squares * float(self.scale or 1))
        return as_decimal(math.hypot(by_chance, SHARE_ERROR * float(self.hidden_usd(fixes, policy))))

    def sampling_error(self, usd: Callable[[Group], Decimal]) -> Decimal:
        """From how the parts of a sample differ in what a change saves for each dollar that they cost."""
        if self.scale is None:
            return ZERO
        costs = [float(group.actual_usd) for group in self.groups.values()]
        changes = [float(usd(group) - group.actual_usd) for group in self.groups.values()]
        if len(costs) < FEWEST_GROUPS or not sum(costs):
            return self.scaled(as_decimal(abs(sum(changes))))
        ratio = sum(changes) / sum(costs)
        squares = sum((change - ratio * cost) ** 2 for change, cost in zip(changes, costs, strict=True))
        return self.scaled(as_decimal(ERRORS * math.sqrt(squares * len(costs) / (len(costs) - 1))))


def as_decimal(value: float) -> Decimal:
    return Decimal(f"{value:.9f}")
