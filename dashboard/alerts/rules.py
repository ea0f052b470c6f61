"""Each rule is a module with a TITLE, a THRESHOLD and its DEFAULT, ADDS_APPS_UP, `check` and `is_over`."""

from decimal import Decimal
from types import ModuleType

from dashboard.alerts import budget, daily_loss, hit_rate, net_cost, silence, spend_jump, unpriced
from dashboard.models import AlertSetting
from projects.models import Project

RULES: dict[str, ModuleType] = {
    rule.__name__.rpartition(".")[2]: rule
    for rule in (hit_rate, daily_loss, net_cost, spend_jump, budget, unpriced, silence)
}
WHOLE_PROJECT = ""
# By rule, for those that are on.
Thresholds = dict[str, Decimal]


class Choices:
    """A project's settings. One with no app is the default for each app, or for all of them added up."""

    def __init__(self, project: Project) -> None:
        self.settings = {(row.rule, row.app): row for row in AlertSetting.objects.filter(project=project)}

    def thresholds(self, app: str) -> Thresholds:
        found = {}
        for name, rule in RULES.items():
            setting = self.settings.get((name, app))
            if not rule.ADDS_APPS_UP:
                if app == WHOLE_PROJECT:
                    continue
                setting = setting or self.settings.get((name, WHOLE_PROJECT))
            threshold = rule.DEFAULT
            if setting and setting.threshold is not None:
                threshold = setting.threshold
            if threshold is not None and (setting is None or setting.enabled):
                found[name] = threshold
        return found
