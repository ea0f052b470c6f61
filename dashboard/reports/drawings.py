"""The page's charts as the PDF draws them: the same bars, labels and kind of axis."""

from decimal import Decimal
from itertools import count
from typing import Any

from dashboard.changes.bars import Bar, with_sign
from dashboard.templatetags.figures import CENT, places, usd
from pricing.cost import ZERO

MOST_STEPS = 6
DAYS_BETWEEN_LABELS = 5


def round_step(span: Decimal) -> Decimal:
    """The smallest 1, 2 or 5 times a power of ten that covers the span in MOST_STEPS, as Plotly's ticks are."""
    rough = span / MOST_STEPS
    unit = Decimal(10) ** rough.adjusted()
    return next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)


def dollar_axis(amounts: list[Decimal]) -> dict[str, Any]:
    """It includes zero, and ends a little past the highest amount."""
    low = min([ZERO, *amounts])
    high = (max([ZERO, *amounts]) or CENT) * Decimal("1.05")
    step = round_step(high - low)
    decimals = 0 if step >= 1 else max(2, -step.adjusted())
    ticks = []
    for number in count(int(low / step)):
        if number * step > high:
            break
        ticks.append({"at": float(number * step), "label": usd(number * step, decimals)})
    return {"low": float(low), "high": float(high), "ticks": ticks}


def cost_per_day(days: list[dict[str, Any]]) -> dict[str, Any]:
    """As `trends.month_by_day` is at first, without the line that waits for a click."""
    bars = []
    for index, day in enumerate(days):
        label = "" if index % DAYS_BETWEEN_LABELS else str(day["day"])
        bars.append({"label": label, "usd": day["cost"]})
    return {"bars": bars, "axis": dollar_axis([Decimal(str(day["cost"] or 0)) for day in days])}


def waterfall(bars: list[Bar]) -> dict[str, Any]:
    """Each bar from its start to its end, labelled as in `charts.changes.waterfall`."""
    before, *steps, after = bars
    decimals = places(bar.usd for bar in bars)

    def total(bar: Bar) -> dict[str, Any]:
        return {"name": bar.name, "amount": usd(bar.usd, decimals), "start": 0, "end": float(bar.usd)}

    drawn, ends = [total(before)], [before.usd]
    for step in steps:
        start, end = ends[-1], ends[-1] + step.usd
        amount = with_sign(step.usd, decimals)
        drawn.append({"name": step.name, "amount": amount, "start": float(start), "end": float(end)})
        ends.append(end)
    return {"bars": [*drawn, total(after)], "axis": dollar_axis(ends)}
