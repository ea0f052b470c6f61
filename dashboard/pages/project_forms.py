from dataclasses import dataclass
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from django import forms
from django.http import QueryDict
from django.utils.timezone import now

from dashboard.parameters import zone_names
from ingest.models import StoredCall
from pipeline import retention
from projects.models import Project
from projects.roles import projects_of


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


@dataclass
class Sealing:
    """What a retention period would do at once."""

    days: int
    before: datetime
    calls_deleted: int
    calls_kept: int


class SettingsForm(ProjectForm):
    """The page sends back the values that it was opened with, so that it cannot undo what has changed since."""

    class Meta(ProjectForm.Meta):
        fields = [*ProjectForm.Meta.fields, "retention_days"]

    to_confirm: Sealing | None = None

    def __init__(self, user: Any, sent: QueryDict | None, project: Project) -> None:
        data = sent.copy() if sent else None
        super().__init__(user, data, instance=project)
        self.conflicts: dict[str, str] = {}
        for name, field in self.fields.items():
            field.show_hidden_initial = True
            if data:
                self.catch_up(data, name)

    def catch_up(self, data: QueryDict, name: str) -> None:
        """A field that was left alone takes the newer value. One that both have changed is asked for again."""
        saved = str(getattr(self.instance, name) or "")
        opened_with, entered = data.get(self.add_initial_prefix(name), saved), data.get(name, "")
        if entered == opened_with:
            data[name] = saved
        elif saved not in (opened_with, entered):
            self.conflicts[name] = saved
        data[self.add_initial_prefix(name)] = saved

    def clean(self) -> dict[str, Any]:
        for name, saved in self.conflicts.items():
            change = f"changed to “{saved}”" if saved else "cleared"
            self.add_error(name, f"Not saved: this was {change} after you opened the page. Save again to replace that.")
        if not self.errors:
            self.to_confirm = self.unconfirmed_sealing()
        if self.to_confirm:
            raise forms.ValidationError("Not saved yet. Please read what this will do.")
        return self.cleaned_data

    def unconfirmed_sealing(self) -> Sealing | None:
        """A seal cannot be undone, so a new or shorter period is asked for twice."""
        days, days_before = self.cleaned_data["retention_days"], self.instance.retention_days
        if not days or (days_before and days >= days_before) or self.data.get("confirmed_days") == str(days):
            return None
        zone = ZoneInfo(self.cleaned_data["timezone"])
        before = retention.oldest_kept(days, zone, now()).astimezone(zone)
        calls = StoredCall.objects.filter(project=self.instance)
        deleted = calls.filter(started_at__lt=before).count()
        return Sealing(days, before, deleted, calls.filter(started_at__gte=before).count())
