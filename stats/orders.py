"""What groups can be ordered by, besides their own values, and the SQL for each."""

import re
from collections.abc import Iterable

from analysis.totals import COST_PARTS, MEASURES

ORDERS = {name: f"coalesce({name}, 0)" for name in MEASURES}
ORDERS["cost_usd"] = " + ".join(ORDERS[name] for name in COST_PARTS)
ORDERS["savings_usd"] = f"{ORDERS['read_discount_usd']} - {ORDERS['write_premium_usd']}"
ORDERS["uncached_cost_usd"] = f"{ORDERS['cost_usd']} + {ORDERS['savings_usd']}"
ORDERS["cost_per_call_usd"] = f"({ORDERS['cost_usd']}) / calls"
ORDERS["prompt"] = f"{ORDERS['fresh']} + {ORDERS['read']} + {ORDERS['write']}"
ORDERS["hit_rate"] = f"{ORDERS['read']}::float8 / nullif({ORDERS['prompt']}, 0)"
ORDERS["call_hit_rate"] = f"{ORDERS['reading_calls']}::float8 / calls"
# Only stats.ranking has this column, since it is a count of some outcomes and not a measure.
MISSES = "misses"
ORDERS[MISSES] = f"coalesce({MISSES}, 0)"


def measures_for(names: Iterable[str]) -> tuple[str, ...]:
    """Those that these orders are worked out from. A count of calls is always among them."""
    words = {"calls"}
    for name in names:
        words.update(re.findall(r"\w+", ORDERS[name]))
    return tuple(measure for measure in MEASURES if measure in words)
