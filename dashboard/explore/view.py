"""What a page of Explore shows, and the addresses that lead on from it."""

from collections.abc import Collection, Container
from dataclasses import dataclass
from typing import Any

from analysis.outcomes.kinds import ANY_MISS, LOST, UNREAD
from dashboard import parameters
from dashboard.explore import groups
from dashboard.explore.figures import FIGURES, Figure
from dashboard.explore.question import Question
from dashboard.scope import Scope
from stats.dimensions import TAG
from stats.selection import Selection

# A view that names no group takes the first of these that has more than one value left.
USUAL_GROUPS = ("app", "model", "outcome", "day")


@dataclass
class View:
    scope: Scope
    question: Question
    figure_name: str

    @property
    def figure(self) -> Figure:
        return FIGURES[self.figure_name]

    @property
    def is_by_outcome(self) -> bool:
        return "outcome" in self.question.groups or "outcome" in self.question.selection.filters

    def url(self, page: str, values: dict[str, Any], **changes: Any) -> str:
        """A page of the calls that have these values, among those of this view."""
        filters = self.question.selection.filters
        kept = {name: filters.get(name) for name in parameters.LIST_FILTERS}
        narrowed = groups.narrowing(values, self.question.selection)
        return self.scope.url(page, **(kept | narrowed | changes))

    def calls_url(self, values: dict[str, Any], figure: Figure) -> str | None:
        """The calls behind one figure of a group. None if the group can have no such call."""
        outcomes = self.question.selection.filters.get("outcome", ())
        if "outcome" in values:
            outcomes = (values["outcome"],)
        if not figure.outcome or (outcomes and UNREAD in (figure.outcome, *outcomes)):
            return self.url("calls", values)
        if not outcomes:
            return self.url("calls", values, outcome=figure.outcome)
        shared = sorted(spelled_out(outcomes) & spelled_out([figure.outcome]))
        return self.url("calls", values, outcome=shared) if shared else None

    def narrowed_url(self, values: dict[str, Any]) -> str:
        """Grouped by what is left, or else by the next thing that can differ."""
        left = [name for name in self.question.groups if name not in values]
        group_by = left or [first_group(self.question.selection, settled=values)]
        return self.url("explore", values, group_by=group_by, figure=self.figure_name)

    @property
    def title(self) -> str:
        return title_of(self.figure, self.question.groups)


def spelled_out(outcomes: Collection[str]) -> set[str]:
    return {*outcomes, *LOST} - {ANY_MISS} if ANY_MISS in outcomes else set(outcomes)


def first_group(selection: Selection, settled: Container[str] = ()) -> str:
    for name in USUAL_GROUPS:
        if name not in settled and len(selection.filters.get(name, ())) != 1:
            return name
    return "hour"


def title_of(figure: Figure, names: tuple[str, ...]) -> str:
    """Such as "Cost by app and model"."""
    words = [name.removeprefix(TAG) if name.startswith(TAG) else groups.title(name).lower() for name in names]
    if len(words) > 1:
        return f"{figure.label} by {', '.join(words[:-1])} and {words[-1]}"
    return " by ".join([figure.label, *words])
