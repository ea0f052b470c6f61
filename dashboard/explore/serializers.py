"""An answer as JSON, and as CSV."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from analysis.totals import Summary
from dashboard import serializers
from dashboard.explore.figures import FIGURES
from dashboard.explore.groups import INTERVALS, spelled
from dashboard.explore.question import Question
from dashboard.export import BYTE_ORDER_MARK, lines, name_cell
from stats.ranking import Ranking, Values

# A mean has endless decimals. Every other amount is exact.
MEAN_PLACES = 9


def group_of(question: Question, values: Values) -> dict[str, str | None]:
    named = zip(question.groups, values, strict=True)
    return {name: spelled(name, value, question.selection) for name, value in named}


def as_json(question: Question, ranking: Ranking) -> dict[str, Any]:
    results = []
    for values, summary in ranking.groups.items():
        results.append({"group": group_of(question, values), **serializers.figures(summary)})
    return {
        "results": results,
        "rest": {"groups": ranking.groups_in_rest, **serializers.figures(ranking.rest)},
        "total": serializers.figures(ranking.total),
    }


def as_csv(question: Question, ranking: Ranking) -> Iterator[str]:
    """The first column tells a group from the rest and the total, which no group's name could."""
    yield BYTE_ORDER_MARK + lines([["row", *question.groups, *FIGURES]])
    for values, summary in ranking.groups.items():
        names = []
        for name, value in group_of(question, values).items():
            names.append(value if value is None or name in INTERVALS else name_cell(value))
        yield lines([["group", *names, *cells(summary)]])
    no_names = [None] * len(question.groups)
    if ranking.groups_in_rest:
        yield lines([["rest", *no_names, *cells(ranking.rest)]])
    yield lines([["total", *no_names, *cells(ranking.total)]])


def cells(summary: Summary) -> list[Any]:
    found: list[Any] = []
    for figure in FIGURES.values():
        value = figure.of(summary)
        if figure.unit == "usd" and summary.total.is_unpriced:
            found.append(None)
        elif isinstance(value, Decimal):
            found.append(serializers.money(value if figure.adds_up else round(value, MEAN_PLACES)))
        else:
            found.append(value)
    return found
