"""Caching cost more than it saved in the last 24 hours."""

from decimal import Decimal

from dashboard.alerts.symptoms import UNREPAID_WRITE, Symptom
from dashboard.alerts.traffic import DAY, Traffic, Trouble
from dashboard.models import Alert
from dashboard.templatetags.figures import usd

TITLE = "Caching costs more than it saves"
THRESHOLD = "or more, in dollars over 24 hours"
DEFAULT = Decimal(1)
ADDS_APPS_UP = False

FEWEST_CALLS = 20


def check(traffic: Traffic, threshold: Decimal) -> Trouble | None:
    total = traffic.unsettled.total
    if total.calls < FEWEST_CALLS or (extra := -total.savings_usd) <= threshold:
        return None
    what = f"Caching cost {usd(extra)} more {traffic.unsettled_in_words} than no caching would have."
    # Writes that nothing reads cost extra without being misses.
    symptoms = traffic.causes_of_loss if total.lost_usd * 2 > extra else (Symptom(UNREPAID_WRITE),)
    return Trouble(what, traffic.now - DAY, extra, symptoms=symptoms)


def is_over(traffic: Traffic, threshold: Decimal, alert: Alert) -> bool:
    return traffic.last_day.total.savings_usd >= 0
