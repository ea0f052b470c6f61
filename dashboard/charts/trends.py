from itertools import accumulate
from typing import Any

from dashboard.charts.figure import DOLLAR_HOVER, DOLLARS, Figure, Timeline, bars, colour, figure, line
from dashboard.charts.time_axis import FEW
from dashboard.reports.drawings import DAYS_BETWEEN_LABELS
from dashboard.templatetags.figures import plus_savings, usd

COST_PARTS = {"read": "Read", "write": "Write", "fresh": "Fresh", "output": "Output", "fee": "Fees"}


def uncached_traces(x: list[Any], paid: list[Any], uncached: list[Any], **more: Any) -> list[dict[str, Any]]:
    """The line can be many times the cost and would flatten it, so it waits for a click. The hover always says it."""
    style = {"color": colour("ink"), "width": 1.5, "dash": "dot"}
    dotted = {"mode": "lines+markers", "marker": {"size": 4, "color": colour("ink")}, "line": style}
    on_request = line("Without caching", "ink", x, uncached, visible="legendonly", hoverinfo="skip", **dotted)
    pairs = zip(paid, uncached, strict=True)
    unseen = {
        "x": x,
        "y": paid,
        "mode": "markers",
        "marker": {"opacity": 0, "size": 1},
        "showlegend": False,
        "hovertext": [f"<b>Cost: {usd(cost)}</b><br>Without caching: {usd(without)}" for cost, without in pairs],
        "hovertemplate": "%{hovertext}<extra></extra>",
        "name": "Cost",
    }
    return [on_request, unseen | more]


def cost(timeline: Timeline) -> Figure:
    links = timeline.links()
    traces = []
    for part, name in COST_PARTS.items():
        y = timeline.y(lambda summary: getattr(summary.total, f"{part}_usd"))  # noqa: B023
        if part != "fee" or any(y):
            traces.append(bars(name, part, timeline.x, y, hovertemplate=DOLLAR_HOVER, customdata=links))
    paid = timeline.y(lambda summary: summary.total.cost_usd)
    uncached = timeline.y(lambda summary: plus_savings(summary.total.cost_usd, summary.total.savings_usd))
    traces += uncached_traces(timeline.x, paid, uncached, customdata=links)
    return timeline.figure(traces, DOLLARS)


def hit_rate(timeline: Timeline) -> Figure:
    y = timeline.y(lambda summary: summary.total.hit_rate)
    trace = line("Hit rate", "read", timeline.x, y, hovertemplate="%{y:.1%}", customdata=timeline.links())
    trace |= {"mode": "lines+markers", "marker": {"size": 5}}
    return timeline.figure([trace], {"tickformat": ".0%", "range": [-0.03, 1.05]}, showlegend=False)


def savings(timeline: Timeline) -> Figure:
    y = list(accumulate(saved or 0 for saved in timeline.y(lambda summary: summary.total.savings_usd)))
    trace = line("Saved so far", "good", timeline.x, y, hovertemplate=DOLLAR_HOVER, customdata=timeline.links())
    trace |= {"fill": "tozeroy", "fillcolor": colour("good-wash")}
    if len(timeline.x) <= FEW:
        trace["mode"] = "lines+markers"
    return timeline.figure([trace], DOLLARS, showlegend=False)


def month_by_day(days: list[dict[str, Any]]) -> Figure:
    x = [day["day"] for day in days]
    paid = [day["cost"] for day in days]
    uncached = [day["uncached"] for day in days]
    traces = [bars("Cost", "read", x, paid, hoverinfo="skip"), *uncached_traces(x, paid, uncached)]
    xaxis = {"title": {"text": "Day"}, "tick0": 1, "dtick": DAYS_BETWEEN_LABELS, "range": [0.4, len(x) + 0.6]}
    return figure(traces, xaxis=xaxis, yaxis=DOLLARS)
