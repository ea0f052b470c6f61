"""Calls in the last 24 hours went to a model with no known price."""

from decimal import Decimal

from dashboard.alerts.traffic import BASELINE, DAY, Traffic, Trouble
from dashboard.models import Alert
from stats import summaries
from stats.query import Query

TITLE = "A model has no price"
THRESHOLD = "or more calls in 24 hours"
DEFAULT = Decimal(1)
ADDS_APPS_UP = False

MOST_NAMED = 5


def check(traffic: Traffic, threshold: Decimal) -> Trouble | None:
    calls = traffic.last_day.total.unpriced_calls
    if calls < (threshold or 1):
        return None
    day = traffic.between(traffic.now - DAY)
    groups = Query(day, ("bucket", "release", "model"), measures=("unpriced_calls",)).run()
    unpriced = [values for values, totals in groups.items() if totals.unpriced_calls]
    if not unpriced:  # they were priced after they were counted
        return None
    models = sorted({model for _, _, model in unpriced})[:MOST_NAMED]
    since, release, _ = unpriced[0]
    what = f"Calls to {', '.join(models)} have no known price, and are left out of all costs: {calls:,}."
    if firing := traffic.firing_for("unpriced"):  # its first calls may have left the last 24 hours
        return Trouble(what, firing.since, release=firing.release)
    # A release is to blame only if it began with them.
    is_new = release and not summaries.total(traffic.between(since - BASELINE, since).where("release", release)).calls
    return Trouble(what, since, release=release if is_new else "")


def is_over(traffic: Traffic, threshold: Decimal, alert: Alert) -> bool:
    return not summaries.total(traffic.between(traffic.now - BASELINE)).unpriced_calls
