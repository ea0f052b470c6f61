from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils import timezone
from django.views.decorators.cache import never_cache

from dashboard import parameters
from dashboard.pages.frame import action_of, project_page, show
from dashboard.scope import Scope
from projects.models import ApiKey, KeyScope, Project


def new_key(request: HttpRequest, project: Project) -> dict[str, Any]:
    """The secret is shown in this response only: it is kept nowhere, not even in the session."""
    wanted, name = request.POST.get("scope"), (parameters.text(request.POST, "name") or "")[:100]
    secret = ApiKey.issue(project, wanted, name, maker=request.user) if wanted in KeyScope.values else None
    return {"secret": secret, "can_send": secret and wanted != KeyScope.READ, "scopes": KeyScope.choices}


@never_cache
@project_page
def keys(request: HttpRequest, scope: Scope) -> HttpResponse:
    project = scope.selection.project
    newest_first = project.keys.select_related("maker").order_by("-revoked_at", "-created_at")
    context = new_key(request, project) | {"keys": newest_first}
    return show(request, scope, "keys", context)


@project_page
@action_of("keys")
def revoke(request: HttpRequest, scope: Scope, pk: int) -> HttpResponse:
    key = get_object_or_404(scope.selection.project.keys, pk=pk)
    key.revoked_at = key.revoked_at or timezone.now()
    key.save(update_fields=["revoked_at"])
    messages.success(request, f"Revoked {key.hint}….")
    return redirect(scope.url("keys"))
