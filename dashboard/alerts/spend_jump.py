"""The last 24 hours cost far more than any day of the two weeks before them."""

from calendar import SATURDAY
from datetime import datetime
from decimal import Decimal
from statistics import pstdev

from analysis import periods
from analysis.totals import COST_PARTS, Totals
from dashboard.alerts.symptoms import DEAR_CALL, Symptom
from dashboard.alerts.traffic import DAY, Traffic, Trouble
from dashboard.changes import wording
from dashboard.models import Alert
from dashboard.templatetags.figures import usd
from stats.changes import Change
from stats.movers import Mover, movers_of
from stats.query import Query

TITLE = "Spend jumped"
THRESHOLD = "percent over its dearest day in two weeks"
DEFAULT = Decimal(50)
ADDS_APPS_UP = False

HISTORY = 14 * DAY
# An app must have shown what its weekdays cost.
SHORTEST_HISTORY = 6 * DAY
FEWEST_DAYS, FEWEST_CALLS = 5, 100
SMALLEST_JUMP_USD = 5
# How far chance may take a day over the dearest: in standard deviations of weekdays, and at most as a multiple.
DEVIATIONS, MOST_BY_CHANCE = 10, Decimal("2.5")
# By then the higher spend is the usual one.
LONGEST = 7 * DAY
# With this much of a jump, caching is its fault, so that it joins the alert about the misses.
CACHINGS_PART = Decimal("0.25")


def check(traffic: Traffic, threshold: Decimal) -> Trouble | None:
    spent = traffic.unsettled.total.cost_usd
    if spent < SMALLEST_JUMP_USD:
        return None
    zone, since = traffic.selection.zone, traffic.now - DAY
    # While it fires, the days of the jump are not the ones to compare with.
    firing = traffic.firing_for("spend_jump")
    end = periods.floor(firing.fired_at - DAY if firing else since, "day", zone)
    history = traffic.between(periods.floor(end - HISTORY, "day", zone), end)
    days = {day: totals for (day,), totals in Query(history, ("day",), measures=("calls", *COST_PARTS)).run().items()}
    calls = sum(totals.calls for totals in days.values())
    if len(days) < FEWEST_DAYS or calls < FEWEST_CALLS or since - min(days) < SHORTEST_HISTORY:
        return None
    dearest = max(days, key=lambda day: (days[day].cost_usd, day))
    usual = days[dearest].cost_usd
    if not usual or spent - usual < SMALLEST_JUMP_USD or spent <= usual * (1 + threshold / 100):
        return None
    # 24 hours can hold two runs of a daily job, which no day of the calendar does.
    recent = Query(traffic.between(end), ("day",), measures=COST_PARTS).run().values()
    if all(totals.cost_usd <= usual * (1 + threshold / 200) for totals in recent):
        return None
    if could_be_chance(traffic, days, threshold):
        return None

    dearest_day = traffic.between(dearest, periods.following(dearest, "day", zone))
    return explained(traffic, Change.between(dearest_day, traffic.since(traffic.fixed_at or periods.bucket_of(since))))


def explained(traffic: Traffic, change: Change) -> Trouble | None:
    spent, usual = change.current.cost_usd, change.previous.cost_usd
    movers = movers_of(change)
    rises = [mover for mover in movers if mover.usd > 0]
    if not rises:  # the calls were priced again after they were counted
        return None
    of_caching = [mover for mover in rises if mover.effect == "caching" and mover.usd > (spent - usual) * CACHINGS_PART]
    main = (of_caching or rises)[0]
    period = "The calls since the last alert was resolved" if traffic.fixed_at else "The last 24 hours"
    what = f"{period} cost {usd(spent)}, and the dearest day in two weeks {usd(usual)}. "
    what += wording.sentence(change, movers)
    since = main.since or traffic.now - DAY
    return Trouble(what, since, spent - usual, main.cause or "", main.release or "", float(usual), symptoms_of(main))


def symptoms_of(mover: Mover) -> tuple[Symptom, ...]:
    """Where there are only more calls, no single one is faulty."""
    if mover.cause:
        return (Symptom(mover.cause),)
    before, after = mover.before.total.cost_per_call_usd, mover.after.total.cost_per_call_usd
    if mover.effect == "volume" or before is None or after is None:
        return ()
    return (Symptom(DEAR_CALL, (before + after) / 2),)


def could_be_chance(traffic: Traffic, days: dict[datetime, Totals], threshold: Decimal) -> bool:
    """An app of a few long tasks a day sometimes has twice as many, at the usual cost a call."""
    latest, history = traffic.unsettled.total, sum(days.values(), Totals())
    if latest.cost_usd / latest.calls > history.cost_usd / history.calls * (1 + threshold / 100):
        return False
    zone = traffic.selection.zone
    weekdays = [totals.cost_usd for day, totals in days.items() if day.astimezone(zone).weekday() < SATURDAY]
    dearest = max(totals.cost_usd for totals in days.values())
    spread = pstdev(weekdays or [dearest])
    return latest.cost_usd <= min(dearest + DEVIATIONS * spread, dearest * MOST_BY_CHANCE)


def is_over(traffic: Traffic, threshold: Decimal, alert: Alert) -> bool:
    """Well under the threshold, so that spend near it does not fire again and again."""
    if traffic.now - alert.fired_at > LONGEST:
        return True
    return traffic.last_day.total.cost_usd <= Decimal(alert.baselines.get("spend_jump") or 0) * (1 + threshold / 200)
