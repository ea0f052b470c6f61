"""What groups can be ordered by, besides their own values, and the SQL for each."""

from collections.abc import Iterable

from analysis.outcomes.kinds import LOST
from analysis.totals import COST_PARTS, MEASURES
from stats.dimensions import is_one_of

MISSES = "misses"


def added(*measures: str) -> str:
    return " + ".join(f"coalesce({name}, 0)" for name in measures)


# Figures that add up, as worked out from one row. A ranking adds up one of these in place of its several measures.
DERIVED = {
    "cost_usd": added(*COST_PARTS),
    "savings_usd": f"{added('read_discount_usd')} - {added('write_premium_usd')}",
    "uncached_cost_usd": f"{added(*COST_PARTS, 'read_discount_usd')} - {added('write_premium_usd')}",
    "prompt": added("fresh", "read", "write"),
    MISSES: f"CASE WHEN {is_one_of('outcome', map(str, LOST))} THEN calls END",
}
RATIOS = {
    "hit_rate": ("read", "prompt"),
    "call_hit_rate": ("reading_calls", "calls"),
    "cost_per_call_usd": ("cost_usd", "calls"),
}


def order_sql(name: str, columns: tuple[str, ...]) -> str:
    """For groups that have the sums `columns`."""
    if name in RATIOS:
        part, whole = (order_sql(term, columns) for term in RATIOS[name])
        return f"({part})::numeric / nullif({whole}, 0)"
    if name in columns or name in MEASURES:
        return added(name)
    return DERIVED[name]


def sums_needed(names: Iterable[str]) -> tuple[str, ...]:
    """To order by these figures."""
    needed = ["calls"]
    for name in names:
        needed += RATIOS.get(name, [name])
    return tuple(dict.fromkeys(needed))
