"""What a team's coding agents cost, and where: by prompt size, person, repository, branch, subagent and session."""

from dataclasses import replace
from decimal import Decimal
from typing import Any, NamedTuple

from django.http import HttpRequest, HttpResponse

from analysis import prompt_sizes
from analysis.totals import Summary
from dashboard import addresses
from dashboard.explore.chart import chart_of
from dashboard.explore.figures import DEFAULT
from dashboard.explore.question import Question, default_order
from dashboard.explore.table import Name, Row, Table, cells, columns_of, table_of
from dashboard.explore.view import View
from dashboard.pages.frame import project_page, show
from dashboard.scope import Scope
from stats import agent_calls, conversations, summaries
from stats.query import Query
from stats.ranking import Ranking
from stats.selection import MISSING

MOST_ROWS = 10
KIND = "tag.agent_type"
MAIN_THREAD = {"agent": None, KIND: None}
# The headline names the first of these that any prompt is over.
LARGE_PROMPTS = (200_000, 100_000)


class Breakdown(NamedTuple):
    title: str
    # Each group, and its heading. The last is the subject, and one before it tells equal names apart.
    headings: dict[str, str]
    # Shown in place of the table if no call has a value.
    when_empty: str


BY_PERSON = Breakdown("By person", {"user": "Person"}, "No call names a person. Send the logs with --user NAME.")
BY_REPOSITORY = Breakdown("By repository", {"tag.repository": "Repository"}, "No call names a repository.")
BY_BRANCH = Breakdown("By branch", {"tag.repository": "Repository", "tag.branch": "Branch"}, "No call names a branch.")
BY_KIND = Breakdown("By kind of subagent", {KIND: "Kind"}, "No subagent made a call.")
BY_AGENT = Breakdown("By coding agent", {"coding_agent": "Coding agent"}, "These calls are in apps that you marked.")


class Card(NamedTuple):
    breakdown: Breakdown
    table: Table | None
    url: str


class Large(NamedTuple):
    tokens: int
    cost_usd: Decimal
    share: float
    url: str


@project_page
def coding_agents(request: HttpRequest, scope: Scope) -> HttpResponse:
    own = only_agents(scope)
    context: dict[str, Any] = {"has_agents": agent_calls.has_any(scope.selection.project)}
    if own:
        by_size = view_of(own, ("prompt_size",))
        sizes = by_size.question.answer()
        if sizes.total.total.calls:
            context |= figures(by_size, sizes)
    return show(request, scope, "coding_agents", context)


def only_agents(scope: Scope) -> Scope | None:
    """With a filter that its links keep, so that they lead to the same calls. None if the page's own leave none."""
    name, values = agent_calls.as_filter(scope.selection.project)
    if chosen := scope.selection.filters.get(name):
        values = [value for value in values if value in chosen]
    if not values:
        return None
    address = addresses.changed(scope.address, {name: values})
    return replace(scope, selection=scope.selection.where(name, *values), address=address)


def view_of(scope: Scope, groups: tuple[str, ...]) -> View:
    return View(scope, Question(scope.selection, groups, default_order(groups, DEFAULT), MOST_ROWS), DEFAULT)


def figures(by_size: View, sizes: Ranking) -> dict[str, Any]:
    scope, total = by_size.scope, sizes.total.total
    sessions = conversations.listed(scope.selection, "cost", MOST_ROWS)
    main = main_threads(scope)
    return {
        "total": total,
        "large": large_prompts(scope, sizes),
        "subagents": total - main.total,
        "chart": chart_of(by_size, sizes),
        "sizes": table_of(by_size, sizes),
        "sizes_url": scope.url("explore", group_by="prompt_size"),
        "cards": [card(scope, BY_PERSON), card(scope, BY_REPOSITORY), kinds_card(scope, main), card(scope, BY_AGENT)],
        "branches": card(scope, BY_BRANCH),
        "sessions": sessions,
        "sessions_url": scope.url("conversations", sort="cost"),
        "calls_url": scope.url("calls"),
        "misses_url": scope.url("misses"),
        "advisor_url": scope.url("advisor"),
    }


def main_threads(scope: Scope) -> Summary:
    """Claude Code's subagents have an `agent`, and may have no kind. Codex's have only a kind."""
    selection = scope.selection
    for name in MAIN_THREAD:
        if MISSING not in selection.filters.get(name, (MISSING,)):
            return Summary()
        selection = selection.where(name, MISSING)
    return summaries.summary(selection)


def large_prompts(scope: Scope, sizes: Ranking) -> Large | None:
    for tokens in LARGE_PROMPTS:
        first = prompt_sizes.EDGES.index(tokens) + 1
        costs = [summary.total.cost_usd for (size,), summary in sizes.groups.items() if size >= first]
        if cost := sum(costs, Decimal(0)):
            url = scope.url("calls", prompt_size=prompt_sizes.NAMES[first:], sort="cost")
            return Large(tokens, cost, float(cost / sizes.total.total.cost_usd), url)
    return None


def card(scope: Scope, breakdown: Breakdown) -> Card:
    view = view_of(scope, tuple(breakdown.headings))
    ranking = view.question.answer()
    has_values = any(values[-1] for values in ranking.groups)
    if not has_values and ranking.groups_in_rest:
        subject = view.question.groups[-1]
        has_values = any(value for (value,) in Query(scope.selection, (subject,), measures=("calls",)).run())
    return as_card(view, breakdown, table_of(view, ranking) if has_values else None)


def kinds_card(scope: Scope, main: Summary) -> Card:
    """The calls that have no kind become two rows: main threads first, and subagents of unknown kind last."""
    view = view_of(scope, (KIND,))
    ranking = view.question.answer()
    if main.total.calls == ranking.total.total.calls:
        return as_card(view, BY_KIND, None)
    table = table_of(view, ranking)
    if (None,) not in ranking.groups:
        return as_card(view, BY_KIND, table)
    columns = list(columns_of(view, ranking).values())
    rows = [row for row in table.rows if row.names[0].is_a_value]
    if main.total.calls:
        url = view.narrowed_url(MAIN_THREAD)
        rows.insert(0, Row([Name("(main thread)", url, False, None)], cells(view, columns, MAIN_THREAD, main), url))
    unknown = ranking.groups[(None,)] - main
    if unknown.total.calls > 0:
        url = view.url("explore", {KIND: None}, group_by="agent")  # no filter selects just these calls
        rows.append(Row([Name("(unknown kind)", url, False, None)], [column.cell(unknown) for column in columns], url))
    return as_card(view, BY_KIND, table._replace(rows=rows))


def as_card(view: View, breakdown: Breakdown, table: Table | None) -> Card:
    if table:
        pairs = zip(table.name_headings, breakdown.headings.values(), strict=True)
        table = table._replace(name_headings=[heading._replace(text=text) for heading, text in pairs])
    return Card(breakdown, table, view.scope.url("explore", group_by=view.question.groups))
