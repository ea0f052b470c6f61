"""A conversation, one bar for each call, with idle gaps, subagents and misses marked."""

from dataclasses import dataclass
from typing import Any

from analysis.explained import Explained
from dashboard.charts.figure import Figure, bars, colour, figure, label, upright
from dashboard.glossary import GLOSSARY
from dashboard.templatetags.figures import duration, usd

IDLE_SECONDS = 300
# As many upright labels as fit across a phone.
LABELS_ACROSS = 18
# With gaps between more bars than this, a phone would show only stripes.
MOST_SPACED_BARS = 80


@dataclass
class Step:
    number: int
    item: Explained
    url: str
    # Since the previous call of the same agent.
    gap: float | None

    @property
    def is_idle(self) -> bool:
        return (self.gap or 0) > IDLE_SECONDS

    @property
    def missed(self) -> bool:
        return bool(self.item.verdict and self.item.verdict.missed_tokens)


def timeline(steps: list[Step]) -> Figure:
    x = [step.number for step in steps]
    shared = {"hovertemplate": "%{y:,}", "customdata": [step.url for step in steps]}
    traces = [
        bars(part.capitalize(), part, x, [getattr(step.item.call, part) for step in steps], **shared)
        for part in ("read", "write", "fresh")
    ]
    if subagents := [step for step in steps if step.item.call.agent]:
        names = [label(step.item.call.agent or "") for step in subagents]
        traces.append(markers("Subagent", "muted", "square", subagents, [0] * len(subagents), names, size=5))
    tallest = max(step.item.call.prompt for step in steps)
    for outcome, term in GLOSSARY.items():
        misses = [
            (s, s.item.verdict) for s in steps if s.missed and s.item.verdict and s.item.verdict.outcome == outcome
        ]
        if misses:
            y = [step.item.call.prompt + tallest * 0.04 for step, _ in misses]
            amounts = [usd(verdict.missed_usd) for _, verdict in misses]
            traces.append(markers(term.label, outcome, "triangle-down", [s for s, _ in misses], y, amounts, size=11))

    idle = sorted((step for step in steps if step.is_idle), key=lambda step: step.gap or 0, reverse=True)
    labelled: list[Step] = []
    for step in idle:
        if all(abs(step.number - other.number) >= len(steps) / LABELS_ACROSS for other in labelled):
            labelled.append(step)
    note = {"y": 1, "yref": "paper", "showarrow": False, "xanchor": "right", "yanchor": "top", "textangle": -90}
    note["bgcolor"] = colour("card")  # over the dotted lines of other gaps
    return figure(
        traces,
        bargap=0.25 if len(steps) <= MOST_SPACED_BARS else 0,
        xaxis={"title": {"text": "Call"}, "tickformat": "d", **({"dtick": 1} if len(steps) < 12 else {})},
        yaxis={"title": {"text": "Prompt tokens"}, "tickformat": "~s", "range": [-tallest * 0.02, tallest * 1.45]},
        shapes=[upright(step.number - 0.5, "muted", "dot", layer="below", opacity=0.5) for step in idle],
        annotations=[{**note, "x": step.number - 0.5, "text": duration(step.gap)} for step in labelled],
    )


def markers(
    name: str, shade: str, symbol: str, steps: list[Step], y: list[float], hover: list[str], size: int
) -> dict[str, Any]:
    return {
        "name": name,
        "mode": "markers",
        "x": [step.number for step in steps],
        "y": y,
        "marker": {"color": colour(shade), "symbol": symbol, "size": size},
        "hovertext": hover,
        "hovertemplate": "%{hovertext}",
        "customdata": [step.url for step in steps],
    }
