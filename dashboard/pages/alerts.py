from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.utils import timezone

from dashboard.alerts import watch, wording
from dashboard.alerts.answer import history
from dashboard.alerts.rules import RULES
from dashboard.models import Alert, AlertSetting, Delivery, Destination
from dashboard.pages.alert_forms import DestinationForm, SettingForm
from dashboard.pages.frame import action_of, owners_page, project_page, show
from dashboard.scope import Scope
from projects.links import site_url

PAGE_SIZE = 25
LATEST_DELIVERIES = 15
FAILURES_SHOWN_FOR = timedelta(days=7)


@project_page
def alerts(request: HttpRequest, scope: Scope) -> HttpResponse:
    project = scope.selection.project
    chosen = AlertSetting.objects.filter(project=project)
    if request.POST.get("remove", "").isdecimal():
        chosen.filter(pk=request.POST["remove"]).delete()
        watch.apply_settings(project, timezone.now())
        return redirect(scope.url("alerts"))
    form = SettingForm(request.POST or None, instance=AlertSetting(project=project))
    if form.is_valid():
        values = form.cleaned_data
        chosen.update_or_create(project=project, rule=values["rule"], app=values["app"], defaults=values)
        watch.apply_settings(project, timezone.now())
        return redirect(scope.url("alerts"))
    pages = Paginator(history(project), PAGE_SIZE).get_page(request.GET.get("page"))
    recent = Delivery.objects.filter(project=project, created_at__gt=timezone.now() - FAILURES_SHOWN_FOR)
    context = {
        "firing": Alert.firing(project).count(),
        "pages": pages,
        "alerts": [in_words(alert) for alert in pages],
        "rules": [(rule, chosen.filter(rule=name).order_by("app")) for name, rule in RULES.items()],
        "form": form,
        "listeners": Destination.objects.filter(project=project, alerts=True).count(),
        "failing": recent.exclude(error="").exists(),
    }
    return show(request, scope, "alerts", context)


def in_words(alert: Alert) -> dict[str, Any]:
    return {
        "alert": alert,
        "title": wording.title(alert),
        "facts": wording.facts(alert),
        "fix": wording.fix(alert),
        "url": wording.calls_path(alert),
    }


@owners_page
def delivery(request: HttpRequest, scope: Scope) -> HttpResponse:
    project = scope.selection.project
    form = DestinationForm(request.POST or None, instance=Destination(project=project))
    if form.is_valid():
        form.instance.site_url = site_url(request)
        form.save()
        return redirect(scope.url("delivery"))
    latest = Delivery.objects.filter(project=project).select_related("destination").order_by("-pk")[:LATEST_DELIVERIES]
    context = {
        "form": form,
        "email_is_on": bool(settings.EMAIL_URL),
        "destinations": Destination.objects.filter(project=project),
        "deliveries": latest,
        "is_sending": any(row.due_at for row in latest),
    }
    return show(request, scope, "delivery", context)


@owners_page
@action_of("delivery")
def destination(request: HttpRequest, scope: Scope, pk: int) -> HttpResponse:
    project = scope.selection.project
    if "remove" in request.POST:
        Destination.objects.filter(project=project, pk=pk).delete()
        messages.success(request, "The destination is removed.")
        return redirect(scope.url("delivery"))
    found = get_object_or_404(Destination, project=project, pk=pk)
    if "retry" in request.POST:
        unsent = found.deliveries.filter(sent_at=None)
        if request.POST["retry"].isdecimal():
            unsent = unsent.filter(pk=request.POST["retry"])
        unsent.update(due_at=timezone.now())
    else:
        path = reverse("alerts", args=[project.pk])
        found.queue(f"{project.name}: a test from Cachemeter", "Messages reach this destination.", path)
        messages.success(request, "A test is on its way. Its state is under “Latest messages”.")
    return redirect(scope.url("delivery"))
