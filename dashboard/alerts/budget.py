"""The month's spend is on course to pass a budget. With no app, it is the whole project's."""

from datetime import timedelta
from decimal import Decimal

from dashboard.alerts.traffic import DAY, Traffic, Trouble
from dashboard.models import Alert
from dashboard.reports.document import Month
from dashboard.templatetags.figures import usd
from stats import summaries

TITLE = "Spend is on course to pass the budget"
THRESHOLD = "dollars a month"
DEFAULT = None
ADDS_APPS_UP = True

# A projection from less says more about the weekday than the month.
ENOUGH_TO_PROJECT = timedelta(days=3)
OVER_BELOW = Decimal("0.95")


def course(traffic: Traffic) -> tuple[Month, Decimal, Decimal]:
    month = Month.at(traffic.now, traffic.selection.zone)
    spent = summaries.total(traffic.between(month.start)).cost_usd
    project, now = traffic.selection.project, traffic.now
    can_project = month.elapsed(project, now) >= ENOUGH_TO_PROJECT
    return month, spent, month.projection(project, spent, now) if can_project else spent


def check(traffic: Traffic, threshold: Decimal) -> Trouble | None:
    month, spent, expected = course(traffic)
    if expected <= threshold:
        return None
    outlook = f"on course for at least {usd(expected)} " if expected > spent else ""
    what = f"{usd(spent)} is spent, {outlook}against a budget of {usd(threshold)}."
    per_day = spent / Decimal(month.elapsed(traffic.selection.project, traffic.now) / DAY)
    return Trouble(what, month.start, per_day)


def is_over(traffic: Traffic, threshold: Decimal, alert: Alert) -> bool:
    month, _, expected = course(traffic)
    return month.start > alert.fired_at or expected <= threshold * OVER_BELOW
