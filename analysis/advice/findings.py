"""Every app's plan, as one list in dollars a month."""

import heapq
from dataclasses import dataclass
from decimal import Decimal

from analysis.advice.months import Months
from analysis.replay.costs import Estimate
from analysis.replay.results import AppReplay, Fix, Replay

# Less than this is not worth an engineer's time.
SMALLEST_MONTHLY_USD = Decimal("0.50")
# A setting or a habit takes a minute.
SMALLEST_FOR_A_SETTING = Decimal("0.10")


@dataclass
class Finding:
    app: str
    fix: Fix
    monthly: Estimate
    replay: AppReplay
    # The fixes of the same app that it is valued on top of.
    comes_after: int


def find(replay: Replay, months: Months) -> list[Finding]:
    """The largest first, except that each app's fixes keep their order."""
    plans = []
    for app, replayed in replay.apps.items():
        month = months.of(app)
        plan: list[Finding] = []
        smallest = SMALLEST_FOR_A_SETTING if replayed.agent else SMALLEST_MONTHLY_USD
        for fix in replayed.fixes:
            monthly = Estimate(*map(month.scale, fix.saving))
            if monthly.usd >= smallest:
                plan.append(Finding(app, fix, monthly, replayed, comes_after=len(plan)))
        plans.append(plan)
    return list(heapq.merge(*plans, key=lambda finding: -finding.monthly.usd))
