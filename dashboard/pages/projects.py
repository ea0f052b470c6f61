from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from bills import sums
from dashboard.pages.frame import action_of, owners_page, show
from dashboard.pages.project_forms import ProjectForm, SettingsForm
from dashboard.scope import Scope
from ingest.models import StoredCall
from pipeline import jobs
from projects.models import Project, Role, User
from projects.roles import projects_of
from stats import summaries


def home(request: HttpRequest) -> HttpResponse:
    """Opens the project asked for, or else the first with calls or a bill. An empty one opens on Set-up."""
    mine = list(projects_of(request.user))
    wanted = [project for project in mine if str(project.pk) == request.GET.get("project")] or mine
    if not wanted:
        return redirect("new-project")
    for project in wanted:
        if has_calls(project) or sums.extent(project.pk):
            return redirect("overview", project.pk)
    return redirect("setup", wanted[0].pk)


def has_calls(project: Project) -> bool:
    """Retention deletes calls, but keeps their totals."""
    return StoredCall.objects.filter(project=project).exists() or summaries.extent(project) is not None


@transaction.atomic
def create(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":  # the two requests of a double click take turns, and make one project
        User.objects.select_for_update(no_key=True).get(username=request.user.get_username())
    form = ProjectForm(request.user, request.POST or None)
    if form.is_valid():
        form.save().members.create(user=request.user, role=Role.OWNER)
        return redirect("setup", form.instance.pk)
    return render(request, "pages/new_project.html", {"form": form})


@owners_page
@transaction.atomic
def settings(request: HttpRequest, scope: Scope) -> HttpResponse:
    # Its own copy, because a form that fails still changes its instance.
    projects = Project.objects.select_for_update(no_key=True) if request.POST else Project.objects.all()
    form = SettingsForm(request.user, request.POST or None, projects.get(pk=scope.selection.project.pk))
    if form.is_valid():
        form.instance.save(update_fields=form.Meta.fields)  # not the seal, which a worker may be moving
        messages.success(request, "Saved.")
        return redirect(scope.url("settings"))
    for field in form.fields.values():
        field.disabled = request.role != Role.OWNER  # type: ignore[attr-defined]
    return show(request, scope, "settings", {"form": form})


@owners_page
@action_of("settings")
def delete(request: HttpRequest, scope: Scope) -> HttpResponse:
    project = scope.selection.project
    if not project.simulated and request.POST.get("name") != project.name:
        messages.error(request, "Nothing was deleted: the name did not match.")
        return redirect(scope.url("settings"))
    jobs.delete_project(project)
    messages.success(request, f"Deleted {project.name}.")
    return redirect("home")
