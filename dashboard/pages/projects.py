from django import forms
from django.contrib import messages
from django.db.models import Exists, OuterRef
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from analysis import jobs
from dashboard.pages.frame import project_page, show
from dashboard.parameters import zone_names
from dashboard.scope import Scope
from ingest.models import StoredCall
from projects.models import Project


class ProjectForm(forms.ModelForm):  # type: ignore[type-arg]
    timezone = forms.ChoiceField(
        label="Time zone", choices=lambda: [(name, name) for name in zone_names()], initial="UTC"
    )

    class Meta:
        model = Project
        fields = ["name", "timezone", "retention_days"]


def home(request: HttpRequest) -> HttpResponse:
    with_calls = Project.objects.filter(Exists(StoredCall.objects.filter(project=OuterRef("pk"))))
    project = with_calls.first() or Project.objects.first()
    return redirect("overview", project.pk) if project else redirect("new-project")


def create(request: HttpRequest) -> HttpResponse:
    form = ProjectForm(request.POST or None)
    if form.is_valid():
        return redirect("setup", form.save().pk)
    return render(request, "pages/new_project.html", {"form": form, "projects": Project.objects.all()})


@project_page
def settings(request: HttpRequest, scope: Scope) -> HttpResponse:
    # Its own copy, because a form that fails still changes its instance.
    form = ProjectForm(request.POST or None, instance=Project.objects.get(pk=scope.selection.project.pk))
    if form.is_valid():
        form.save()
        messages.success(request, "Saved.")
        return redirect(scope.url("settings"))
    return show(request, scope, "settings", {"form": form})


@require_POST
@project_page
def delete(request: HttpRequest, scope: Scope) -> HttpResponse:
    project = scope.selection.project
    if not project.simulated and request.POST.get("name") != project.name:
        messages.error(request, "Nothing was deleted: the name did not match.")
        return redirect(scope.url("settings"))
    jobs.delete_project(project)
    messages.success(request, f"Deleted {project.name}.")
    return redirect("home")
