"""The chart that suits a grouping: time runs from left to right, and any other group is a row of bars.

A second group splits the bars, or gives each of its values a line if the figure is one that does not add up.
"""

from itertools import islice
from typing import Any, NamedTuple

from analysis import periods
from analysis.periods import Interval
from analysis.totals import Summary
from dashboard.charts.figure import DOLLAR_HOVER, DOLLARS, Timeline, bars, colour, figure, label, line
from dashboard.charts.figure import Figure as Drawing
from dashboard.explore import groups
from dashboard.explore.figures import Figure
from dashboard.explore.table import word_for
from dashboard.explore.view import View, title_of
from stats import summaries
from stats.query import Query
from stats.ranking import Ranking, leaders, narrowed_to
from stats.selection import Selection

MOST_INTERVALS = 750
MOST_BARS = 12
# The theme has colours for this many. Side by side, fewer fit.
MOST_STACKED, MOST_SIDE_BY_SIDE = 8, 4
LONGEST_NAME = 24
AXES: dict[str, dict[str, Any]] = {
    "usd": DOLLARS,
    "share": {"tickformat": ".0%", "rangemode": "tozero"},
    "count": {"rangemode": "tozero"},
}


class Chart(NamedTuple):
    title: str
    drawing: Drawing
    size: str


class Series(NamedTuple):
    name: str
    shade: str
    # The group that it stands for, which is empty for all calls. None for the rest, which no filter selects.
    values: dict[str, Any] | None
    # By the value on the chart's axis.
    points: dict[Any, Summary]


def chart_of(view: View, ranking: Ranking) -> Chart:
    times = [name for name in view.question.groups if name in groups.INTERVALS]
    others = [name for name in view.question.groups if name not in groups.INTERVALS]
    if times or not others:
        return over_time(view, interval_for(view, times), next(iter(others), None))
    if len(others) == 1:
        first_rows = {value: summary for (value,), summary in islice(ranking.groups.items(), MOST_BARS)}
        whole = Series(view.figure.label, "series-1", {}, first_rows)
        return sideways(view, others[:1], list(first_rows), [whole], len(ranking.groups) + ranking.groups_in_rest)
    axis, split, *_ = others
    rows, count = largest(view, view.question.selection, axis, MOST_BARS)
    series = series_of(view, narrowed_to(view.question.selection, axis, set(rows)), axis, split)
    return sideways(view, [axis, split], rows, series, count)


def interval_for(view: View, times: list[str]) -> Interval:
    """The finest that was asked for, unless it would give more bars than there are pixels."""
    for name in groups.INTERVALS:
        starts = periods.starts(*view.scope.span, groups.as_interval(name), view.scope.selection.zone)
        if name in times and len(list(islice(starts, MOST_INTERVALS + 1))) <= MOST_INTERVALS:
            return groups.as_interval(name)
    return "hour" if view.scope.interval == "bucket" else view.scope.interval


def largest(view: View, selection: Selection, name: str, count: int) -> tuple[list[Any], int]:
    """The values that matter most to the figure, and how many values there are."""
    by = view.figure.source if view.figure.adds_up else "calls"
    first, all_values = leaders(Query(selection, (name,), (f"-{by}", "-calls")), count)
    values = [value for (value,) in first]
    return sorted(values) if name == "prompt_size" else values, all_values


def series_of(view: View, selection: Selection, axis: str, split: str | None) -> list[Series]:
    if split is None:
        return [Series(view.figure.label, "series-1", {}, summaries.breakdown(selection, axis))]
    is_side_by_side = not view.figure.adds_up and axis not in groups.INTERVALS
    values, count = largest(view, selection, split, MOST_SIDE_BY_SIDE if is_side_by_side else MOST_STACKED)
    series = {}
    for place, value in enumerate(values, 1):
        shade = value if split == "outcome" else f"series-{place}"
        series[value] = Series(groups.shown(split, value, selection), shade, {split: value}, {})
    cells = summaries.of_groups(Query(narrowed_to(selection, split, set(values)), (axis, split)))
    for (point, value), summary in cells.items():
        if value in series:
            series[value].points[point] = summary
    shown = list(series.values())
    if count > len(shown) and view.figure.adds_up:
        shown.append(rest_of(shown, summaries.breakdown(selection, axis)))
    return shown


def rest_of(shown: list[Series], wholes: dict[Any, Summary]) -> Series:
    points = {}
    for point, whole in wholes.items():
        parts = [series.points[point] for series in shown if point in series.points]
        points[point] = whole - sum(parts, Summary())
    return Series("The rest", "series-rest", None, points)


def amount(view: View, summary: Summary | None) -> float | None:
    """None is drawn as a gap."""
    if summary is None or not summary.total.calls or word_for(view.figure, summary, view.is_by_outcome):
        return None
    value = view.figure.of(summary)
    return None if value is None else float(value)


def hover(shown: Figure, axis: str) -> str:
    return {"usd": DOLLAR_HOVER, "share": f"%{{{axis}:.1%}}", "count": f"%{{{axis}:,}}"}[shown.unit]


def links(view: View, series: Series, axis: str, points: list[Any]) -> list[str | None]:
    found: list[str | None] = []
    for point in points:
        if series.values is None or point not in series.points:
            found.append(None)
        else:
            found.append(view.narrowed_url({axis: point} | series.values))
    return found


def over_time(view: View, interval: Interval, split: str | None) -> Chart:
    shown, timeline = view.figure, Timeline(view.scope, {}, interval)
    traces = []
    for series in series_of(view, view.question.selection, interval, split):
        y = [amount(view, series.points.get(start)) for start in timeline.starts]
        more = {"hovertemplate": hover(shown, "y"), "customdata": links(view, series, interval, timeline.starts)}
        if shown.adds_up:
            traces.append(bars(label(series.name), series.shade, timeline.x, y, **more))
        else:
            trace = line(label(series.name), series.shade, timeline.x, y, **more)
            traces.append(trace | {"mode": "lines+markers", "marker": {"size": 5}})
    names = (split, interval) if split else (interval,)
    return Chart(title_of(shown, names), timeline.figure(traces, AXES[shown.unit], showlegend=bool(split)), "tall")


def sideways(view: View, names: list[str], rows: list[Any], series: list[Series], count: int) -> Chart:
    shown, axis = view.figure, names[0]
    texts = [groups.shown(axis, value, view.question.selection) for value in rows]
    places = list(range(len(rows)))
    traces = []
    for each in series:
        x = [amount(view, each.points.get(value)) for value in rows]
        trace = bars(label(each.name), each.shade, x, places, orientation="h")
        trace["hovertext"] = [label(text if len(names) == 1 else f"{text}, {each.name}") for text in texts]
        trace["hovertemplate"] = f"%{{hovertext}}<br>{hover(shown, 'x')}<extra></extra>"
        trace["customdata"] = links(view, each, axis, rows)
        traces.append(trace)
    if names == ["outcome"]:
        traces[0]["marker"] = {"color": [colour(outcome) for outcome in rows]}
    yaxis = {
        "tickvals": places,
        "ticktext": [label(shortened(text)) for text in texts],
        "range": [max(len(rows), 4) - 0.5, -0.5],
        "showgrid": False,
        "zeroline": False,
    }
    drawing = figure(
        traces,
        xaxis={**AXES[shown.unit], "showgrid": True},
        yaxis=yaxis,
        barmode="relative" if shown.adds_up else "group",
        hovermode="closest",
        showlegend=len(names) > 1,
    )
    title = title_of(shown, tuple(names))
    if count > len(rows):
        title += f": {len(rows)} of {count:,}"
    return Chart(title, drawing, "tall" if len(rows) > 6 else "")


def shortened(text: str) -> str:
    """In the middle, since names often differ only at their ends."""
    if len(text) <= LONGEST_NAME:
        return text
    half = LONGEST_NAME // 2
    return f"{text[: half - 1]}…{text[-half:]}"
