"""How many calls an app makes in a day."""

from datetime import datetime, timedelta
from decimal import Decimal

from analysis.periods import BUCKET
from stats import summaries
from stats.query import Query
from stats.selection import Selection

DAY = timedelta(days=1)
# The mean goes back a week, or further if that has too few calls.
USUAL_DAYS, MOST_DAYS, ENOUGH_CALLS = 7, 28, 200
# An app is new if it made under this share of its calls before the last 24 hours.
TRIALS = Decimal("0.1")


def calls_per_day(selection: Selection, now: datetime) -> Decimal:
    """Over whole days, so that nights count as much as they should. An app under a day old has its pace so far."""

    def since(start: datetime) -> Selection:
        return selection.between(start, now + datetime.resolution)

    def calls_since(start: datetime) -> Decimal:
        return Decimal(sum(totals.calls for totals in Query(since(start), measures=("calls",)).run().values()))

    by_day = Query(since(now - (MOST_DAYS + 1) * DAY), ("day",), measures=("calls",)).run()
    days = {day: totals.calls for (day,), totals in by_day.items()}
    if not days:
        return Decimal(0)
    # Trials before a launch, or the time before it grew, say nothing of today's volume.
    lately = max(list(days.values())[-2:])
    launch_day = next(day for day, calls in days.items() if calls * 2 >= lately)
    launch = summaries.first_fact_at(since(launch_day)) or launch_day
    whole_days = (now - launch) // DAY
    if not whole_days:
        calls = calls_since(now - DAY)
        if calls < sum(days.values()) * (1 - TRIALS):
            return calls
        age = now - (summaries.first_fact_at(since(now - DAY)) or launch)
        return calls / Decimal(max(age, BUCKET) / DAY)
    count = min(whole_days, USUAL_DAYS)
    if calls_since(now - count * DAY) < ENOUGH_CALLS:
        count = min(whole_days, MOST_DAYS)
    return calls_since(now - count * DAY) / count
