"""An alert in words, as fields, and as a message."""

from typing import Any
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from django.urls import reverse

from analysis.outcomes.kinds import LOST
from analysis.replay.uses import UNREAD_WRITES
from dashboard.advisor import agent_fixes
from dashboard.advisor.audiences import words_for_a_miss
from dashboard.advisor.fixes import FIXES
from dashboard.alerts.rules import RULES
from dashboard.alerts.symptoms import UNREPAID_WRITE
from dashboard.glossary import GLOSSARY
from dashboard.models import Alert, Destination
from dashboard.serializers import money
from dashboard.templatetags.figures import usd
from stats.agents import agent_apps


def title(alert: Alert) -> str:
    where = f" in {alert.app}" if alert.app else ""
    return f"{RULES[alert.rule].TITLE}{where}"


def fix(alert: Alert) -> str | None:
    """In the words of the Misses page."""
    if not alert.cause and alert.symptom != UNREPAID_WRITE:
        return None
    agent = agent_apps(alert.project).get(alert.app)
    if alert.cause in LOST:
        return words_for_a_miss(alert.cause, alert.remedy, agent).change
    if not alert.cause:
        return agent_fixes.UNREAD_WRITES if agent else FIXES[UNREAD_WRITES].change
    return agent_fixes.OTHER_OUTCOMES[alert.cause] if agent else GLOSSARY[alert.cause].fix


def facts(alert: Alert) -> list[str]:
    since = alert.since.astimezone(alert.project.zone)
    known = {
        "Since": f"{since.day} {since:%b %Y, %H:%M %Z}",
        "Dollars a day": alert.usd_per_day is not None and usd(alert.usd_per_day),
        "Main cause": alert.cause and GLOSSARY[alert.cause].label,
        "First bad release": alert.release,
        "Also": "; ".join(RULES[name].TITLE for name in alert.later_rules),
    }
    return [f"{name}: {value}" for name, value in known.items() if value]


def calls_path(alert: Alert) -> str:
    query = {"app": alert.app, "outcome": alert.cause, "from": alert.since.isoformat()}
    return f"{reverse('calls', args=[alert.project_id])}?{urlencode({k: v for k, v in query.items() if v})}"


def document(alert: Alert, zone: ZoneInfo) -> dict[str, Any]:
    """For the API and for webhooks."""
    times = {"since": alert.since, "fired_at": alert.fired_at, "resolved_at": alert.resolved_at}
    return {
        "id": alert.pk,
        "rule": alert.rule,
        "rules": alert.rules,
        "app": alert.app or None,
        "title": title(alert),
        "what": alert.what,
        "firing": alert.resolved_at is None,
        "state": alert.state.value,
        **{name: time and time.astimezone(zone).isoformat() for name, time in times.items()},
        "usd_per_day": money(alert.usd_per_day),
        "cause": alert.cause or None,
        "release": alert.release or None,
        "fix": fix(alert),
    }


def announce(alert: Alert) -> None:
    alert.refresh_from_db(fields=["usd_per_day"])  # rounded, as the API gives it
    project = alert.project
    subject = f"{project.name}: {alert.state.label}: {title(alert)}"
    if alert.state == Alert.State.FIRING:
        subject = f"{project.name}: {title(alert)}"
        lines = [alert.what, "", *facts(alert)]
        if change := fix(alert):
            lines.append(f"Fix: {change}")
    elif alert.state == Alert.State.RESOLVED:
        lines = [f"This is over: {alert.what}"]
    else:
        lines = [f"This may not be over, but its rule was switched off: {alert.what}"]
    # A line break in a name must not start a line of its own.
    body = "\n".join(" ".join(line.split()) for line in lines)
    fields = {"project": project.name, **document(alert, project.zone)}
    for destination in Destination.objects.filter(project=project, alerts=True):
        destination.queue(subject, body, calls_path(alert), alert=fields)
