from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse

from analysis.doubts import doubts_in
from analysis.explained import Explained
from analysis.outcomes.kinds import ANY_MISS
from dashboard import parameters
from dashboard.doubts import WORDING
from dashboard.export import calls_csv, records_file
from dashboard.filter_bar import OUTCOME_LABELS, FilterBar
from dashboard.pages.evidence import evidence, fix
from dashboard.pages.frame import project_page, show
from dashboard.pages.places import every_change
from dashboard.scope import Scope
from dashboard.templatetags.figures import milliseconds
from ingest import repeats, table
from ingest.call import Call
from pricing.cost import MILLION, Bill, Line
from projects.access import Refusal
from stats.agents import agent_apps
from stats.calls import dearest, explain, newest, numbered, pages
from stats.selection import Selection

PAGE_SIZE = 50
SORTS = {"time": "Latest", "cost": "Highest cost", "lost": "Most lost"}


class Working(NamedTuple):
    """How a call was priced: each line with its rate as shown, and the decimals of the columns."""

    bills: list[tuple[Bill, list[tuple[Line, Decimal]]]]
    rate_places: int
    usd_places: int


def matching(request: HttpRequest, scope: Scope) -> Selection:
    return parameters.narrowed_for_a_list(scope.selection, request.GET)


def with_id(request: HttpRequest, scope: Scope) -> list[Call] | None:
    """An id names few calls, so they are found whatever the range and filters. None if no id is asked for."""
    wanted = (parameters.text(request.GET, "id") or "").strip()
    if not wanted:
        return None
    project_id = scope.selection.project.pk
    return table.load(project_id, sorted(repeats.holders_of(project_id, wanted, PAGE_SIZE), reverse=True))


def pages_to_export(request: HttpRequest, scope: Scope) -> Iterable[list[Call]]:
    found = with_id(request, scope)
    return pages(matching(request, scope)) if found is None else [found]


def sorted_page(selection: Selection, sort: str, cursor: str | None) -> tuple[list[Call], str | None]:
    if sort not in SORTS:
        raise Refusal(400, f"sort must be one of {', '.join(SORTS)}")
    if sort == "time":
        return newest(selection, PAGE_SIZE, cursor)
    return dearest(selection, sort, PAGE_SIZE, cursor)


@project_page
def calls(request: HttpRequest, scope: Scope) -> HttpResponse:
    found, next_cursor, sort = with_id(request, scope), None, None
    if found is None:
        sort = parameters.text(request.GET, "sort") or "time"
        found, next_cursor = sorted_page(matching(request, scope), sort, request.GET.get("cursor"))
    outcomes = parameters.values(request.GET, "outcome")
    # The form's list can show one outcome. Several stay as they are, and it adds to them.
    kept_outcomes = outcomes if len(outcomes) > 1 else []
    bar = FilterBar(request, scope, "calls")
    context = {
        "items": explain(scope.selection.project, found),
        "next": next_cursor,
        "sort": sort,
        "sorts": SORTS,
        "only_misses": outcomes == [ANY_MISS],
        "outcomes": OUTCOME_LABELS,
        "kept_outcomes": kept_outcomes,
        "kept_fields": bar.fields({"outcome": kept_outcomes, "conversation": None, "id": None}),
    }
    return show(request, scope, "calls", context)


@project_page
def export(request: HttpRequest, scope: Scope) -> StreamingHttpResponse:
    return StreamingHttpResponse(
        calls_csv(scope.selection.project, pages_to_export(request, scope)),
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": 'attachment; filename="calls.csv"'},
    )


@project_page
def export_records(request: HttpRequest, scope: Scope) -> StreamingHttpResponse:
    return records_file(pages_to_export(request, scope))


@project_page
def call(request: HttpRequest, scope: Scope, pk: int) -> HttpResponse:
    project = scope.selection.project
    found = numbered(project, min(pk, 2**63 - 1))
    if found is None:
        raise Http404
    [item] = explain(project, [found])
    said_by_note = doubts_in(found.note or "")
    context = {
        "item": item,
        "call": item.call,
        "verdict": item.verdict,
        "evidence": evidence(item),
        "changes": every_change(item.places),
        "fix": fix(item, agent_apps(project).get(item.call.app)),
        "doubts": [WORDING[doubt] for doubt in item.doubts if doubt not in said_by_note],
        "details": details(item),
        "working": working(item),
    }
    return show(request, scope, "call", context)


def working(item: Explained) -> Working:
    rows, rates, amounts = [], [], [item.call.billed_usd]
    for bill in item.cost.bills:
        # A fee is for one search or request, where tokens are priced by the million.
        shown = [line.rate / MILLION if line.kind == "fee" else line.rate for line in bill.lines]
        rows.append((bill, list(zip(bill.lines, shown, strict=True))))
        rates += shown
        for line in bill.lines:
            amounts += [line.usd, line.uncached_usd]
    return Working(rows, exact_places(rates), exact_places(amounts))


def exact_places(amounts: Iterable[Decimal | None]) -> int:
    """The working rounds nothing, so its columns have as many decimals as their longest amount."""
    decimals = [f"{amount.normalize():f}".partition(".")[2] for amount in amounts if amount]
    return max([2, *map(len, decimals)])


def details(item: Explained) -> list[tuple[str, str]]:
    call = item.call
    has_fee = any(line.kind == "fee" for line in item.cost.lines)
    known = {
        "Id": call.id,
        "Request id": call.request_id,
        "Tokens": f"{call.fresh:,} fresh, {call.read:,} read, {call.write:,} written, {call.output:,} output",
        "Reported by": call.source,
        "Provider": item.model.provider,
        "Tier": call.tier,
        "Region": call.region,
        "Web searches": call.searches and f"{call.searches:,}{'' if has_fee else ', at no known fee'}",
        "Conversation": call.conversation,
        "Coding agent": call.coding_agent,
        "Agent": call.agent,
        "User": call.user,
        "Release": call.release,
        "Kind": call.kind,
        "Duration": call.duration_ms and milliseconds(call.duration_ms),
        "First token": call.first_token_ms and milliseconds(call.first_token_ms),
        "Provider's diagnosis": call.miss_reason and call.miss_reason.replace("_", " "),
        **{f"Tag: {key}": value for key, value in (call.tags or {}).items()},
    }
    return [(name, value) for name, value in known.items() if value]
