"""What the Alerts page and /api/v1/alerts show."""

from typing import Any

from django.db.models import QuerySet

from dashboard import parameters
from dashboard.alerts.rules import RULES, WHOLE_PROJECT
from dashboard.alerts.wording import document
from dashboard.models import Alert, AlertSetting
from dashboard.serializers import money
from projects.access import Refusal
from projects.models import Project
from stats.selection import Selection

USUAL_ROWS, MOST_ROWS = 100, 1000


def history(project: Project) -> QuerySet[Alert]:
    """Those that are firing, and then the latest to be resolved."""
    return Alert.objects.filter(project=project).select_related("project").order_by("-resolved_at", "-fired_at", "-pk")


def alerts(selection: Selection, query: parameters.Query) -> dict[str, Any]:
    """Those that were firing at some time in the range. An app's include the whole project's."""
    parameters.refuse_unknown(query, "limit", "offset")
    for name in selection.filters:
        if name != "app":
            raise Refusal(400, f"alerts can be filtered by app, but not by {name}")
    limit = parameters.whole_number(query, "limit", USUAL_ROWS, 1, MOST_ROWS)
    offset = parameters.whole_number(query, "offset", 0, 0, parameters.MOST_SKIPPED)
    found = history(selection.project)
    if apps := selection.filters.get("app"):
        found = found.filter(app__in=[WHOLE_PROJECT, *apps])
    if selection.start:
        found = found.exclude(resolved_at__lt=selection.start)
    if selection.end:
        found = found.filter(fired_at__lt=selection.end)
    return {
        "firing": found.filter(resolved_at=None).count(),
        "count": found.count(),
        "results": [document(alert, selection.zone) for alert in found[offset : offset + limit]],
        "rules": rules(selection.project),
    }


def rules(project: Project) -> list[dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for name, rule in RULES.items():
        default = money(rule.DEFAULT)
        found[name] = {"rule": name, "title": rule.TITLE, "unit": rule.THRESHOLD, "default": default, "settings": []}
    for setting in AlertSetting.objects.filter(project=project, rule__in=found).order_by("app"):
        shown = {"app": setting.app or None, "enabled": setting.enabled, "threshold": money(setting.threshold)}
        found[setting.rule]["settings"].append(shown)
    return list(found.values())
