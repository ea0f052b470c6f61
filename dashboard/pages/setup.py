from typing import Any, NamedTuple

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache

from analysis.doubts import Doubt
from dashboard import client_wheel
from dashboard.doubts import WORDING, Wording
from dashboard.pages.frame import project_page, show
from dashboard.pages.keys import new_key
from dashboard.scope import Scope
from ingest.models import Rejection
from projects.links import site_url
from projects.models import Project
from stats import doubts, names
from stats.calls import explain, newest
from stats.selection import Selection

LATEST = 5
MOST_SOURCES = 10


class KindOfDoubt(NamedTuple):
    wording: Wording
    calls: int
    rows: list[doubts.Doubted]
    more_sources: int


@never_cache
@project_page
def setup(request: HttpRequest, scope: Scope) -> HttpResponse:
    context = new_key(request, scope.selection.project)
    context |= {"key": context["secret"] if context["can_send"] else "YOUR_KEY", "url": site_url(request)}
    context["wheel"] = f"{context['url']}/client/{client_wheel.file_name()}"
    context["notes"] = notes_on_names(scope.selection.project)
    context |= {"doubts": doubts_by_kind(scope.selection.project), "most_doubts": doubts.LATEST}
    return show(request, scope, "setup", context | latest(scope))


@project_page
def arrivals(request: HttpRequest, scope: Scope) -> HttpResponse:
    return render(request, "parts/arrivals.html", {"scope": scope, "project": scope.selection.project} | latest(scope))


def doubts_by_kind(project: Project) -> list[KindOfDoubt]:
    by_doubt: dict[str, list[doubts.Doubted]] = {}
    for row in doubts.by_source(project):
        by_doubt.setdefault(row.doubt, []).append(row)
    kinds = []
    for doubt, rows in by_doubt.items():
        calls = sum(row.calls for row in rows)
        kinds.append(KindOfDoubt(WORDING[Doubt(doubt)], calls, rows[:MOST_SOURCES], len(rows[MOST_SOURCES:])))
    return kinds


def notes_on_names(project: Project) -> list[str]:
    """No call is refused for a name, but some lists cannot hold any number of them."""
    notes = []
    if len(names.values_of(project, "app", settings.MAX_APPS + 1)) > settings.MAX_APPS:
        notes.append(
            f"The project has more than {settings.MAX_APPS:,} apps (CACHEMETER_MAX_APPS). Alerts watch that many, "
            "and /metrics groups the cheapest under “other”."
        )
    if len(names.values_of(project, "model", settings.MAX_MODELS + 1)) > settings.MAX_MODELS:
        notes.append(
            f"The project has more than {settings.MAX_MODELS:,} models (CACHEMETER_MAX_MODELS). "
            "/metrics groups the cheapest under “other”."
        )
    if len(names.tag_keys(project, settings.MAX_TAG_KEYS + 1)) > settings.MAX_TAG_KEYS:
        notes.append(
            f"The project has more than {settings.MAX_TAG_KEYS:,} tag keys (CACHEMETER_MAX_TAG_KEYS). "
            "The CSV export has columns for that many, and JSON Lines has them all."
        )
    for tag in names.tags_left_out(project):
        notes.append(f"The tag “{tag}” has many values, so a long range is slower to filter or group by it.")
    return notes


def latest(scope: Scope) -> dict[str, Any]:
    project = scope.selection.project
    calls, _ = newest(Selection.whole(project), LATEST)
    return {
        "items": explain(project, calls),
        "rejections": Rejection.objects.filter(project=project).order_by("-last_at"),
    }
