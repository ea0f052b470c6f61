"""The read API."""

from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from typing import Annotated, Any, Literal

from django.contrib.auth.decorators import login_not_required
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse, StreamingHttpResponse
from django.utils import timezone
from ninja import Field, Path, Query, Schema
from ninja.errors import ValidationError
from ninja.security import HttpBearer

from analysis.advice.months import MONTH_DAYS
from analysis.periods import bucket_of
from analysis.replay.results import Replay
from dashboard import conversation_list, parameters, serializers
from dashboard.advisor import serializers as advisor_serializers
from dashboard.alerts import answer as alerts_answer
from dashboard.api.reference import DocumentedApi
from dashboard.changes import answer as changes_answer
from dashboard.changes import comparison
from dashboard.explore import serializers as explore_serializers
from dashboard.explore.question import MOST_ROWS, Question
from dashboard.export import records_file
from dashboard.reconciliation import answer as reconciliation_answer
from dashboard.reports.files import as_file
from dashboard.scope import end_at_present
from ingest.values import EPOCH
from pipeline import jobs
from projects.access import Refusal, authorize, database_away
from projects.models import KeyScope, Project
from stats import replays, summaries
from stats.advice import advise
from stats.calls import explain, newest, pages
from stats.selection import Selection

MOST_CALLS = 10_000
DEFAULT_ROWS = 100
Interval = Literal["hour", "day", "month"]


class ReadKey(HttpBearer):
    def __call__(self, request: HttpRequest) -> Project:
        return self.authenticate(request, "")

    def authenticate(self, request: HttpRequest, token: str) -> Project:
        return authorize(request, KeyScope.READ)


api = DocumentedApi(auth=ReadKey(), docs_url=None)


class Range(Schema):
    start: str | None = Field(None, alias="from", description="A date or an instant, inclusive.")
    to: str | None = Field(None, description="A date or an instant, exclusive.")
    tz: str | None = Field(None, description="Default: the project's time zone.")

    def select(self, request: Any) -> Selection:
        return parameters.selection(request.auth, request.GET)


class Filters(Range):
    app: str | None = None
    model: str | None = None
    release: str | None = None
    provider: str | None = None
    user: str | None = None
    agent: str | None = None
    coding_agent: str | None = None
    tag: str | None = Field(None, description="A tag's key; goes with tag_value. For several tags, use tag.NAME=VALUE.")
    tag_value: str | None = None
    without: str | None = Field(None, description="A filter's name, for the calls that have no value for it.")


class ListFilters(Filters):
    outcome: str | None = Field(None, description="An outcome, `lost` for any miss, or `unread`.")
    prompt_size: str | None = Field(None, description="A range of tokens, such as 100k-200k.")
    conversation: str | None = None


@api.exception_handler(Refusal)
def refused(request: HttpRequest, refusal: Any) -> HttpResponse:
    response: HttpResponse = refusal.as_json()
    return response


@api.exception_handler(ValidationError)
def invalid(request: HttpRequest, error: Any) -> HttpResponse:
    return Refusal(400, "; ".join(f"{fault['loc'][-1]}: {fault['msg']}" for fault in error.errors)).as_json()


@api.exception_handler(OperationalError)
@api.exception_handler(InterfaceError)
def away(request: HttpRequest, error: Any) -> HttpResponse:
    return database_away(error).as_json()


# Each route asks what is pending before it reads, so that "pending": false vouches for its figures.


@api.get("/summary")
def summary(request: HttpRequest, filters: Query[Filters]) -> dict[str, Any]:
    selection = filters.select(request)
    return {"pending": jobs.is_pending(selection.project), **serializers.figures(summaries.summary(selection))}


@api.get("/series")
def series(request: HttpRequest, filters: Query[Filters], interval: Interval = "day") -> dict[str, Any]:
    selection = filters.select(request)
    return {
        "pending": jobs.is_pending(selection.project),
        "results": [
            {"start": start.astimezone(selection.zone).isoformat(), **serializers.figures(found)}
            for start, found in summaries.series(selection, interval).items()
        ],
    }


@api.get("/query")
def query(
    request: HttpRequest,
    filters: Query[ListFilters],
    group_by: Annotated[str, Query(description="Up to three groups, with commas.", example="user,tag.team")] = "",
    order: Annotated[str, Query(description="Figures or groups. A minus puts the largest first.")] = "",
    limit: Annotated[int, Query(description=f"From 1 to {MOST_ROWS:,}.")] = DEFAULT_ROWS,
    offset: Annotated[int, Query(description="Groups to skip. They are in `rest`.")] = 0,
) -> dict[str, Any]:
    parameters.refuse_unknown(request.GET, *parameters.LIST_FILTERS, "group_by", "order", "limit", "offset")
    question = Question.read(filters.select(request), request.GET, DEFAULT_ROWS)
    pending = jobs.is_pending(question.selection.project)
    return {"pending": pending, **explore_serializers.as_json(question, question.answer())}


@api.get("/calls")
def calls(
    request: HttpRequest,
    filters: Query[ListFilters],
    limit: Annotated[int, Query(description=f"From 1 to {MOST_CALLS:,}.")] = 1000,
    cursor: Annotated[str | None, Query(description="The `next` of an earlier answer.")] = None,
) -> dict[str, Any]:
    if not 1 <= limit <= MOST_CALLS:
        raise Refusal(400, f"limit must be from 1 to {MOST_CALLS:,}")
    selection = filters.select(request)
    project = selection.project
    pending = jobs.is_pending(project)
    found, next_cursor = newest(parameters.narrowed_for_a_list(selection, request.GET), limit, cursor)
    results = [serializers.call(item) for item in explain(project, found)]
    return {"pending": pending, "results": results, "next": next_cursor}


@api.get("/changes")
def changes(
    request: HttpRequest,
    filters: Query[Filters],
    previous_from: Annotated[str, Query(description="Default: the range of equal length before.")] = "",
    previous_to: str = "",
) -> dict[str, Any]:
    return answered(request, filters, changes_answer.changes)


@api.get("/conversations")
def conversations(
    request: HttpRequest,
    filters: Query[Filters],
    sort: Annotated[str, Query(description="`lost`, `cost`, `misses`, `calls` or `recent`.")] = "lost",
    limit: Annotated[int, Query(description="From 1 to 10,000.")] = conversation_list.USUAL_LIMIT,
    cursor: Annotated[str | None, Query(description="The `next` of an earlier answer.")] = None,
) -> dict[str, Any]:
    return answered(request, filters, conversation_list.document)


@api.get("/compare")
def compare(
    request: HttpRequest,
    filters: Query[Filters],
    date: Annotated[str, Query(description="In place of a release: the day or instant to compare around.")] = "",
) -> dict[str, Any]:
    return answered(request, filters, comparison.compare)


@api.get("/alerts")
def alerts(
    request: HttpRequest,
    filters: Query[Range],
    app: str | None = None,
    limit: Annotated[int, Query(description="From 1 to 1,000.")] = alerts_answer.USUAL_ROWS,
    offset: int = 0,
) -> dict[str, Any]:
    return answered(request, filters, alerts_answer.alerts)


@api.get("/reconciliation")
def reconciliation(
    request: HttpRequest, filters: Query[Range], provider: str | None = None, model: str | None = None
) -> dict[str, Any]:
    return answered(request, filters, reconciliation_answer.of_a_request)


@api.get("/export")
def export(request: HttpRequest, filters: Query[Filters]) -> StreamingHttpResponse:
    return records_file(pages(filters.select(request)))


@api.get("/replay")
def replay(request: HttpRequest, filters: Query[Filters]) -> JsonResponse:
    return replayed(filters.select(request), advisor_serializers.replay)


@api.get("/advice")
def advice(request: HttpRequest, filters: Query[Filters]) -> JsonResponse:
    selection, now = filters.select(request), timezone.now()
    if selection.start is None:
        # From a whole bucket, so that asking again is the same question.
        end = min(selection.end or now, now)
        selection = replace(selection, start=bucket_of(max(end, EPOCH) - timedelta(days=MONTH_DAYS)))
        selection = replace(selection, end=selection.end or end_at_present(now, summaries.extent(selection.project)))
    return replayed(selection, lambda found: advisor_serializers.advice(advise(selection, found, now)))


@api.get("/reports/{month}")
def report(
    request: HttpRequest,
    month: Annotated[str, Path(example="2026-11", description="With .csv or .pdf after it for those forms.")],
    tz: Annotated[str, Query(description="Default: the project's time zone.")] = "",
    revision: Annotated[str, Query(description="An issued revision's number. Default: the current figures.")] = "",
    by_tag: Annotated[str, Query(description="The tag that a PDF charges back by.")] = "",
) -> HttpResponse:
    """A month such as 2026-11, as JSON; or 2026-11.csv or 2026-11.pdf."""
    return as_file(request.auth, month, {"tz": tz, "revision": revision, "by_tag": by_tag})  # type: ignore[attr-defined]


def answered(
    request: HttpRequest, filters: Range, document: Callable[[Selection, parameters.Query], dict[str, Any]]
) -> dict[str, Any]:
    selection = filters.select(request)
    return {"pending": jobs.is_pending(selection.project), **document(selection, request.GET)}


def replayed(selection: Selection, document: Callable[[Replay], dict[str, Any]]) -> JsonResponse:
    pending = jobs.is_pending(selection.project)
    answer = replays.ask(selection)
    if answer.replay is None:
        return JsonResponse({"pending": True, "progress": answer.share_done}, status=202, headers={"Retry-After": "1"})
    return JsonResponse({"pending": pending or not answer.is_current, **document(answer.replay)})


urls = api.urls
for view in filter(None, (route.callback for route in urls[0])):
    login_not_required(view)  # these take a key instead
