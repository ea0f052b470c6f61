"""Explore's table: the first groups, the rest and the total, with a link on every name and number."""

from decimal import Decimal
from typing import Any, NamedTuple

from analysis.outcomes.kinds import Outcome
from analysis.totals import Summary
from dashboard.explore import groups
from dashboard.explore.figures import FIGURES, Figure
from dashboard.explore.view import View
from dashboard.templatetags.figures import NOTHING, exact, percent, places, usd, whole
from stats.ranking import Ranking

USUAL_COLUMNS = ("calls", "hit_rate", "cost_usd", "savings_usd", "lost_usd")
COLUMNS_ON_A_PHONE = 3


class Heading(NamedTuple):
    text: str
    # What `order` becomes at a click, and how the table is sorted by it now, as aria-sort says it.
    order: str
    sorted: str | None
    is_extra: bool = False


class Name(NamedTuple):
    text: str
    url: str
    is_a_value: bool
    user_url: str | None


class Cell(NamedTuple):
    text: str
    # Empty where the text is a word in place of a number.
    full: str
    url: str | None
    is_extra: bool


class Row(NamedTuple):
    names: list[Name]
    cells: list[Cell]
    url: str


class Table(NamedTuple):
    name_headings: list[Heading]
    headings: list[Heading]
    rows: list[Row]
    groups_in_rest: int
    rest: list[Cell]
    total: list[Cell]


class Column(NamedTuple):
    figure: Figure
    decimals: int | None
    # A phone has no room for it.
    is_extra: bool = False
    by_outcome: bool = False

    def cell(self, summary: Summary, url: str | None = None) -> Cell:
        value = self.figure.of(summary)
        if word := word_for(self.figure, summary, self.by_outcome):
            return Cell(word, "", url, self.is_extra)
        if value is None:
            return Cell(NOTHING, "", url, self.is_extra)
        if self.figure.unit == "usd":
            return Cell(usd(value, self.decimals), exact(round(Decimal(value), 15)), url, self.is_extra)
        text = percent(float(value)) if self.figure.unit == "share" else whole(int(value))
        return Cell(text, text, url, self.is_extra)


def word_for(figure: Figure, summary: Summary, by_outcome: bool) -> str | None:
    """Where a zero would not be the truth."""
    total = summary.total
    if figure.unit == "usd" and total.is_unpriced:
        return "unpriced"
    if figure.source == "savings_usd" and total.no_read_rate_calls and not total.savings_usd:
        return "no rate"
    # Calls that were picked for their outcome are all cold starts or all hits, which elsewhere would be a sign.
    is_doubtful = Outcome.UNKNOWN in summary.outcomes if by_outcome else summary.cannot_tell
    if figure.source in ("lost_usd", "misses") and is_doubtful and not summary.misses:
        return "cannot tell"
    return None


def columns_of(view: View, ranking: Ranking) -> dict[str, Column]:
    names = list(USUAL_COLUMNS)
    for name in (view.figure_name, view.question.order[0].removeprefix("-")):
        if name in FIGURES and name not in names and name not in view.question.groups:
            names.append(name)
    most_wanted = dict.fromkeys([view.figure_name, "cost_usd", "lost_usd", "savings_usd"])
    on_a_phone = list(most_wanted)[:COLUMNS_ON_A_PHONE]
    columns = {}
    for name in names:
        figure = FIGURES[name]
        amounts = [figure.of(summary) for summary in (*ranking.groups.values(), ranking.total)]
        columns[name] = Column(figure, places(amounts), name not in on_a_phone, view.is_by_outcome)
    return columns


def heading(view: View, name: str, text: str, first_click: str, is_extra: bool = False) -> Heading:
    current = view.question.order[0]
    if current == name:
        return Heading(text, f"-{name}", "ascending", is_extra)
    if current == f"-{name}":
        return Heading(text, name, "descending", is_extra)
    return Heading(text, first_click, None, is_extra)


def row(view: View, columns: list[Column], values: dict[str, Any], summary: Summary) -> Row:
    names = []
    for name, value in values.items():
        text = groups.shown(name, value, view.question.selection)
        user_url = None
        if name == "user" and value is not None:
            user_url = view.scope.url("user", user=value)
        names.append(Name(text, view.narrowed_url({name: value}), value is not None, user_url))
    return Row(names, cells(view, columns, values, summary), view.narrowed_url(values))


def cells(view: View, columns: list[Column], values: dict[str, Any], summary: Summary) -> list[Cell]:
    return [column.cell(summary, view.calls_url(values, column.figure)) for column in columns]


def table_of(view: View, ranking: Ranking) -> Table:
    names, by_name = view.question.groups, columns_of(view, ranking)
    columns = list(by_name.values())
    rows = []
    for values, summary in ranking.groups.items() if names else ():
        rows.append(row(view, columns, dict(zip(names, values, strict=True)), summary))
    return Table(
        name_headings=[heading(view, name, groups.title(name), name) for name in names],
        headings=[heading(view, name, each.figure.label, f"-{name}", each.is_extra) for name, each in by_name.items()],
        rows=rows,
        groups_in_rest=ranking.groups_in_rest,
        rest=[column.cell(ranking.rest) for column in columns],
        total=cells(view, columns, {}, ranking.total),
    )
