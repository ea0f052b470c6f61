"""An app that reports live has been quiet for much longer than it ever is."""

from datetime import timedelta
from decimal import Decimal
from itertools import pairwise

from dashboard.alerts.traffic import DAY, HOUR, Traffic, Trouble
from dashboard.models import Alert
from dashboard.templatetags.figures import duration
from stats import summaries
from stats.query import Query

TITLE = "Data stopped arriving"
THRESHOLD = "hours, and 3× its longest pause"
DEFAULT = Decimal(2)
ADDS_APPS_UP = False

HISTORY, SHORTEST_HISTORY = 14 * DAY, timedelta(days=3)
FEWEST_CALLS = 200
# An app that rests at night rests for longer at the weekend.
PAUSES = 3
NIGHT, WEEKEND = 8 * HOUR, 3 * DAY


def check(traffic: Traffic, threshold: Decimal) -> Trouble | None:
    if traffic.live_at is None:
        return None
    quiet = traffic.now - traffic.live_at
    history = traffic.between(traffic.live_at - HISTORY)
    if quiet < float(threshold) * HOUR or summaries.total(history).calls < FEWEST_CALLS:
        return None
    starts = [start for (start,) in Query(history, ("bucket",), measures=("calls",)).run()]
    if starts[-1] - starts[0] < SHORTEST_HISTORY:
        return None
    longest = max(later - earlier for earlier, later in pairwise(starts))
    if traffic.now - starts[-1] < max(PAUSES * longest, WEEKEND if longest > NIGHT else HOUR):
        return None
    silent, pause = duration(quiet.total_seconds()), duration(longest.total_seconds())
    return Trouble(f"No call has arrived for {silent}. Its longest pause had been about {pause}.", traffic.live_at)


def is_over(traffic: Traffic, threshold: Decimal, alert: Alert) -> bool:
    return traffic.live_at is not None and traffic.live_at > alert.since
