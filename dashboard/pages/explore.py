from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict, StreamingHttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from dashboard import addresses, parameters
from dashboard.explore import groups, serializers
from dashboard.explore.chart import chart_of
from dashboard.explore.figures import DEFAULT, FIGURES
from dashboard.explore.question import MOST_GROUPS, Question
from dashboard.explore.table import table_of
from dashboard.explore.view import View, first_group
from dashboard.models import SavedView
from dashboard.pages.frame import project_page, show
from dashboard.scope import Scope
from projects.access import Refusal
from stats import names
from stats.dimensions import TAG
from stats.ranking import Ranking, rank

ROWS = 25
# A longer table is slow to make and to scroll. The CSV has more.
MOST_ROWS_SHOWN = 1000
MOST_ROWS_IN_CSV = 100_000
MOST_VIEWS = 100
OWN_NAMES = ("group_by", "figure", "order", "limit", *parameters.LIST_FILTERS)


def read_view(scope: Scope, query: QueryDict) -> View:
    figure = parameters.text(query, "figure") or DEFAULT
    if figure not in FIGURES:
        raise Refusal(400, f"figure cannot be {figure!r}; use {', '.join(FIGURES)}")
    if "group_by" not in query:
        query = query.copy()
        query["group_by"] = first_group(scope.selection)
    return View(scope, Question.read(scope.selection, query, ROWS, figure), figure)


@project_page
def explore(request: HttpRequest, scope: Scope) -> HttpResponse:
    view = read_view(scope, request.GET)
    question = view.question
    ranking = rank(question.query, min(question.limit, MOST_ROWS_SHOWN), question.offset)
    context = {
        "view": view,
        "total": ranking.total.total,
        "figures": FIGURES,
        "selects": group_selects(view),
        "kept_fields": kept_fields(view),
        "saved": SavedView.objects.filter(project=scope.selection.project).order_by("name"),
        "current": saved_query(view, request.GET),
    }
    if ranking.total.total.calls:
        context |= table_context(view, ranking) | {"chart": chart_of(view, ranking), "leader": leader(view, ranking)}
    return show(request, scope, "explore", context)


def table_context(view: View, ranking: Ranking) -> dict[str, Any]:
    shown = len(ranking.groups)
    return {
        "table": table_of(view, ranking),
        "more_rows": shown < MOST_ROWS_SHOWN and min(shown * 4, MOST_ROWS_SHOWN),
        "most_in_csv": MOST_ROWS_IN_CSV,
    }


def leader(view: View, ranking: Ranking) -> dict[str, Any] | None:
    """The first row, if the table starts with the largest and that is a share of the whole."""
    figure, question = view.figure, view.question
    is_largest_first = question.order[0] == f"-{view.figure_name}" and not question.offset
    if not (figure.adds_up and is_largest_first and len(question.groups) == 1 and len(ranking.groups) > 1):
        return None
    (value,), summary = next(iter(ranking.groups.items()))
    part, whole = (float(figure.of(each) or 0) for each in (summary, ranking.total))
    if not 0 < part <= whole or value is None:
        return None
    return {"name": groups.shown(question.groups[0], value, question.selection), "share": part / whole}


def group_selects(view: View) -> list[dict[str, Any]]:
    """For each of the three menus, its choices and the one that is chosen."""
    chosen = view.question.groups
    tags = [TAG + key for key in names.tag_keys(view.scope.selection.project)]
    tags += [name for name in chosen if name.startswith(TAG) and name not in tags]
    sections = []
    for heading, members in (("Calls", groups.DIMENSIONS), ("Tags", tags), ("Time", groups.INTERVALS)):
        if members:
            sections.append((heading, [(name, groups.title(name)) for name in members]))
    padded = [*chosen, *[""] * MOST_GROUPS][:MOST_GROUPS]
    return [{"chosen": name, "sections": sections} for name in padded]


@project_page
def export(request: HttpRequest, scope: Scope) -> StreamingHttpResponse:
    """Every group of the view, and not only those that the page has room for."""
    question = read_view(scope, request.GET).question
    return StreamingHttpResponse(
        serializers.as_csv(question, rank(question.query, MOST_ROWS_IN_CSV)),
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": 'attachment; filename="explore.csv"'},
    )


def kept_fields(view: View) -> list[tuple[str, str]]:
    """The range and every filter, for the form that chooses the figure and the groups."""
    filters = view.question.selection.filters
    own = {name: list(filters.get(name, ())) for name in parameters.LIST_FILTERS}
    return addresses.as_fields(view.scope.address | own)


def saved_query(view: View, query: QueryDict) -> str:
    """The same for one view however it was reached. A range such as "7 days" moves on, in each reader's zone."""
    scope = view.scope
    address = scope.address | {name: parameters.values(query, name) for name in OWN_NAMES}
    changes: dict[str, Any] = {"figure": view.figure_name}
    if scope.preset:
        changes |= {"range": scope.preset, "tz": None}
    address = addresses.changed(address, changes) | {"group_by": list(view.question.groups) or [""]}
    return addresses.as_suffix(dict(sorted(address.items()))).removeprefix("?")


@project_page
def save(request: HttpRequest, scope: Scope) -> HttpResponse:
    project = scope.selection.project
    query = saved_query(read_view(scope, request.GET), request.GET)
    if request.method == "POST":
        name = " ".join((parameters.text(request.POST, "name") or "").split())
        views = SavedView.objects.filter(project=project)
        if not 0 < len(name) <= SavedView.LONGEST_NAME:
            messages.error(request, f"A view needs a name of up to {SavedView.LONGEST_NAME} characters.")
        elif views.exclude(name=name).count() >= MOST_VIEWS:
            messages.error(request, f"A project can have {MOST_VIEWS} views. Remove one first.")
        else:
            before = views.filter(name=name).values_list("query", flat=True).first()
            SavedView.objects.update_or_create(project=project, name=name, defaults={"query": query})
            done = "Saved" if before in (None, query) else "Replaced"
            messages.success(request, f"{done} the view “{name}”, for everyone in this project.")
    return redirect(f"{reverse('explore', args=[project.pk])}?{query}")


@project_page
def remove(request: HttpRequest, scope: Scope, pk: int) -> HttpResponse:
    project = scope.selection.project
    found = SavedView.objects.filter(project=project, pk=pk).first()
    if request.method == "POST" and found:
        found.delete()
        messages.success(request, f"Removed the view “{found.name}”.")
    return redirect(f"{reverse('explore', args=[project.pk])}?{request.GET.urlencode()}")
