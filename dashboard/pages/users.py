from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from analysis.totals import Summary
from dashboard import parameters
from dashboard.charts import trends
from dashboard.charts.figure import Timeline
from dashboard.explore.figures import DEFAULT, FIGURES
from dashboard.explore.question import Question, default_order, read_order
from dashboard.explore.table import Column, Table, table_of
from dashboard.explore.view import View
from dashboard.pages.evidence import evidence
from dashboard.pages.frame import project_page, show
from dashboard.scope import Scope
from pipeline.models import Conversation
from stats import summaries
from stats.calls import dearest_misses, explain
from stats.dimensions import USER_SEARCH
from stats.query import Query
from stats.selection import Selection

PAGE_SIZE = 50
MOST_ROWS = 10
DEAREST_MISSES = 5
TILES = {
    "cost_usd": "Each token count × its rate on the call's date, plus fees.",
    "savings_usd": "Cost without caching − cost.",
    "hit_rate": "Tokens read from the cache ÷ all prompt tokens.",
    "misses": "Calls that paid again for what they could have read.",
    "lost_usd": "Tokens that should have been read × (rate paid − read rate).",
}


@project_page
def users(request: HttpRequest, scope: Scope) -> HttpResponse:
    selection = scope.selection
    search = (parameters.text(request.GET, "search") or "").strip()
    if search:
        selection = selection.where(USER_SEARCH, search)
    order = read_order(request.GET, ("user",)) or default_order(("user",), DEFAULT)
    number = parameters.whole_number(request.GET, "page", 1, 1, 10**7)
    question = Question(selection, ("user",), order, PAGE_SIZE, (number - 1) * PAGE_SIZE)
    ranking = question.answer()
    count = len(ranking.groups) + ranking.groups_in_rest
    context = {
        "search": search,
        "total": ranking.total.total,
        "has_users": any(user for (user,) in ranking.groups) or count > 1,
        "table": table_of(View(scope, question, DEFAULT), ranking),
        "number": number,
        "has_next": number * PAGE_SIZE < count,
    }
    return show(request, scope, "users", context)


@project_page
def user(request: HttpRequest, scope: Scope) -> HttpResponse:
    selection = scope.selection
    chosen = selection.filters.get("user", ())
    if len(chosen) != 1 or not all(chosen):
        return redirect(scope.url("users"))
    summary = summaries.summary(selection)
    context: dict[str, Any] = {"name": chosen[0], "summary": summary, "total": summary.total}
    if summary.total.calls:
        worst = explain(selection.project, dearest_misses(selection, DEAREST_MISSES))
        context |= {
            "tiles": tiles(scope, summary),
            "chart": trends.cost(Timeline(scope, summaries.series(selection, scope.interval))),
            "tables": [table_by(scope, name) for name in ("app", "model")],
            "dearest": [(item, evidence(item)) for item in worst],
            "conversations": dearest_conversations(selection),
        }
    return show(request, scope, "user", context)


def tiles(scope: Scope, summary: Summary) -> list[dict[str, Any]]:
    before = scope.previous and summaries.summary(scope.previous)
    found = []
    for name, formula in TILES.items():
        figure = FIGURES[name]
        column = Column(figure, decimals=None)
        note = "No previous period"
        if before:
            note = f"Previously {column.cell(before).text}" if before.total.calls else "No calls before"
        cell = column.cell(summary, scope.url("calls", outcome=figure.outcome))
        found.append({"label": figure.label, "cell": cell, "help": formula, "note": note})
    return found


def table_by(scope: Scope, name: str) -> Table:
    question = Question(scope.selection, (name,), default_order((name,), DEFAULT), MOST_ROWS)
    return table_of(View(scope, question, DEFAULT), question.answer())


def dearest_conversations(selection: Selection) -> list[dict[str, Any]]:
    """With the figures of the selected calls alone, since others may take part in a conversation."""
    query = Query(selection, ("conversation",), ("-cost_usd",), summaries.ROW_MEASURES)
    totals = {key: found for (key,), found in query.top(MOST_ROWS + 1).groups.items() if key is not None}
    stored = Conversation.objects.filter(project=selection.project, key__in=totals)
    ids = dict(stored.values_list("key", "conversation"))
    return [{"id": ids[key], "totals": totals[key]} for key in totals if key in ids][:MOST_ROWS]
