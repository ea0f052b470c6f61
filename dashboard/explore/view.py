"""What a page of Explore shows, and the addresses that lead on from it."""

from dataclasses import dataclass
from typing import Any

from dashboard import parameters
from dashboard.explore import groups
from dashboard.explore.figures import FIGURES, Figure
from dashboard.explore.question import Question
from dashboard.scope import Scope
from stats.dimensions import TAG
from stats.selection import MISSING

# After narrowing to one value, the view is grouped by the first of these that can still differ.
ONWARD = ("app", "model", "outcome", "day")


@dataclass
class View:
    scope: Scope
    question: Question
    figure_name: str

    @property
    def figure(self) -> Figure:
        return FIGURES[self.figure_name]

    def url(self, page: str, values: dict[str, Any], **changes: Any) -> str:
        """A page of the calls that have these values, among those of this view."""
        filters = self.question.selection.filters
        kept = {name: list(filters.get(name, ())) or None for name in parameters.LIST_FILTERS}
        without = [name for name, chosen in filters.items() if MISSING in chosen]
        narrowed = groups.narrowing(values, self.question.selection, without)
        return self.scope.url(page, **(kept | narrowed | changes))

    def calls_url(self, values: dict[str, Any], figure: Figure) -> str:
        has_an_outcome = "outcome" in values or "outcome" in self.question.selection.filters
        if figure.outcome and not has_an_outcome:
            return self.url("calls", values, outcome=figure.outcome)
        return self.url("calls", values)

    def narrowed_url(self, values: dict[str, Any]) -> str:
        left = [name for name in self.question.groups if name not in values]
        return self.url("explore", values, group_by=left or [self.onward_group(values)], figure=self.figure_name)

    def onward_group(self, values: dict[str, Any]) -> str:
        settled = set(values)
        for name, chosen in self.question.selection.filters.items():
            if len(chosen) == 1:
                settled.add(name)
        return next((name for name in ONWARD if name not in settled), "hour")

    @property
    def title(self) -> str:
        return title_of(self.figure, self.question.groups)


def title_of(figure: Figure, names: tuple[str, ...]) -> str:
    """Such as "Cost by app and model"."""
    words = [name.removeprefix(TAG) if name.startswith(TAG) else groups.title(name).lower() for name in names]
    if len(words) > 1:
        return f"{figure.label} by {', '.join(words[:-1])} and {words[-1]}"
    return " by ".join([figure.label, *words])
