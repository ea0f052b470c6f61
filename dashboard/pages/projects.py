from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import date, pluralize
from django.utils.timezone import localtime, now

from bills import sums
from dashboard.pages.frame import action_of, owners_page, show
from dashboard.parameters import zone_names
from dashboard.scope import Scope
from ingest.models import StoredCall
from pipeline import jobs
from projects.models import Project, Role, User
from projects.roles import projects_of
from stats import summaries


class ProjectForm(forms.ModelForm):  # type: ignore[type-arg]
    timezone = forms.ChoiceField(
        label="Time zone", choices=lambda: [(name, name) for name in zone_names()], initial="UTC"
    )

    class Meta:
        model = Project
        fields = ["name", "timezone"]

    def __init__(self, user: Any, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.user = user

    def clean_name(self) -> str:
        """Only someone's own projects are in the way, so the answer says nothing about anyone else's."""
        name: str = self.cleaned_data["name"]
        if name == self.instance.name:
            return name
        for namesake in projects_of(self.user).filter(name=name):
            owners = namesake.owners()
            if self.user.pk in owners or (self.user.is_superuser and not owners):
                raise forms.ValidationError("You already have a project with this name.")
        return name


class SettingsForm(ProjectForm):
    class Meta(ProjectForm.Meta):
        fields = [*ProjectForm.Meta.fields, "retention_days"]

    def clean_retention_days(self) -> int | None:
        """Deleting cannot be undone, so a period that would begin to delete at once is asked for twice."""
        days: int | None = self.cleaned_data["retention_days"]
        if not days or days == self.instance.retention_days or self.data.get("confirmed_days") == str(days):
            return days
        limit = localtime(now() - timedelta(days=days), self.instance.zone)
        if older := StoredCall.objects.filter(project=self.instance, started_at__lt=limit).count():
            self.confirming = days
            calls = f"{older:,} call{pluralize(older)} from before {date(limit, 'j M Y')}"
            raise forms.ValidationError(f"Not saved yet: this deletes {calls} for good.")
        return days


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
def settings(request: HttpRequest, scope: Scope) -> HttpResponse:
    # Its own copy, because a form that fails still changes its instance.
    form = SettingsForm(request.user, request.POST or None, instance=Project.objects.get(pk=scope.selection.project.pk))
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
