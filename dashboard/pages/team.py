from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.views.decorators.cache import never_cache

from dashboard.pages.frame import action_of, owners_page, show
from dashboard.scope import Scope
from projects.links import site_url
from projects.models import Invitation, Role, User


@never_cache
@owners_page
def team(request: HttpRequest, scope: Scope) -> HttpResponse:
    project, role = scope.selection.project, request.POST.get("role")
    # The link is shown in this response only, like a key.
    token = Invitation.issue(project, Role(role), request.user) if role in Role.values else None
    context = {
        "link": token and site_url(request) + reverse("join", args=[token]),
        "members": project.members.select_related("user").order_by("user__username"),
        "administrators": User.objects.filter(is_superuser=True, is_active=True).order_by("username"),
        "invitations": Invitation.open().filter(project=project).order_by("pk"),
        "roles": Role.choices,
    }
    return show(request, scope, "team", context)


@owners_page
@action_of("team")
def withdraw(request: HttpRequest, scope: Scope, pk: int) -> HttpResponse:
    Invitation.objects.filter(project=scope.selection.project, pk=pk).delete()
    return redirect(scope.url("team"))


@owners_page
@action_of("team")
@transaction.atomic
def member(request: HttpRequest, scope: Scope, pk: int) -> HttpResponse:
    project, role = scope.selection.project, request.POST.get("role")
    owners = list(project.members.select_for_update().filter(role=Role.OWNER))
    found = get_object_or_404(project.members, pk=pk)
    stays_owner = role == Role.OWNER and "remove" not in request.POST
    if owners == [found] and not stays_owner and not getattr(request.user, "is_superuser", False):
        messages.error(request, "A project needs an owner. Make someone else one first.")
    elif "remove" in request.POST:
        found.delete()
        # They may have kept the link of one.
        Invitation.objects.filter(project=project, issued_by=found.user).delete()
        messages.success(
            request, f"Removed {found.user.username}. Keys that they know still work until you revoke them."
        )
        if found.user == request.user:
            return redirect("home")
    elif role in Role.values:
        found.role = role
        found.save()
        if role != Role.OWNER:
            Invitation.objects.filter(project=project, issued_by=found.user).delete()
        messages.success(request, "Saved.")
    return redirect(scope.url("team"))
