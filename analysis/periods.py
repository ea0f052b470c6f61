"""Hours, days and months in a time zone. Results are in UTC, where comparing and subtracting is safe."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Literal

from ingest.values import EPOCH

Interval = Literal["hour", "day", "month"]
# The finest sums. Every time zone's days are made of whole ones.
QUARTER = timedelta(minutes=15)


def quarter_of(moment: datetime) -> datetime:
    return EPOCH + (moment - EPOCH) // QUARTER * QUARTER


def midnight(day: date, zone: tzinfo) -> datetime:
    return datetime.combine(day, time(), zone).astimezone(UTC)


def floor(moment: datetime, interval: Interval, zone: tzinfo) -> datetime:
    local = moment.astimezone(zone)
    if interval == "hour":
        return local.replace(minute=0, second=0, microsecond=0).astimezone(UTC)
    return midnight(local.date() if interval == "day" else local.date().replace(day=1), zone)


def following(start: datetime, interval: Interval, zone: tzinfo) -> datetime:
    """The start of the next interval. Each step is longer than any interval, and shorter than any two."""
    step = {"hour": timedelta(minutes=90), "day": timedelta(hours=30), "month": timedelta(days=35)}[interval]
    return floor(start + step, interval, zone)


def starts(first: datetime, end: datetime, interval: Interval, zone: tzinfo) -> Iterator[datetime]:
    start = floor(first, interval, zone)
    while start < end:
        yield start
        start = following(start, interval, zone)
