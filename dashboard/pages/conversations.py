from datetime import datetime
from decimal import Decimal
from typing import Any

from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse

from analysis.outcomes.kinds import Basis
from analysis.outcomes.rules import in_order
from dashboard import parameters
from dashboard.charts import threads
from dashboard.charts.context import Axis, context_over_time
from dashboard.charts.figure import Figure, colour, upright
from dashboard.pages.evidence import evidence
from dashboard.pages.frame import project_page, show
from dashboard.scope import Scope
from ingest.call import Call
from pipeline.facts import conversation_key
from pipeline.models import Conversation
from stats import calls
from stats.context import Point, compactions_in, points_of
from stats.conversations import SORTS, listed
from stats.selection import Selection

PAGE_SIZE = 50
MOST_USERS = 5
MOST_DIGITS = 15
CALLS_IN_A_TIMELINE = 500
LARGE_PROMPT = 200_000


@project_page
def conversations(request: HttpRequest, scope: Scope) -> HttpResponse:
    sort = request.GET.get("sort", "")
    sort = sort if sort in SORTS else "lost"
    asked = number_or_none(request.GET.get("page", "")) or 1
    rows, total = listed(scope.selection, sort, PAGE_SIZE, (asked - 1) * PAGE_SIZE)
    pages = Paginator(range(total), PAGE_SIZE).get_page(asked)
    if total and pages.number != asked:
        rows, _ = listed(scope.selection, sort, PAGE_SIZE, pages.start_index() - 1)
    context = {
        "rows": rows,
        "pages": pages,
        "sort": sort,
        "has_any": total or Conversation.objects.filter(project=scope.selection.project).exists(),
    }
    return show(request, scope, "conversations", context)


@project_page
def timeline(request: HttpRequest, scope: Scope) -> HttpResponse:
    project = scope.selection.project
    name = parameters.text(request.GET, "id") or ""
    conversation = get_object_or_404(Conversation, project=project, key=conversation_key(name))
    whole = Selection.whole(project).where("conversation", name)
    marked_pk = number_or_none(request.GET.get("call", ""))
    parts = Paginator(range(calls.rows_in(whole).count()), CALLS_IN_A_TIMELINE)
    part = parts.get_page(request.GET.get("page") or part_with(whole, marked_pk))
    shown = in_order(calls.oldest(whole, CALLS_IN_A_TIMELINE, skip=max(part.start_index() - 1, 0)))
    if not shown:
        raise Http404

    steps = as_steps(scope, shown, part.start_index())
    marked = next((step for step in steps if step.item.call.pk == marked_pk), None)
    chart = threads.timeline(steps)
    if marked:
        highlight(chart, marked.number)
    no_filters = dict.fromkeys(scope.selection.filters)
    context = {
        "conversation": conversation,
        "part": part,
        "chart": chart,
        "marked": marked,
        "marked_evidence": marked and evidence(marked.item),
        "calls_url": scope.url("calls", **no_filters, range="all", conversation=name),
        "misses": [(step.item, evidence(step.item)) for step in steps if step.missed],
        "steps": steps,
        "users": sorted({call.user for call in shown if call.user})[:MOST_USERS],
        "noun": "session" if any(call.coding_agent for call in shown) else "conversation",
        "growth": growth(scope, points_of(project, name)),
    }
    return show(request, scope, "conversation", context)


def growth(scope: Scope, points: list[Point]) -> dict[str, Any] | None:
    """How the context grew over the whole conversation, whichever part of it is listed."""
    if len(points) < 2:
        return None
    project, suffix, axis = scope.selection.project, scope.suffix, Axis(points)
    by_subagents = [point for point in points if point.agent]
    return {
        "chart": context_over_time(axis, lambda point: reverse("call", args=[project.pk, point.pk]) + suffix),
        "calls": len(points),
        "peak": max(point.context for point in points),
        "large_prompt": LARGE_PROMPT,
        "large_usd": cost_of([point for point in points if point.context > LARGE_PROMPT]),
        "compactions": len(compactions_in(points)),
        "breaks": len(axis.breaks),
        "longest_break": max((pause.seconds for pause in axis.breaks), default=None),
        "subagents": len({point.agent for point in by_subagents}),
        "subagents_usd": cost_of(by_subagents),
    }


def cost_of(points: list[Point]) -> Decimal:
    return sum((point.cost_usd for point in points), Decimal(0))


def part_with(whole: Selection, pk: int | None) -> int:
    """The number of the part of the timeline that holds this call. The first, if none does."""
    earlier = calls.count_before(whole, pk) if pk else None
    return (earlier or 0) // CALLS_IN_A_TIMELINE + 1


def as_steps(scope: Scope, shown: list[Call], first_number: int) -> list[threads.Step]:
    project = scope.selection.project
    steps = []
    last_start: dict[str | None, datetime] = {}
    for number, item in enumerate(calls.explain(project, shown), first_number):
        call, gap = item.call, None
        if call.agent in last_start:
            gap = (call.started_at - last_start[call.agent]).total_seconds()
        elif first_number > 1 and item.verdict and item.verdict.basis == Basis.THREAD:
            gap = item.verdict.gap_seconds  # the call before it is in an earlier part
        last_start[call.agent] = call.started_at
        url = reverse("call", args=[project.pk, call.pk]) + scope.suffix
        steps.append(threads.Step(number, item, url, gap))
    return steps


def highlight(chart: Figure, number: int) -> None:
    layout = chart["layout"]
    layout.setdefault("shapes", []).append(upright(number, "accent", "solid", layer="below"))
    note = {"x": number, "y": 0.8, "yref": "paper", "text": f"Call {number:,}", "showarrow": False}
    style = {"bgcolor": colour("accent"), "font": {"color": colour("on-accent")}}
    layout.setdefault("annotations", []).append(note | style)


def number_or_none(text: str) -> int | None:
    """A page or a call that is not a number opens the first page."""
    return int(text) if text.isdecimal() and len(text) <= MOST_DIGITS else None
