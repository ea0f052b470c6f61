from difflib import get_close_matches
from typing import Any

from django import forms

from dashboard.alerts.rules import RULES
from dashboard.models import AlertSetting, Destination
from dashboard.notifications import destinations
from ingest.models import Label
from stats import names


class SettingForm(forms.ModelForm):  # type: ignore[type-arg]
    rule = forms.ChoiceField(choices=[(name, rule.TITLE) for name, rule in RULES.items()])

    class Meta:
        model = AlertSetting
        fields = ["rule", "app", "threshold", "enabled"]

    def clean_app(self) -> str:
        app: str = self.cleaned_data["app"]
        project = self.instance.project
        if not app or Label.objects.filter(project=project, app=app).exists():
            return app
        known = {name.casefold(): name for name in names.values_of(project, "app")}
        advice = "Leave it empty for the whole project."
        for close in get_close_matches(app.casefold(), known, n=1):
            advice = f"Did you mean “{known[close]}”?"
        raise forms.ValidationError(f"No app named “{app}” has sent a call. {advice}")

    def clean(self) -> dict[str, Any]:
        values = self.cleaned_data
        rule = RULES.get(values.get("rule", ""))
        needs_an_amount = rule and rule.DEFAULT is None and values.get("enabled")
        if rule and needs_an_amount and not values.get("threshold") and "threshold" not in self.errors:
            self.add_error("threshold", f"This rule needs an amount over 0, in {rule.THRESHOLD}.")
        return values


class DestinationForm(forms.ModelForm):  # type: ignore[type-arg]
    address = forms.CharField(label="Email address or URL", max_length=2000, validators=[destinations.validate])

    class Meta:
        model = Destination
        fields = ["address", "alerts", "reports"]

    def clean_address(self) -> str:
        address: str = self.cleaned_data["address"]
        saved = Destination.objects.filter(project=self.instance.project).values_list("address", flat=True)
        if destinations.canonical(address) in map(destinations.canonical, saved):
            raise forms.ValidationError("This is already a destination. To change what it gets, remove it first.")
        return address

    def clean(self) -> dict[str, Any]:
        if not (self.cleaned_data.get("alerts") or self.cleaned_data.get("reports")):
            self.add_error("alerts", "Choose alerts, reports or both. Otherwise this destination gets nothing.")
        return self.cleaned_data
