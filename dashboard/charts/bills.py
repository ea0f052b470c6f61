"""Charts of the ledger, by UTC day."""

from collections.abc import Callable
from datetime import UTC, date
from decimal import Decimal
from typing import Any

from analysis import periods
from bills.lines import DAY, midnight
from bills.reconciliation.groups import Group
from dashboard.charts.figure import DOLLAR_HOVER, DOLLARS, Figure, bars, figure, line
from dashboard.charts.time_axis import time_axis

Value = Callable[[Group], Decimal | float | None]


class Days:
    """An unbroken axis, on which a day without a bill is a gap."""

    def __init__(self, whole: Group, url_of: Callable[[date], str]) -> None:
        self.groups = whole.by(lambda row: row.day)
        first, last = midnight(min(self.groups)), midnight(max(self.groups))
        starts = list(periods.starts(first, last + DAY, "day", UTC))
        self.days = [start.date() for start in starts]
        self.axis = time_axis(starts, "day")
        self.links = list(map(url_of, self.days))

    def y(self, value: Value) -> list[float | None]:
        values = (value(self.groups[day]) if day in self.groups else None for day in self.days)
        return [None if found is None else float(found) for found in values]

    def bars(self, name: str, shade: str, value: Value, hover: str = DOLLAR_HOVER) -> dict[str, Any]:
        return bars(name, shade, self.axis.x, self.y(value), hovertemplate=hover, customdata=self.links)

    def figure(self, traces: list[dict[str, Any]], yaxis: dict[str, Any], **layout: Any) -> Figure:
        xaxis = self.axis.layout | {"nticks": min(len(self.days), 6)}
        return figure(traces, xaxis=xaxis, yaxis=yaxis, **layout)


def both_costs(days: Days) -> Figure:
    traces = [
        days.bars("Billed", "fresh", lambda group: group.billed_usd),
        days.bars("Our cost", "read", lambda group: group.seen.cost_usd),
    ]
    return days.figure(traces, DOLLARS, barmode="group")


def both_token_counts(days: Days) -> Figure:
    traces = [
        days.bars("Billed", "fresh", lambda group: group.billed_tokens, "%{y:,}"),
        days.bars("Seen", "read", lambda group: group.seen_tokens, "%{y:,}"),
    ]
    return days.figure(traces, {"title": {"text": "Tokens"}, "rangemode": "tozero"}, barmode="group")


def cost_and_savings(days: Days) -> Figure:
    traces = [
        days.bars("Cost", "fresh", lambda group: group.providers_cost_usd),
        days.bars("Saved", "good", lambda group: group.providers_savings_usd),
    ]
    return days.figure(traces, DOLLARS, barmode="group")


def hit_rate(days: Days) -> Figure:
    y = days.y(lambda group: group.providers_totals.hit_rate)
    trace = line("Hit rate", "read", days.axis.x, y, hovertemplate="%{y:.1%}", customdata=days.links)
    trace |= {"mode": "lines+markers", "marker": {"size": 5}}
    return days.figure([trace], {"tickformat": ".0%", "range": [-0.03, 1.05]}, showlegend=False)
