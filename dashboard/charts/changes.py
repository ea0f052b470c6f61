"""The waterfall from one period's cost to the next's."""

from dashboard.changes.bars import Bar, with_sign
from dashboard.charts.figure import DOLLARS, Figure, colour, figure
from dashboard.templatetags.figures import places, usd


def waterfall(before: Bar, steps: list[Bar], after: Bar) -> Figure:
    bars = [before, *steps, after]
    decimals = places(bar.usd for bar in bars)
    amounts = [usd(before.usd, decimals), *(with_sign(step.usd, decimals) for step in steps), usd(after.usd, decimals)]
    rows = list(range(len(bars)))
    trace = {
        "type": "waterfall",
        "orientation": "h",
        "y": rows,
        "x": [float(bar.usd) for bar in bars],
        "measure": ["absolute", *["relative"] * len(steps), "absolute"],
        "customdata": [bar.url for bar in bars],
        "hovertext": [f"{bar.name}: {amount}" for bar, amount in zip(bars, amounts, strict=True)],
        "hoverinfo": "text",
        "connector": {"line": {"color": colour("muted"), "width": 1}},
        "decreasing": {"marker": {"color": colour("good")}},
        "increasing": {"marker": {"color": colour("bad")}},
        "totals": {"marker": {"color": colour("fresh")}},
    }
    # Amounts go with the names, since beside the bars they would be cut off on a phone.
    names = [f"{bar.name}  <b>{amount}</b>" for bar, amount in zip(bars, amounts, strict=True)]
    yaxis = {
        "tickvals": rows,
        "ticktext": names,
        "range": [len(bars) - 0.5, -0.5],
        "showgrid": False,
        "zeroline": False,
    }
    return figure(
        [trace], xaxis={**DOLLARS, "showgrid": True, "tickangle": 0}, yaxis=yaxis, showlegend=False, hovermode="y"
    )
