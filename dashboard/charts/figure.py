import html
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from itertools import pairwise
from typing import Any

from analysis import periods
from analysis.periods import Interval
from analysis.totals import Summary
from dashboard.charts.time_axis import TimeAxis, time_axis
from dashboard.parameters import CHOICE_FILTERS
from dashboard.scope import Scope
from dashboard.templatetags.figures import MOST_PLACES, usd

Figure = dict[str, Any]
# Ticks have cents, or as many more decimals as the step between them needs.
TICK_STOPS = [{"dtickrange": [0.9 / 10**n, 0.9], "value": f"$,.{n}f"} for n in range(2, MOST_PLACES + 1)]
DOLLAR_FORMAT = "$,~r"
DOLLARS = {"tickformat": DOLLAR_FORMAT, "tickformatstops": TICK_STOPS, "rangemode": "tozero"}
# In a hovertemplate, the point's amount as the rest of the page would show it. `figure` supplies the text.
DOLLAR_HOVER = "%{text}"


def colour(name: str) -> str:
    return f"var(--{name})"


def label(text: str) -> str:
    """Plotly reads tags, entities and %{…} in any text, so users' text must have none."""
    return html.escape(text, quote=False).replace("%{", "&#37;{")


def figure(traces: list[dict[str, Any]], **layout: Any) -> Figure:
    return {"data": [with_amounts(trace) for trace in traces], "layout": {"barmode": "relative", **layout}}


def with_amounts(trace: dict[str, Any]) -> dict[str, Any]:
    """Plotly's own formats have fixed decimals, which would show a small amount as $0.00."""
    if "text" in trace or DOLLAR_HOVER not in trace.get("hovertemplate", ""):
        return trace
    if "z" in trace:
        return trace | {"text": [list(map(usd, row)) for row in trace["z"]]}
    amounts = trace["x" if trace.get("orientation") == "h" else "y"]
    trace = trace | {"text": [usd(amount) for amount in amounts]}
    if trace.get("type") in ("bar", "waterfall"):
        trace["textposition"] = "none"
    return trace


def bars(name: str, shade: str, x: list[Any], y: list[Any], **more: Any) -> dict[str, Any]:
    return {"type": "bar", "name": name, "x": x, "y": y, "marker": {"color": colour(shade)}, **more}


def line(name: str, shade: str, x: list[Any], y: list[Any], **more: Any) -> dict[str, Any]:
    return {"name": name, "x": x, "y": y, "mode": "lines", "line": {"color": colour(shade), "width": 2}, **more}


def upright(x: float, shade: str, dash: str, **more: Any) -> dict[str, Any]:
    """A shape: a thin line from the bottom of the chart to its top."""
    style = {"color": colour(shade), "width": 1, "dash": dash}
    return {"type": "line", "x0": x, "x1": x, "yref": "paper", "y0": 0, "y1": 1, "line": style, **more}


@dataclass
class Timeline:
    """A series on an unbroken time axis. An interval without calls is None, and is drawn as a gap."""

    scope: Scope
    series: dict[datetime, Summary]
    # None for the one that suits the range.
    interval: Interval | None = None

    @cached_property
    def step(self) -> Interval:
        return self.interval or self.scope.interval

    @cached_property
    def starts(self) -> list[datetime]:
        return list(periods.starts(*self.scope.span, self.step, self.scope.selection.zone))

    @cached_property
    def edges(self) -> list[str]:
        """For addresses: each interval's start, then the last one's end. None is outside the range."""
        if not self.starts:
            return []
        selection = self.scope.selection
        edges = [*self.starts, periods.following(self.starts[-1], self.step, selection.zone)]
        if selection.start:
            edges[0] = max(edges[0], selection.start)
        if selection.end:
            edges[-1] = min(edges[-1], selection.end)
        return [edge.astimezone(selection.zone).isoformat() for edge in edges]

    @cached_property
    def axis(self) -> TimeAxis:
        return time_axis([start.astimezone(self.scope.selection.zone) for start in self.starts], self.step)

    @property
    def x(self) -> list[str]:
        return self.axis.x

    def y(self, value: Callable[[Summary], Decimal | float | None]) -> list[float | None]:
        values = (value(self.series[start]) if start in self.series else None for start in self.starts)
        return [None if found is None else float(found) for found in values]

    def links(self, **filters: Any) -> list[str]:
        """To the calls behind each point."""
        # These narrow a selection without being part of every page's address.
        chosen = self.scope.selection.filters
        changes = {name: chosen[name] for name in CHOICE_FILTERS if name in chosen} | filters
        return [self.scope.url("calls", **changes, **{"from": start, "to": end}) for start, end in pairwise(self.edges)]

    def figure(self, traces: list[dict[str, Any]], yaxis: dict[str, Any], **layout: Any) -> Figure:
        """With what the page needs to turn a drag into a range."""
        drawn = figure(traces, xaxis=self.axis.layout, yaxis=yaxis, **layout)
        return drawn | {"intervals": {"x": self.x, "edges": self.edges}}
