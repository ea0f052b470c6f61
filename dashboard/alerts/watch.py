"""Runs the rules. Each is a module with a TITLE, a THRESHOLD and its DEFAULT, `check` and `is_over`."""

from datetime import datetime, timedelta
from decimal import Decimal
from types import ModuleType
from urllib.parse import urlencode

from django.conf import settings
from django.db import transaction
from django.db.models import Max
from django.urls import reverse

from analysis.outcomes.kinds import LOST
from dashboard.advisor.audiences import words_for_a_miss
from dashboard.alerts import budget, daily_loss, hit_rate, net_cost, silence, spend_jump, unpriced
from dashboard.alerts.traffic import DAY, HOUR, Traffic
from dashboard.glossary import GLOSSARY
from dashboard.models import Alert, AlertSetting, Destination, LiveApp
from dashboard.templatetags.figures import usd
from ingest import labels
from ingest.models import Pending
from ingest.values import EPOCH
from projects.locks import Lock
from projects.models import Project
from stats.agents import agent_apps
from stats.calls import rows_in
from stats.selection import Selection

RULES: dict[str, ModuleType] = {
    rule.__name__.rpartition(".")[2]: rule
    for rule in (hit_rate, daily_loss, net_cost, spend_jump, budget, unpriced, silence)
}
# Calls this fresh were sent as they happened. Only apps with such calls alert, so imports stay quiet.
LIVE_WITHIN = timedelta(minutes=30)
FORGOTTEN_AFTER = timedelta(days=30)
WHOLE_PROJECT = ""


def threshold_for(chosen: dict[tuple[str, str], AlertSetting], name: str, app: str) -> Decimal | None:
    """None if the rule is off."""
    setting = chosen.get((name, app))
    # A project's budget is for all its apps together, and not a default for each.
    if RULES[name] is not budget:
        if app == WHOLE_PROJECT:
            return None
        setting = setting or chosen.get((name, WHOLE_PROJECT))
    if setting and not setting.enabled:
        return None
    default: Decimal | None = RULES[name].DEFAULT
    return setting.threshold if setting and setting.threshold is not None else default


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
def check(project: Project, now: datetime) -> None:
    if not Lock.ALERTS.try_to_take(project.pk):
        return
    # During a long import or after an upgrade, the figures lack calls, and alerts would seem to be over.
    new_calls = Pending.objects.filter(project=project, background=False)
    if new_calls.filter(first_at__lt=now - HOUR, last_at__gt=now - DAY).exists():
        return
    everything = Selection.whole(project)
    live = live_apps(everything, now)
    chosen = {(setting.rule, setting.app): setting for setting in AlertSetting.objects.filter(project=project)}
    firing = {(alert.rule, alert.app): alert for alert in Alert.firing(project)}
    for app in sorted({WHOLE_PROJECT, *live, *(app for _, app in firing)}):
        selection = everything if app == WHOLE_PROJECT else everything.where("app", app)
        traffic = Traffic(selection, now, live.get(app))
        is_live = app in live or (app == WHOLE_PROJECT and bool(live))
        for name, rule in RULES.items():
            threshold, alert = threshold_for(chosen, name, app), firing.get((name, app))
            if alert and (threshold is None or not is_live):
                Alert.objects.filter(pk=alert.pk).update(resolved_at=now)  # switched off, or long gone
            elif alert and rule.is_over(traffic, threshold, alert):
                alert.resolved_at = now
                alert.save()
                announce(alert)
            elif not alert and is_live and threshold is not None:
                trouble = rule.check(traffic, threshold)
                if trouble:
                    trouble = traffic.with_remedy(trouble)
                    alert = Alert.objects.create(project=project, rule=name, app=app, fired_at=now, **trouble._asdict())
                    announce(alert)


def title(alert: Alert) -> str:
    where = f" in {alert.app}" if alert.app else ""
    return f"{RULES[alert.rule].TITLE}{where}"


def fix(alert: Alert) -> str | None:
    if alert.cause not in LOST:
        return None
    return words_for_a_miss(alert.cause, alert.remedy, agent_apps(alert.project).get(alert.app)).change


def facts(alert: Alert) -> list[str]:
    since = alert.since.astimezone(alert.project.zone)
    known = {
        "Since": f"{since.day} {since:%b %Y, %H:%M %Z}",
        "Dollars a day": alert.usd_per_day is not None and usd(alert.usd_per_day),
        "Main cause": alert.cause and GLOSSARY[alert.cause].label,
        "First bad release": alert.release,
        "Fix": fix(alert),
    }
    return [f"{name}: {value}" for name, value in known.items() if value]


def calls_path(alert: Alert) -> str:
    query = {"app": alert.app, "outcome": alert.cause, "from": alert.since.isoformat()}
    return f"{reverse('calls', args=[alert.project_id])}?{urlencode({k: v for k, v in query.items() if v})}"


def announce(alert: Alert) -> None:
    if alert.resolved_at:
        subject = f"{alert.project.name}: Resolved: {title(alert)}"
        body = f"This is over: {alert.what}"
    else:
        subject = f"{alert.project.name}: {title(alert)}"
        body = "\n".join([alert.what, "", *facts(alert)])
    for destination in Destination.objects.filter(project=alert.project, alerts=True):
        destination.queue(subject, body, calls_path(alert))
