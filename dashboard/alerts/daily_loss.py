"""Misses lost more than an amount in the last 24 hours."""

from decimal import Decimal

from dashboard.alerts.traffic import DAY, Traffic, Trouble
from dashboard.models import Alert
from dashboard.templatetags.figures import usd

TITLE = "Misses are expensive"
THRESHOLD = "dollars lost in 24 hours"
DEFAULT = Decimal(25)
ADDS_APPS_UP = False

# Well under, so that a loss near the limit does not fire again and again.
OVER_BELOW = Decimal("0.7")


def check(traffic: Traffic, threshold: Decimal) -> Trouble | None:
    if (lost := traffic.unsettled.total.lost_usd) <= threshold:
        return None
    what = f"Misses lost {usd(lost)} {traffic.unsettled_in_words}, over the limit of {usd(threshold)}."
    return Trouble(what, traffic.now - DAY, lost, symptoms=traffic.causes_of_loss)


def is_over(traffic: Traffic, threshold: Decimal, alert: Alert) -> bool:
    return traffic.last_day.total.lost_usd <= threshold * OVER_BELOW
