from dataclasses import replace
from decimal import Decimal
from itertools import islice
from typing import Any

from django.utils.text import Truncator

from analysis.advice.advisor import Advice
from analysis.advice.calculator import Workload
from analysis.replay.results import KEEP_WARM, LONG, NONE, SHORT, AppReplay
from dashboard.charts.figure import DOLLAR_HOVER, DOLLARS, Figure, bars, colour, figure, label, line, upright
from dashboard.templatetags.figures import compact, places, usd

MESSAGE_STEPS = 40
MOST_APPS = 8
LONGEST_NAME = 30
POLICY_STYLES = {SHORT: ("Default TTL", "write"), LONG: ("Longer TTL", "read"), KEEP_WARM: ("Keep warm", "output")}


def waterfall(advice: Advice, savings: list[tuple[str, Decimal]]) -> Figure:
    bill = advice.monthly_bill_usd
    rows: list[tuple[str, str, Decimal]] = [
        ("Without caching", "absolute", bill + advice.monthly_savings_usd),
        ("Caching today", "relative", -advice.monthly_savings_usd),
        ("Your bill", "absolute", bill),
        *((name, "relative", -saving) for name, saving in savings),
        ("After all these", "absolute", bill - sum(saving for _, saving in savings)),
    ]
    trace = {
        "type": "waterfall",
        "orientation": "h",
        "y": list(range(len(rows))),
        "measure": [kind for _, kind, _ in rows],
        "x": [float(amount) for _, _, amount in rows],
        "hovertext": [label(name.replace("\n", ": ")) for name, _, _ in rows],
        "hoverinfo": "text",
        "connector": {"line": {"color": colour("line"), "width": 1}},
        "decreasing": {"marker": {"color": colour("good")}},
        "increasing": {"marker": {"color": colour("bad")}},
        "totals": {"marker": {"color": colour("fresh")}},
    }
    widest = float(max(amount for _, _, amount in rows))
    xaxis = {**DOLLARS, "showgrid": True, "tickangle": 0, "nticks": 3, "range": [0, widest * 1.02]}
    # Beside the bars, amounts would run into the names on a phone.
    names = []
    decimals = places(amount for _, _, amount in rows)
    for name, _, amount in rows:
        title, _, where = name.partition("\n")
        names.append(f"{title}\n{usd(amount, decimals)} {where}")
    yaxis = named_rows(names)
    return figure([trace], xaxis=xaxis, yaxis=yaxis, showlegend=False, hovermode="closest")


def named_rows(names: list[str]) -> dict[str, Any]:
    """An axis for rows numbered from the top. Two may have one name, and each line of a name is kept short."""
    texts = ["<br>".join(label(Truncator(line).chars(LONGEST_NAME)) for line in name.splitlines()) for name in names]
    return {
        "tickvals": list(range(len(names))),
        "ticktext": texts,
        "range": [len(names) - 0.5, -0.5],
        "showgrid": False,
        "zeroline": False,
    }


def ranges(apps: dict[str, AppReplay]) -> Figure:
    """Each policy's cost against today's, with its range."""
    shown = dict(islice(apps.items(), MOST_APPS))
    styles = dict(POLICY_STYLES)
    if any(app.advised == NONE for app in shown.values()):  # otherwise it is far off the scale
        styles[NONE] = "No caching", "fresh"
    traces = []
    for number, (policy, (name, shade)) in enumerate(styles.items()):
        costs = [(app.costs[policy], app.actual_usd) for app in shown.values()]
        above = [float((cost.high_usd - cost.usd) / actual) for cost, actual in costs]
        below = [float((cost.usd - cost.low_usd) / actual) for cost, actual in costs]
        traces.append(
            {
                "name": name,
                "mode": "markers",
                "x": [float(cost.usd / actual - 1) for cost, actual in costs],
                "y": [row + (number - 1) / 5 for row in range(len(shown))],
                "error_x": {"array": above, "arrayminus": below, "color": colour(shade), "thickness": 2, "width": 3},
                "marker": {"color": colour(shade), "size": 7},
                "hovertext": [
                    f"{usd(cost.usd)}, from {usd(cost.low_usd)} to {usd(cost.high_usd)}" for cost, _ in costs
                ],
                "hovertemplate": "%{hovertext}",
            }
        )
    xaxis = {"tickformat": "+.0%", "showgrid": True, "rangemode": "tozero", "title": {"text": "Cost against today's"}}
    today = [upright(0, "ink", "solid")]
    # Without a band, a marker between two names could be either's.
    band = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "layer": "below", "line": {"width": 0}}
    band |= {"fillcolor": colour("muted"), "opacity": 0.08}
    bands = [band | {"y0": row - 0.5, "y1": row + 0.5} for row in range(0, len(shown), 2)]
    return figure(traces, xaxis=xaxis, yaxis=named_rows(list(shown)), shapes=today + bands, hovermode="closest")


def savings_by_message(workload: Workload) -> Figure:
    longest = max(3 * workload.prefix, 2 * workload.message, MESSAGE_STEPS)
    lengths = sorted({workload.message, *(longest * step // MESSAGE_STEPS for step in range(MESSAGE_STEPS + 1))})
    shares = [replace(workload, message=length).savings_share for length in lengths]
    curve = line("Saved", "good", lengths, shares, hovertemplate="%{y:.1%} with a %{x:,}-token message<extra></extra>")
    yours = {**curve, "x": [workload.message], "y": [workload.savings_share], "mode": "markers", "marker": {"size": 10}}
    xaxis = {"title": {"text": "Message length, tokens"}, "tickformat": "~s"}
    yaxis = {"tickformat": ".0%", "rangemode": "tozero"}
    return figure([curve, yours], xaxis=xaxis, yaxis=yaxis, showlegend=False, hovermode="closest")


def cost_by_window(app: AppReplay, advised: int) -> Figure:
    """The cost with its range, over bars for the extra compactions."""
    sweep, today = app.for_agents.sweep, app.actual_usd
    names = [compact(window.tokens) for window in sweep]
    costs = [today - window.saving.usd for window in sweep]
    errors = [float(window.saving.high_usd - window.saving.usd) for window in sweep]
    extra = [window.extra_compactions for window in sweep]
    sizes = [12 if window.tokens == advised else 6 for window in sweep]

    cost = line("Cost", "good", [*names, "Today"], [float(amount) for amount in (*costs, today)], yaxis="y2")
    cost |= {
        "mode": "lines+markers",
        "marker": {"size": [*sizes, 6]},
        "error_y": {"array": [*errors, 0], "color": colour("good"), "thickness": 1, "width": 3},
        "hovertemplate": DOLLAR_HOVER,
    }
    counts = bars("Extra compactions", "fresh", names, extra, text=extra, textposition="outside", cliponaxis=False)
    counts |= {"hovertemplate": "%{y:,}", "textfont": {"color": colour("ink")}}
    xaxis = {"type": "category", "title": {"text": "Window, tokens"}}
    # The bars keep to the bottom third, and carry their own numbers.
    for_counts = {"domain": [0, 0.3], "visible": False, "range": [min(*extra, 0), max(*extra, 1) * 1.5]}
    for_costs = {**DOLLARS, "domain": [0.36, 1], "gridcolor": colour("line"), "zeroline": False}
    for_costs |= {"automargin": True, "fixedrange": True, "ticklabelstandoff": 6}
    return figure([counts, cost], xaxis=xaxis, yaxis=for_counts, yaxis2=for_costs)
