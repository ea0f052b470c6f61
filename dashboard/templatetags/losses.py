"""For the "Lost" column of a breakdown, which must not say $0 where the truth is that we cannot tell."""

from typing import Any

from django import template

from analysis.totals import Summary, Totals
from stats import summaries
from stats.query import Query
from stats.selection import MISSING, Selection

register = template.Library()
# What Summary.cannot_tell goes by.
MEASURES = ("calls", "read", "unread_tokens")
NO_VALUE = "(none)"


@register.simple_tag(takes_context=True)
def names_with_hidden_losses(context: Any, table: Any) -> list[str]:
    """Of the rows in one of the overview's tables that show no loss, those whose calls may have one."""
    lossless = [row for row in table.rows if not row.totals.lost_usd]
    if not lossless:
        return []
    found = summaries_by_name(context["scope"].selection, table.dimension, [row.name for row in table.rows])
    names = []
    for row in lossless:
        summary = found.get(row.name) or the_rest(context["summary"], list(found.values()))
        lacks_rates = row.totals.unpriced_calls or row.totals.no_read_rate_calls
        if summary.cannot_tell or (summary.misses and lacks_rates):
            names.append(row.name)
    return names


def summaries_by_name(selection: Selection, dimension: str, names: list[str]) -> dict[str, Summary]:
    values = [MISSING if name == NO_VALUE else name for name in names]
    query = Query(selection.where(dimension, *values), (dimension,), measures=MEASURES)
    return {value or NO_VALUE: summary for (value,), summary in summaries.of_groups(query).items()}


def the_rest(whole: Summary, shown: list[Summary]) -> Summary:
    rest = Summary()
    for outcome, totals in whole.outcomes.items():
        taken = sum((summary.of(outcome) for summary in shown), Totals())
        left = {measure: getattr(totals, measure) - getattr(taken, measure) for measure in MEASURES}
        rest.add(outcome, Totals(**left))
    return rest
