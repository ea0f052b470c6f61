"""What every page of a project shares: finding the project, reading the URL, and refreshing."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.utils.functional import SimpleLazyObject

from dashboard.filter_bar import FilterBar
from dashboard.pages import tabs
from dashboard.pages.zones import in_readers_zone
from dashboard.scope import Scope
from pipeline import jobs
from pipeline.status import status_of
from projects.access import Refusal
from projects.models import Project, Role
from projects.roles import role_in

View = Callable[..., HttpResponseBase]


def project_page(view: View, to_change: Role = Role.MEMBER) -> View:
    """Any role may look, and only `to_change` may POST. The view takes a Scope in place of the project's id."""

    @wraps(view)
    def wrapper(request: HttpRequest, project_id: int, **arguments: Any) -> HttpResponseBase:
        project = get_object_or_404(Project, pk=project_id)
        if (role := role_in(project, request.user)) is None:
            raise Http404  # a stranger does not learn that the project exists
        if request.method not in ("GET", "HEAD") and not role.covers(to_change):
            raise PermissionDenied(f"You are a {role.value} of this project. Only {to_change.value}s can change this.")
        request.role = role  # type: ignore[attr-defined]
        if "X-Probe" in request.headers:  # a page that is holding back its refresh only asks whether we are there
            return HttpResponse(status=204)
        try:
            scope = Scope.read(project, in_readers_zone(request, project))
            with timezone.override(scope.selection.zone):
                return view(request, scope, **arguments)
        except Refusal as refusal:
            return show(request, Scope.read(project, {}), "bad_request", {"problem": str(refusal)}, refusal.status)

    return wrapper


def owners_page(view: View) -> View:
    return project_page(view, to_change=Role.OWNER)


def action_of(page: str) -> Callable[[View], View]:
    """For an address that only takes a form. Opening it, as after an error or signing in again, leads to `page`."""

    def decorate(view: View) -> View:
        @wraps(view)
        def wrapper(request: HttpRequest, scope: Scope, **arguments: Any) -> HttpResponseBase:
            if request.method != "POST":
                return redirect(scope.url(page))
            return view(request, scope, **arguments)

        return wrapper

    return decorate


def show(request: HttpRequest, scope: Scope, name: str, context: dict[str, Any], status: int = 200) -> HttpResponse:
    project, role = scope.selection.project, request.role  # type: ignore[attr-defined]
    frame = {
        "scope": scope,
        "project": project,
        "page": name,
        "tab": tabs.TAB_OF_PAGE.get(name),
        "tabs": tabs.main_tabs(scope, name),
        "subtabs": tabs.subtabs(scope, name, role),
        "bar": FilterBar(request, scope, name),
        "can_edit": role.covers(Role.MEMBER),
        "is_owner": role.covers(Role.OWNER),
        "status": SimpleLazyObject(lambda: status_of(project)),
    }
    return render(request, f"pages/{name}.html", frame | context, status=status)


def live(request: HttpRequest, scope: Scope, name: str, build: Callable[[Scope], dict[str, Any]]) -> HttpResponse:
    """A page that polls. While nothing has changed, the answer is empty and no figures are read."""
    project = scope.selection.project
    revision, status = jobs.revision(project), status_of(project)
    stamp = f"{revision}-{status.pending:d}{status.lacks_a_worker:d}-{scope.now:%d%H}"
    if request.headers.get("X-Stamp") == stamp:
        return HttpResponse(status=204)
    return show(request, scope, name, {"stamp": stamp, "status": status} | build(scope))
