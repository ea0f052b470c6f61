"""The figures that Explore can chart and sort by."""

from decimal import Decimal
from typing import Literal, NamedTuple

from analysis.outcomes.kinds import ANY_MISS, UNREAD, Outcome
from analysis.totals import Summary
from stats.orders import MISSES

Number = Decimal | float | int
Unit = Literal["usd", "share", "count"]


class Figure(NamedTuple):
    label: str
    unit: Unit
    # Its name in stats.orders, which is also its name in Totals or Summary.
    source: str
    # Whether the figures of parts add up to that of the whole, so that they can be stacked.
    adds_up: bool = True
    # The outcome of the calls behind it, if it is not of all calls.
    outcome: str | None = None

    def of(self, summary: Summary) -> Number | None:
        found: Number | None = getattr(summary if self.source == MISSES else summary.total, self.source)
        return found


# By their names in the API.
FIGURES = {
    "cost_usd": Figure("Cost", "usd", "cost_usd"),
    "savings_usd": Figure("Saved", "usd", "savings_usd"),
    "lost_usd": Figure("Lost", "usd", "lost_usd", outcome=ANY_MISS),
    "uncached_cost_usd": Figure("Cost without caching", "usd", "uncached_cost_usd"),
    "cost_per_call_usd": Figure("Cost per call", "usd", "cost_per_call_usd", adds_up=False),
    "compaction_usd": Figure("Cost of compactions", "usd", "compaction_usd", outcome=Outcome.COMPACTED),
    "unread_writes.premium_usd": Figure("Premium on unread writes", "usd", "unread_usd", outcome=UNREAD),
    "hit_rate": Figure("Hit rate", "share", "hit_rate", adds_up=False),
    "call_hit_rate": Figure("Calls that read", "share", "call_hit_rate", adds_up=False),
    "calls": Figure("Calls", "count", "calls"),
    "misses": Figure("Misses", "count", MISSES, outcome=ANY_MISS),
    "unpriced_calls": Figure("Unpriced calls", "count", "unpriced_calls"),
    "no_read_rate_calls": Figure("Calls with no read rate", "count", "no_read_rate_calls"),
    "tokens.prompt": Figure("Prompt tokens", "count", "prompt"),
    "tokens.fresh": Figure("Fresh tokens", "count", "fresh"),
    "tokens.read": Figure("Read tokens", "count", "read"),
    "tokens.write": Figure("Written tokens", "count", "write"),
    "tokens.output": Figure("Output tokens", "count", "output"),
}
DEFAULT = "cost_usd"
