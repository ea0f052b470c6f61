"""What every page of a project shares: finding the project, reading the URL, and refreshing."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, render
from django.utils import timezone
from django.utils.functional import SimpleLazyObject

from analysis import jobs
from analysis.status import status_of
from dashboard.scope import Scope
from projects.access import Refusal
from projects.models import Project

View = Callable[..., HttpResponseBase]


def project_page(view: View) -> View:
    """The view takes a Scope in place of the project's id."""

    @wraps(view)
    def wrapper(request: HttpRequest, project_id: int, **arguments: Any) -> HttpResponseBase:
        project = get_object_or_404(Project, pk=project_id)
        with timezone.override(project.zone):
            try:
                return view(request, Scope.read(project, request.GET), **arguments)
            except Refusal as refusal:
                context = {"problem": str(refusal)}
                return show(request, Scope.read(project, {}), "bad_request", context, refusal.status)

    return wrapper


def show(request: HttpRequest, scope: Scope, name: str, context: dict[str, Any], status: int = 200) -> HttpResponse:
    project = scope.selection.project
    frame = {"scope": scope, "project": project, "projects": Project.objects.all(), "page": name}
    frame["status"] = SimpleLazyObject(lambda: status_of(project))
    return render(request, f"pages/{name}.html", frame | context, status=status)


def live(request: HttpRequest, scope: Scope, name: str, build: Callable[[Scope], dict[str, Any]]) -> HttpResponse:
    """A page that polls. While nothing has changed, the answer is empty and no figures are read."""
    project = scope.selection.project
    revision, status = jobs.revision(project), status_of(project)
    stamp = f"{revision}-{status.pending:d}{status.worker_is_silent:d}-{scope.now:%d%H}"
    if request.headers.get("X-Stamp") == stamp:
        return HttpResponse(status=204)
    return show(request, scope, name, {"stamp": stamp, "status": status} | build(scope))
