"""What the filter bar's pickers offer for the text typed so far."""

import sys

from django.http import HttpRequest, JsonResponse
from django.views.decorators.cache import never_cache

from dashboard import parameters
from dashboard.pages.frame import project_page
from dashboard.scope import Scope
from projects.access import Refusal
from projects.models import Project
from stats import names
from stats.dimensions import TAG
from stats.search import MOST_MATCHES, Matches, search

DIMENSIONS = ("app", "model", "user", "release")
# Microseconds in about 8,000 years, which is also more than any label's number.
LATEST_CURSOR = 25 * 10**16


@never_cache
@project_page
def choices(request: HttpRequest, scope: Scope) -> JsonResponse:
    try:
        found = matches(scope.selection.project, request.GET)
    except Refusal as refusal:
        return refusal.as_json()
    return JsonResponse(
        {
            "values": found.values[:MOST_MATCHES],
            "more": len(found.values) > MOST_MATCHES,
            # As text, since JavaScript would round so large a number.
            "next": None if found.next is None else str(found.next),
        }
    )


def matches(project: Project, query: parameters.Query) -> Matches:
    name = parameters.text(query, "of") or ""
    text = parameters.text(query, "q") or ""
    if name == "tz":
        return zones(project, text)
    if name == "tag":
        return containing(names.tag_keys(project, sys.maxsize), text)
    if name not in DIMENSIONS and not name.startswith(TAG):
        raise Refusal(400, f"of must be one of {', '.join(DIMENSIONS)}, tag, tag.NAME or tz")
    return search(project, name, text, read_cursor(query))


def zones(project: Project, text: str) -> Matches:
    usual_first = dict.fromkeys([project.timezone, "UTC", *parameters.zone_names()])
    return containing(list(usual_first), text.strip().replace(" ", "_"))


def containing(values: list[str], text: str) -> Matches:
    found = [value for value in values if text.casefold() in value.casefold()]
    if text:
        found.sort(key=len)
    return Matches(found)


def read_cursor(query: parameters.Query) -> int | None:
    cursor = parameters.text(query, "cursor")
    if cursor is None:
        return None
    if not cursor.isdecimal() or len(cursor) > len(str(LATEST_CURSOR)) or int(cursor) > LATEST_CURSOR:
        raise Refusal(400, "cursor must be the `next` of an earlier answer")
    return int(cursor)
