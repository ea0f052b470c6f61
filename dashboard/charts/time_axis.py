"""The axis of a chart over time. Plotly knows no time zones, so it is given the times on the reader's clock."""

from datetime import datetime, timedelta
from itertools import pairwise
from math import ceil
from typing import Any, NamedTuple

from analysis.periods import BUCKET, Interval

FEW = 4
MOST_WEEK_TICKS = 5


class Style(NamedTuple):
    hover_format: str
    tick_format: str
    usual_length: timedelta


STYLES: dict[Interval, Style] = {
    "bucket": Style("%e %b, %H:%M", "%H:%M<br>%e %b", BUCKET),
    "hour": Style("%e %b, %H:%M", "%H:%M<br>%e %b", timedelta(hours=1)),
    "day": Style("%a %e %b %Y", "%e %b", timedelta(days=1)),
    "week": Style("Week of %e %b %Y", "%e %b<br>%Y", timedelta(weeks=1)),
    "month": Style("%B %Y", "%b<br>%Y", timedelta(days=30)),
}


class TimeAxis(NamedTuple):
    # Each interval's place on the axis.
    x: list[str]
    layout: dict[str, Any]


def time_axis(local_starts: list[datetime], interval: Interval) -> TimeAxis:
    style = STYLES[interval]
    on_the_clock = [start.replace(tzinfo=None) for start in local_starts]
    if any(later <= earlier for earlier, later in pairwise(on_the_clock)):
        # The clocks went back, and a date axis would draw two intervals in one place.
        return category_axis(local_starts, f"{style.hover_format} (UTC%z)", style.tick_format.replace("%M", "%M %Z"))
    if len(local_starts) <= FEW:  # a date axis would tick in milliseconds
        return category_axis(local_starts, "%Y-%m-%d %H:%M", style.tick_format)
    return date_axis(on_the_clock, style)


def date_axis(starts: list[datetime], style: Style) -> TimeAxis:
    margin = style.usual_length / 2
    layout: dict[str, Any] = {
        "type": "date",
        "hoverformat": style.hover_format,
        "tickformat": style.tick_format,
        "tickangle": 0,
        "range": [stamp(starts[0] - margin), stamp(starts[-1] + margin)],
    }
    if style is STYLES["week"]:  # Plotly's own weeks start on Sunday
        between_ticks = style.usual_length * ceil(len(starts) / MOST_WEEK_TICKS)
        layout |= {"tick0": stamp(starts[0]), "dtick": between_ticks // timedelta(milliseconds=1)}
    return TimeAxis([stamp(start) for start in starts], layout)


def stamp(moment: datetime) -> str:
    return moment.isoformat(" ", "minutes")


def category_axis(starts: list[datetime], name_format: str, tick_format: str) -> TimeAxis:
    """The hover shows an interval's tick if it has one, and otherwise its name."""
    names = [start.strftime(name_format) for start in starts]
    tick_every = max(ceil(len(starts) / FEW), 1)
    # Empty places on both sides keep one or two bars from filling the chart.
    margin = 0.5 + max(FEW - len(starts), 0) / 2
    layout = {
        "type": "category",
        "categoryarray": names,
        "tickvals": names[::tick_every],
        "ticktext": [start.strftime(tick_format) for start in starts[::tick_every]],
        "tickangle": 0,
        "range": [-margin, len(starts) - 1 + margin],
    }
    return TimeAxis(names, layout)
