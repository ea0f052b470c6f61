"""A conversation's context over time. Breaks are cut short on the axis, since one weekend would flatten the rest."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

from django.utils import dateformat, timezone

from dashboard.charts.figure import Figure, bars, colour, figure, label, line
from dashboard.charts.threads import IDLE_SECONDS
from dashboard.glossary import GLOSSARY
from dashboard.templatetags.figures import duration, usd
from stats.context import Point, compactions_in

# Of the time at work: the width of one break, and of all breaks together.
ONE_BREAK, ALL_BREAKS = 0.02, 0.25
# So that calls of one instant can still be told apart.
SHORTEST_STEP = 0.5
# As many as fit across a phone.
TICKS, LABELS_ACROSS = 4, 12
# Past this, the lines leave out calls that would fall on one pixel.
MOST_POINTS = 1200
MOST_DOTS = 30
HOUR, DAY = 3600, 86_400


class Break(NamedTuple):
    # On the axis.
    start: float
    end: float
    seconds: float


class Axis:
    """Seconds at work, with a narrow gap for each break."""

    def __init__(self, points: list[Point]) -> None:
        gaps = [(later.at - earlier.at).total_seconds() for earlier, later in pairwise(points)]
        steps = [max(gap, SHORTEST_STEP) for gap in gaps if gap <= IDLE_SECONDS]
        count = len(gaps) - len(steps)
        width = (sum(steps) or 1) * min(ONE_BREAK, ALL_BREAKS / max(count, 1))
        self.points, self.places = points, [0.0]
        self.breaks: list[Break] = []
        for gap in gaps:
            before = self.places[-1]
            if gap > IDLE_SECONDS:
                self.places.append(before + width)
                self.breaks.append(Break(before, before + width, gap))
            else:
                self.places.append(before + max(gap, SHORTEST_STEP))
        self.length = self.places[-1]
        self.place_of = dict(zip(points, self.places, strict=True))

    def layout(self) -> dict[str, Any]:
        """Each tick is at a call, and has that call's time."""
        ticks: dict[str, float] = {}
        for number in range(TICKS):
            index = bisect_left(self.places, self.length * (number + 0.3) / TICKS)
            ticks.setdefault(when(self.points[index], "H:i<\\b\\r>j M"), self.places[index])
        margin = self.length * 0.02
        ends = [-margin, self.length + margin]
        return {"tickvals": list(ticks.values()), "ticktext": list(ticks), "tickangle": 0, "range": ends}


def when(point: Point, pattern: str = "j M, H:i:s") -> str:
    return dateformat.format(timezone.localtime(point.at), pattern)


def context_over_time(axis: Axis, url_of: Callable[[Point], str]) -> Figure:
    points = axis.points
    top = max(point.context for point in points) * 1.35 or 1

    def placed(shown: list[Point] | list[Point | None]) -> dict[str, Any]:
        """None lifts the pen."""
        return {
            "x": [point and round(axis.place_of[point], 3) for point in shown],
            "y": [point and point.context for point in shown],
            "hovertext": [point and described(point) for point in shown],
            "customdata": [point and url_of(point) for point in shown],
            "hovertemplate": "%{hovertext}<extra></extra>",
        }

    def marks(name: str, shade: str, symbol: str, size: int, marked: list[Point]) -> dict[str, Any]:
        marker = {"color": colour(shade), "symbol": symbol, "size": size, "line": {"color": colour("card"), "width": 1}}
        return {"name": name, "mode": "markers", "marker": marker, **placed(marked)}

    threads = threads_of(thinned(axis))
    traces = []
    if main := threads.pop(None, None):
        mode = "lines+markers" if len(main) <= MOST_DOTS else "lines"
        traces.append(line("Main thread", "read", **placed(main), mode=mode))
    if threads:
        trace = line("Subagents", "muted", **placed(one_after_another(threads)))
        thin = {"line": {"color": colour("muted"), "width": 1}, "marker": {"color": colour("muted"), "size": 3}}
        traces.append(trace | thin | {"mode": "lines+markers"})
    if axis.breaks:
        traces.append(bands(axis.breaks, top))
    for outcome, term in GLOSSARY.items():
        if misses := [point for point in points if point.missed and point.outcome == outcome]:
            traces.append(marks(term.label, outcome, "triangle-down", 10, misses))
    if compactions := compactions_in(points):
        traces.append(marks("Compaction", "compacted", "diamond", 12, compactions))
    yaxis = {"title": {"text": "Context, in tokens"}, "tickformat": "~s", "range": [0, top]}
    layout = {"hovermode": "closest", "showlegend": True, "annotations": break_labels(axis)}
    return figure(traces, xaxis=axis.layout(), yaxis=yaxis, **layout)


def described(point: Point) -> str:
    lines = [when(point), f"{point.context:,} tokens"]
    if point.agent:
        lines.insert(1, label(point.agent))
    if point.outcome:
        lines.append(f"{GLOSSARY[point.outcome].label}: cost {usd(point.cost_usd)}")
    if point.lost_usd:
        lines.append(f"{usd(point.lost_usd)} lost")
    return "<br>".join(lines)


def thinned(axis: Axis) -> list[Point]:
    """Keeps the smallest and the largest context of each thread in each slice of the axis."""
    if len(axis.points) <= MOST_POINTS:
        return axis.points
    slices: dict[tuple[str | None, int], list[Point]] = defaultdict(list)
    for point in axis.points:
        slices[point.agent, int(axis.place_of[point] / axis.length * MOST_POINTS / 2)].append(point)
    kept: set[Point] = set()
    for together in slices.values():
        together.sort(key=lambda point: point.context)
        kept.update((together[0], together[-1]))
    return [point for point in axis.points if point in kept]


def threads_of(points: list[Point]) -> dict[str | None, list[Point]]:
    threads: dict[str | None, list[Point]] = {}
    for point in points:
        threads.setdefault(point.agent, []).append(point)
    return threads


def one_after_another(threads: dict[str | None, list[Point]]) -> list[Point | None]:
    """For one trace, with a gap wherever a line would join what may be two subagents of one name."""
    joined: list[Point | None] = []
    for thread in threads.values():
        joined += [None, thread[0]]
        for earlier, later in pairwise(thread):
            if later.context < earlier.context or (later.at - earlier.at).total_seconds() > IDLE_SECONDS:
                joined.append(None)
            joined.append(later)
    return joined


def bands(breaks: list[Break], top: float) -> dict[str, Any]:
    middles = [(pause.start + pause.end) / 2 for pause in breaks]
    trace = bars("Break", "fresh", middles, [top] * len(breaks), opacity=0.3)
    trace["width"] = [(pause.end - pause.start) * 0.6 for pause in breaks]
    trace["hovertext"] = [f"A break of {duration(pause.seconds)}" for pause in breaks]
    return trace | {"hovertemplate": "%{hovertext}<extra></extra>"}


def break_labels(axis: Axis) -> list[dict[str, Any]]:
    """For the longest that have room."""
    labelled: list[Break] = []
    for pause in sorted(axis.breaks, key=lambda pause: -pause.seconds):
        if all(abs(pause.start - other.start) >= axis.length / LABELS_ACROSS for other in labelled):
            labelled.append(pause)
    note = {"y": 1, "yref": "paper", "yanchor": "top", "showarrow": False, "textangle": -90, "bgcolor": colour("card")}
    return [note | {"x": (pause.start + pause.end) / 2, "text": roughly(pause.seconds)} for pause in labelled]


def roughly(seconds: float) -> str:
    """Short enough to stay above the lines."""
    if seconds < HOUR:
        return f"{seconds / 60:.0f} min"
    if seconds < 2 * DAY:
        return f"{seconds / HOUR:.2g} h"
    return f"{seconds / DAY:.0f} d"
