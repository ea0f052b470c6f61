import calendar
from decimal import Decimal
from itertools import pairwise
from typing import Any

from analysis.outcomes.kinds import LOST
from analysis.totals import Summary
from dashboard.charts.figure import (
    DOLLAR_FORMAT,
    DOLLAR_HOVER,
    DOLLARS,
    Figure,
    Timeline,
    bars,
    colour,
    figure,
    label,
    upright,
)
from dashboard.glossary import GLOSSARY
from dashboard.scope import Scope
from dashboard.templatetags.figures import duration
from pipeline.facts import GAP_EDGES

TTL_LINES = {300: "5 min", 3600: "1 h"}
MOST_APPS = 10
SIDEWAYS = {"orientation": "h", "width": 0.6, "hovertemplate": DOLLAR_HOVER}


def cause_bars(cause: str, x: list[Any], y: list[Any], **more: Any) -> dict[str, Any]:
    return bars(GLOSSARY[cause].label, cause, x, y, **more)


def over_time(timeline: Timeline) -> Figure:
    traces = []
    for cause in LOST:
        y = timeline.y(lambda summary: summary.of(cause).lost_usd)  # noqa: B023
        if any(y):
            links = timeline.links(outcome=cause)
            traces.append(cause_bars(cause, timeline.x, y, hovertemplate=DOLLAR_HOVER, customdata=links))
    return timeline.figure(traces, DOLLARS, showlegend=True)


def by_app(scope: Scope, apps: dict[str, Summary]) -> Figure:
    losing = sorted((app for app in apps if apps[app].total.lost_usd), key=lambda app: apps[app].total.lost_usd)
    shown = losing[-MOST_APPS:]
    rows = list(range(len(shown)))
    traces = []
    for cause in LOST:
        x = [float(apps[app].of(cause).lost_usd) for app in shown]
        if any(x):
            links = [scope.url("calls", app=app, outcome=cause) for app in shown]
            traces.append(cause_bars(cause, x, rows, customdata=links, **SIDEWAYS))
    names = [label(app if len(app) <= 24 else app[:23] + "…") for app in shown]
    yaxis = {
        "tickvals": rows,
        "ticktext": names,
        "showgrid": False,
        "zeroline": False,
        "range": [min(len(rows) - 3, 0) - 0.5, len(rows) - 0.5],
    }
    return figure(traces, xaxis={**DOLLARS, "showgrid": True}, yaxis=yaxis, hovermode="closest", showlegend=False)


def gaps(lost: dict[tuple[str, int], Decimal]) -> Figure:
    edges = [duration(edge) for edge in GAP_EDGES]
    names = [f"up to {edges[0]}", *(f"{a} to {b}" for a, b in pairwise(edges)), f"over {edges[-1]}"]
    ranges = list(range(len(names)))
    traces = []
    for cause in LOST:
        if any(outcome == cause for outcome, _ in lost):
            y = [float(lost.get((cause, index), 0)) for index in ranges]
            traces.append(cause_bars(cause, ranges, y, hovertext=names, hovertemplate="%{hovertext}: " + DOLLAR_HOVER))
    places = {GAP_EDGES.index(seconds) + 0.5: name for seconds, name in TTL_LINES.items()}
    note = {"y": 1, "yref": "paper", "showarrow": False, "yanchor": "bottom"}
    return figure(
        traces,
        xaxis={"tickvals": [index + 0.5 for index in ranges[:-1]], "ticktext": edges, "tickangle": -45},
        yaxis=DOLLARS,
        shapes=[upright(x, "ink", "dash") for x in places],
        annotations=[{**note, "x": x, "text": f"{name} TTL"} for x, name in places.items()],
        margin={"t": 22},
        hovermode="closest",
        showlegend=False,
    )


def heatmap(lost: dict[tuple[int, int], Decimal]) -> Figure:
    # A colour bar cannot choose its format by the step between its ticks, as an axis does.
    steps_are_cents = Decimal("0.1") <= max(lost.values(), default=0) < 10
    trace = {
        "type": "heatmap",
        "x": [f"{hour:02}:00" for hour in range(24)],
        "y": list(calendar.day_abbr),
        "z": [[float(lost.get((day, hour), 0)) for hour in range(24)] for day in range(7)],
        "zmin": 0,
        "colorscale": [[0, colour("wash")], [1, colour("bad")]],
        "colorbar": {"tickformat": "$.2f" if steps_are_cents else DOLLAR_FORMAT, "thickness": 8, "outlinewidth": 0},
        "xgap": 2,
        "ygap": 2,
        "hovertemplate": "%{y} %{x}: " + DOLLAR_HOVER + "<extra></extra>",
    }
    xaxis = {"type": "category", "dtick": 6, "tickangle": 0, "ticks": ""}
    yaxis = {"autorange": "reversed", "showgrid": False, "ticks": ""}
    return figure([trace], xaxis=xaxis, yaxis=yaxis, hovermode="closest")
