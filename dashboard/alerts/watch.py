"""Runs the rules for each app that reports as it goes."""

from collections import defaultdict
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Max

from dashboard.alerts import incidents
from dashboard.alerts.rules import WHOLE_PROJECT, Choices, Thresholds
from dashboard.alerts.traffic import BASELINE, DAY, HOUR, Traffic
from dashboard.models import Alert, LiveApp
from ingest import labels
from ingest.models import Pending
from ingest.values import EPOCH
from projects.locks import Lock
from projects.models import Project
from stats.calls import rows_in
from stats.selection import Selection

# Calls this fresh were sent as they happened. Only apps with such calls alert, so imports stay quiet.
LIVE_WITHIN = timedelta(minutes=30)
FORGOTTEN_AFTER = timedelta(days=30)


def live_apps(everything: Selection, now: datetime) -> dict[str, datetime]:
    project = everything.project
    recent = rows_in(everything.between(now - LIVE_WITHIN, now))
    last_by_label = dict(recent.values_list("label_id").annotate(Max("started_at")))
    last_by_app: dict[str, datetime] = {}
    for label_id, label in labels.load(project.pk, set(last_by_label)).items():
        last_by_app[label.app] = max(last_by_label[label_id], last_by_app.get(label.app, EPOCH))
    rows = [LiveApp(project=project, app=app, last_call_at=last) for app, last in last_by_app.items()]
    LiveApp.objects.bulk_create(
        rows, update_conflicts=True, unique_fields=["project", "app"], update_fields=["last_call_at"]
    )
    LiveApp.objects.filter(project=project, last_call_at__lt=now - FORGOTTEN_AFTER).delete()
    # Each app costs a few queries a minute. Past the limit, those that came first stay watched.
    watched = LiveApp.objects.filter(project=project).order_by("pk")[: settings.MAX_APPS]
    return dict(watched.values_list("app", "last_call_at"))


@transaction.atomic
def apply_settings(project: Project, now: datetime) -> None:
    """Ends the alerts whose rules are off. If a check is running, that is left to the next."""
    if Lock.ALERTS.try_to_take(project.pk):
        choices = Choices(project)
        for alert in Alert.firing(project):
            incidents.switch_off(alert, choices.thresholds(alert.app), now)


@transaction.atomic
def check(project: Project, now: datetime) -> None:
    if not Lock.ALERTS.try_to_take(project.pk):
        return
    # During a long import or after an upgrade, the figures lack calls, and alerts would seem to be over.
    new_calls = Pending.objects.filter(project=project, background=False)
    if new_calls.filter(first_at__lt=now - HOUR, last_at__gt=now - DAY).exists():
        return
    everything = Selection.whole(project)
    live = live_apps(everything, now)
    if live:
        live[WHOLE_PROJECT] = max(live.values())
    choices = Choices(project)
    alerts = defaultdict(list)
    for alert in Alert.objects.filter(project=project).exclude(resolved_at__lt=now - BASELINE).order_by("pk"):
        alerts[alert.app].append(alert)
    for app in sorted(live.keys() | alerts.keys()):
        selection = everything if app == WHOLE_PROJECT else everything.where("app", app)
        check_app(Traffic(selection, now, live.get(app), alerts[app]), app, choices.thresholds(app))


def check_app(traffic: Traffic, app: str, thresholds: Thresholds) -> None:
    firing = [alert for alert in traffic.alerts if not alert.resolved_at]
    for alert in firing:
        incidents.switch_off(alert, thresholds, traffic.now)
        if alert.resolved_at:
            continue
        if traffic.live_at:
            incidents.follow(traffic, alert, thresholds)
        else:
            incidents.end(alert, Alert.State.EXPIRED, traffic.now)
    # What has been read so far still holds the calls of a fault that has just been fixed.
    if traffic.live_at and not any(alert.healthy_since for alert in firing):
        incidents.open_new(traffic, app, thresholds)
