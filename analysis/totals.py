"""The measures that add up over calls, and every figure that is derived from them."""

from collections import defaultdict
from dataclasses import dataclass, field
from decimal import Decimal
from operator import add, sub

from msgspec.structs import astuple

from analysis.outcomes.kinds import HIT, LOST, Outcome, Verdict
from ingest.call import Call
from pricing.charge import Charge
from pricing.cost import ZERO


def hit_rate(read: int, prompt: int) -> float | None:
    return read / prompt if prompt else None


class Totals(Charge, gc=False):
    """Of one call or of many. Each field, with those of Charge, is a column of the facts and of the rollup."""

    calls: int = 0
    reading_calls: int = 0
    fresh: int = 0
    read: int = 0
    write: int = 0
    output: int = 0
    timed_calls: int = 0
    first_token_ms: int = 0
    unread_tokens: int = 0
    unread_usd: Decimal = ZERO
    lost_tokens: int = 0
    lost_usd: Decimal = ZERO
    compaction_usd: Decimal = ZERO
    # Calls whose provider stated what it billed: that sum, and our own for the same calls.
    billed_calls: int = 0
    billed_usd: Decimal = ZERO
    billed_cost_usd: Decimal = ZERO
    # Warm-ups and pings: how many, their cost, and the write premium that they spared later calls.
    warming_calls: int = 0
    warming_usd: Decimal = ZERO
    rescued_usd: Decimal = ZERO

    @classmethod
    def of_call(cls, call: Call, charge: Charge, verdict: Verdict = HIT) -> "Totals":
        totals = cls(*astuple(charge))
        totals.calls = 1
        totals.reading_calls = 1 if call.read else 0
        totals.fresh, totals.read, totals.write, totals.output = call.fresh, call.read, call.write, call.output
        if call.first_token_ms is not None:
            totals.timed_calls, totals.first_token_ms = 1, call.first_token_ms
        if call.billed_usd is not None:
            totals.billed_calls, totals.billed_usd, totals.billed_cost_usd = 1, call.billed_usd, charge.cost_usd
        if call.kind:
            totals.warming_calls, totals.warming_usd = 1, charge.cost_usd
        if verdict is not HIT:
            totals.unread_tokens, totals.unread_usd = verdict.unread_tokens, verdict.unread_usd
            totals.lost_tokens, totals.lost_usd = verdict.lost_tokens, verdict.lost_usd
            if verdict.outcome == Outcome.COMPACTED:
                totals.compaction_usd = verdict.missed_usd
        return totals

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(*map(add, astuple(self), astuple(other)))

    def __sub__(self, other: "Totals") -> "Totals":
        return Totals(*map(sub, astuple(self), astuple(other)))

    @property
    def prompt(self) -> int:
        return self.fresh + self.read + self.write

    @property
    def hit_rate(self) -> float | None:
        return hit_rate(self.read, self.prompt)

    @property
    def call_hit_rate(self) -> float | None:
        return self.reading_calls / self.calls if self.calls else None

    @property
    def savings_usd(self) -> Decimal:
        return self.read_discount_usd - self.write_premium_usd

    @property
    def uncached_cost_usd(self) -> Decimal:
        return self.cost_usd + self.savings_usd

    @property
    def cost_per_call_usd(self) -> Decimal | None:
        return self.cost_usd / self.calls if self.calls else None

    @property
    def is_unpriced(self) -> bool:
        """There are calls, and none of them has a price."""
        return self.calls > 0 and self.unpriced_calls == self.calls and not self.cost_usd

    @property
    def savings_share(self) -> float | None:
        return float(self.savings_usd / self.uncached_cost_usd) if self.uncached_cost_usd else None

    @property
    def mean_first_token_ms(self) -> float | None:
        return self.first_token_ms / self.timed_calls if self.timed_calls else None


MEASURES = Totals.__struct_fields__
COST_PARTS = ("fresh_usd", "read_usd", "write_usd", "output_usd", "fee_usd")
FEW_COLD_STARTS, USUAL_COLD_SHARE = 3, 0.25


@dataclass
class Summary:
    """Totals in all, and for each outcome."""

    total: Totals = field(default_factory=Totals)
    outcomes: dict[str, Totals] = field(default_factory=lambda: defaultdict(Totals))

    def add(self, outcome: str, totals: Totals) -> None:
        self.total += totals
        self.outcomes[outcome] += totals

    def __add__(self, other: "Summary") -> "Summary":
        both = Summary()
        for outcome, totals in (*self.outcomes.items(), *other.outcomes.items()):
            both.add(outcome, totals)
        return both

    def __sub__(self, part: "Summary") -> "Summary":
        """`part` must be of some of the same calls."""
        rest = Summary()
        for outcome, totals in self.outcomes.items():
            left = totals - part.of(outcome)
            if left.calls:
                rest.add(outcome, left)
        return rest

    def of(self, outcome: str) -> Totals:
        return self.outcomes.get(outcome) or Totals()

    @property
    def misses(self) -> int:
        return sum(self.of(outcome).calls for outcome in LOST)

    @property
    def doubtful_cold_starts(self) -> int:
        """A few are new prompts. So many are probably prompts that we cannot match with their earlier calls."""
        cold = self.of(Outcome.COLD_START).calls
        return cold if cold >= FEW_COLD_STARTS and cold > self.total.calls * USUAL_COLD_SHARE else 0

    @property
    def mostly_unread(self) -> bool:
        """Hits that write far more than is ever read, as do conversations that have no id and keep missing."""
        hits = self.of(Outcome.HIT)
        return hits.calls >= FEW_COLD_STARTS and hits.unread_tokens > hits.read

    @property
    def cannot_tell(self) -> bool:
        """There may be misses that these calls do not show."""
        return bool(self.of(Outcome.UNKNOWN).calls or self.doubtful_cold_starts or self.mostly_unread)

    @property
    def causes(self) -> list[tuple[str, Totals]]:
        """The outcomes that lost money, dearest first."""
        found = [(outcome, self.outcomes[outcome]) for outcome in LOST if outcome in self.outcomes]
        return sorted(found, key=lambda cause: (cause[1].lost_usd, cause[1].calls), reverse=True)
