from typing import Any, NamedTuple

from django.http import HttpRequest, HttpResponse

from analysis.outcomes.kinds import LOST, Outcome
from analysis.totals import Summary, Totals
from bills import sums
from dashboard import parameters
from dashboard.charts import trends
from dashboard.charts.figure import Timeline
from dashboard.charts.marks import add_marks
from dashboard.models import Alert
from dashboard.pages import provider_sums
from dashboard.pages.changes import Section
from dashboard.pages.frame import live, project_page
from dashboard.scope import Scope
from stats import doubts, names, summaries
from stats.dimensions import TAG

MOST_ROWS = 10


class Row(NamedTuple):
    name: str
    totals: Totals
    # The overview narrowed to this row, and its calls. None for a row that no filter selects.
    url: str | None = None
    calls_url: str | None = None


class Table(NamedTuple):
    title: str
    dimension: str
    rows: list[Row]
    # False if no call has one.
    has_values: bool


@project_page
def overview(request: HttpRequest, scope: Scope) -> HttpResponse:
    return live(request, scope, "overview", lambda scope: figures(scope, parameters.text(request.GET, "by_tag")))


def figures(scope: Scope, chosen_tag: str | None) -> dict[str, Any]:
    selection = scope.selection
    summary = summaries.summary(selection)
    if not summary.total.calls:
        has_only_a_ledger = scope.extent is None and sums.extent(selection.project.pk)
        return provider_sums.figures(scope, "overview") if has_only_a_ledger else {}
    timeline = Timeline(scope, summaries.series(selection, scope.interval))
    changes = Section.of(scope)
    before = period_before(changes)
    misses = sum((summary.of(outcome) for outcome in LOST), Totals())
    charts = {"cost": trends.cost(timeline), "hit_rate": trends.hit_rate(timeline), "savings": trends.savings(timeline)}
    add_marks(timeline, list(charts.values()))

    tables = [table(scope, name.capitalize(), name) for name in ("app", "model", "release")]
    tags = names.tag_keys(selection.project)
    if chosen_tag not in tags:
        chosen_tag = next(iter(tags), None)
    tag = scope.tag or chosen_tag
    return {
        "summary": summary,
        "total": summary.total,
        "expired": summary.of(Outcome.TTL_EXPIRED),
        "hits": summary.of(Outcome.HIT),
        "misses": misses,
        "is_unpriced": summary.total.unpriced_calls == summary.total.calls and not summary.total.cost_usd,
        "changes": changes,
        "before": before and before.total,
        "was_unpriced": before and before.total.unpriced_calls and not before.total.cost_usd,
        "expired_before": before and before.of(Outcome.TTL_EXPIRED),
        "main_cause": main_cause(summary),
        "charts": charts,
        "in_doubt": doubts.any_in(selection),
        "firing": Alert.firing(selection.project).count(),
        "tables": [found for found in tables if found.has_values],
        "tags": tags,
        "tag_table": tag and table(scope, tag, TAG + tag),
    }


def period_before(changes: Section | None) -> Summary | None:
    """None where there is nothing to compare the whole range with."""
    if changes is None or changes.is_last_week:
        return None
    summary = changes.change.previous.summary
    return summary if summary.total.calls else None


def main_cause(summary: Summary) -> dict[str, str] | None:
    if not summary.total.lost_usd:
        return None
    outcome, totals = summary.causes[0]
    share = totals.lost_usd / summary.total.lost_usd
    if share == 1:
        return {"outcome": outcome, "share": "all of it"}
    return {"outcome": outcome, "share": "most of it" if share > 0.5 else "the largest part"}


def table(scope: Scope, title: str, dimension: str) -> Table:
    ranked = summaries.ranked(scope.selection, dimension, MOST_ROWS)
    rows = []
    for place, (name, totals, is_a_value) in enumerate(ranked):
        if place == MOST_ROWS:  # the rest
            rows.append(Row(name, totals))
            continue
        narrowed = parameters.as_query(dimension, name if is_a_value else None)
        rows.append(Row(name, totals, scope.url("overview", **narrowed), scope.url("calls", **narrowed)))
    return Table(title, dimension, rows, any(row.is_a_value for row in ranked))
