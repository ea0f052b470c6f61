"""Says a range of time in words."""

from datetime import datetime
from zoneinfo import ZoneInfo

from analysis import periods


def is_whole_days(start: datetime | None, end: datetime | None, zone: ZoneInfo) -> bool:
    edges = [edge for edge in (start, end) if edge]
    return start != end and all(periods.floor(edge, "day", zone) == edge for edge in edges)


def in_words(start: datetime | None, end: datetime | None, zone: ZoneInfo) -> str:
    if start and end and is_whole_days(start, end, zone):
        return days_in_words(start.astimezone(zone), (end - end.resolution).astimezone(zone))
    return times_in_words(start, end, zone)


def days_in_words(first: datetime, last: datetime) -> str:
    if first.date() == last.date():
        return f"on {day(first)}"
    return f"from {day(first)} to {day(last)}"


def times_in_words(start: datetime | None, end: datetime | None, zone: ZoneInfo) -> str:
    """At least one end must be given."""
    edges = [edge.astimezone(zone) for edge in (start, end) if edge]
    clock = "%H:%M:%S" if any(edge.second for edge in edges) else "%H:%M"
    first, last = edges[0], edges[-1]
    if first.utcoffset() != last.utcoffset():
        clock += " %Z"  # when the clocks go back, an hour ends at the time at which it began
    if end is None:
        return f"since {day(first)}, {first:{clock}}"
    if start is None:
        return f"before {day(last)}, {last:{clock}}"
    if first.date() == last.date():
        return f"on {day(first)} from {first:{clock}} to {last:{clock}}"
    return f"from {day(first)}, {first:{clock}} to {day(last)}, {last:{clock}}"


def day(moment: datetime) -> str:
    return f"{moment.day} {moment:%b %Y}"
