"""The hit rate fell against the app's own last week."""

import math
from collections import Counter
from datetime import datetime, timedelta
from decimal import Decimal

from analysis.explained import Explained
from analysis.outcomes.kinds import Outcome
from analysis.totals import Totals
from dashboard.alerts.symptoms import Symptom
from dashboard.alerts.traffic import DAY, FEWEST_LATEST_CALLS, HOUR, LATEST_CALLS, Traffic, Trouble
from dashboard.models import Alert
from dashboard.templatetags.figures import percent
from pricing.charge import charge_of
from stats.calls import newest
from stats.query import Query

TITLE = "Hit rate fell"
THRESHOLD = "points under the last week's"
DEFAULT = Decimal(20)
ADDS_APPS_UP = False

FEWEST_CALLS, FEWEST_BASELINE_CALLS = 4, 200
# Calls that start together miss together, which says nothing about the next ones.
SHORTEST_RUN = timedelta(minutes=2)
# A run must be less likely than this at the app's usual share of calls that are not hits.
BY_CHANCE = 1e-5
LOWEST_USUAL_SHARE = 0.01
SMALLEST_USD_PER_DAY = 1


def is_hit(item: Explained) -> bool:
    return item.verdict is not None and item.verdict.outcome == Outcome.HIT


def surprise(bad: int, calls: int, usual: float) -> float:
    """The Chernoff bound: the chance of so many bad calls is at most e to the minus this."""
    share = bad / calls
    if share <= usual:
        return 0
    return calls * sum(seen * math.log(seen / due) for seen, due in ((share, usual), (1 - share, 1 - usual)) if seen)


def worst_run(traffic: Traffic, usual: float, points: float) -> list[Explained]:
    """Of the runs that end with the latest call, the most surprising one whose hit rate is low enough."""
    latest = traffic.latest
    limit = (traffic.baseline.total.hit_rate or 0) - points / 100
    best = -math.log(BY_CHANCE)
    length = bad = read = prompt = 0
    last_bad_at = next(item.call.started_at for item in latest if not is_hit(item))
    for calls, item in enumerate(latest, 1):
        bad += not is_hit(item)
        read += item.call.read
        prompt += item.call.prompt
        lasts = calls == LATEST_CALLS or (not is_hit(item) and last_bad_at - item.call.started_at >= SHORTEST_RUN)
        found = surprise(bad, calls, usual)
        if calls >= FEWEST_CALLS and lasts and read < limit * prompt and found > best:
            best, length = found, calls
    return latest[:length]


def totals_of(items: list[Explained]) -> Totals:
    return sum((Totals.of_call(item.call, charge_of(item.cost)) for item in items), Totals())


def is_plainly_healthy(traffic: Traffic) -> bool:
    """The last hour's sums are far quicker to read than its calls."""
    by_outcome = Query(traffic.since(traffic.now - HOUR), ("outcome",), measures=("calls",)).run(use_rollup=False)
    calls = sum(totals.calls for totals in by_outcome.values())
    hits = by_outcome.get((Outcome.HIT,), Totals()).calls
    is_sparse = 0 < calls < FEWEST_LATEST_CALLS
    return calls - hits < FEWEST_CALLS and not is_sparse


def check(traffic: Traffic, threshold: Decimal) -> Trouble | None:
    if is_plainly_healthy(traffic) or sum(not is_hit(item) for item in traffic.latest) < FEWEST_CALLS:
        return None
    baseline = traffic.baseline.total
    if baseline.calls < FEWEST_BASELINE_CALLS:
        return None
    usual = max(1 - traffic.baseline.of(Outcome.HIT).calls / baseline.calls, LOWEST_USUAL_SHARE)
    if not (run := worst_run(traffic, usual, float(threshold))):
        return None
    now = totals_of(run)
    # What these calls would have saved at the usual share, at the usual number of calls a day.
    shortfall = now.uncached_cost_usd * Decimal(baseline.savings_share or 0) - now.savings_usd
    usd_per_day = shortfall / now.calls * traffic.calls_per_day
    if usd_per_day < SMALLEST_USD_PER_DAY:
        return None
    bad = [(item.verdict.outcome, item.call) for item in reversed(run) if item.verdict and not is_hit(item)]
    [(cause, _)] = Counter(outcome for outcome, _ in bad).most_common(1)
    first = next(call for outcome, call in bad if outcome == cause)
    what = f"The hit rate fell to {percent(now.hit_rate)}, from a usual {percent(baseline.hit_rate)}."
    symptoms = (Symptom(cause),)
    return Trouble(what, first.started_at, usd_per_day, cause, "", baseline.hit_rate, symptoms, is_sudden=True)


def is_back(totals: Totals, threshold: Decimal, alert: Alert) -> bool:
    usual: float = alert.baselines.get("hit_rate") or 0
    return totals.calls >= FEWEST_CALLS and (totals.hit_rate or 0) >= usual - float(threshold) / 200


def is_still_low(traffic: Traffic, threshold: Decimal, alert: Alert, healthy_since: datetime) -> bool:
    """Though its cause has gone. If another cause has taken over, that is a new fault with an alert of its own."""
    calls, _ = newest(traffic.since(healthy_since), LATEST_CALLS)
    healthy = traffic.analysed(calls)
    # The later half, since a new prompt's first calls have to write it.
    settled = healthy[: max(FEWEST_CALLS, len(healthy) // 2)]
    if is_back(totals_of(settled), threshold, alert):
        return False
    trouble = check(traffic, threshold)
    return trouble is None or trouble.cause == alert.cause


def is_over(traffic: Traffic, threshold: Decimal, alert: Alert) -> bool:
    return traffic.now - alert.fired_at > DAY and is_back(traffic.last_day.total, threshold, alert)
