from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.core.validators import MinValueValidator
from django.db import models
from django.utils import timezone

from projects.models import Project


class Owned(models.Model):
    project = models.ForeignKey(Project, on_delete=models.CASCADE, related_name="+")

    class Meta:
        abstract = True


class Report(Owned):
    """An issued report. Once its document is written it never changes."""

    month = models.DateField(help_text="Its first day.")
    zone = models.CharField(max_length=64)
    revision = models.PositiveIntegerField()
    tag = models.TextField(blank=True, help_text="The tag of the emailed copy's chargeback table.")
    document = models.JSONField(null=True, help_text="Null until the worker has made it.")
    issued_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "month", "zone", "revision"], name="one_per_revision")
        ]


class ReportSettings(models.Model):
    project = models.OneToOneField(Project, on_delete=models.CASCADE, primary_key=True, related_name="+")
    tag = models.CharField(max_length=64, blank=True)


class Invoice(Owned):
    month = models.DateField()
    total_usd = models.DecimalField(
        "invoice total, $", max_digits=14, decimal_places=2, validators=[MinValueValidator(0)]
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "month"], name="one_invoice_per_month")]


class SavedView(Owned):
    """A named address of Explore."""

    LONGEST_NAME = 80

    name = models.CharField(max_length=LONGEST_NAME)
    query = models.TextField(help_text="The part of the address after the question mark.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_view_per_name")]


class AlertSetting(Owned):
    """Changes a rule's default, for one app or, if that is blank, for the project."""

    rule = models.CharField(max_length=30)
    app = models.CharField(max_length=256, blank=True)
    enabled = models.BooleanField(default=True)
    threshold = models.DecimalField(
        max_digits=12, decimal_places=2, null=True, blank=True, validators=[MinValueValidator(0)]
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "rule", "app"], name="one_setting_per_rule")]


class LiveApp(Owned):
    """An app whose calls have been seen to arrive as they happen, rather than by import."""

    app = models.TextField()
    last_call_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "app"], name="one_per_live_app")]


class Alert(Owned):
    """One incident in one app."""

    class State(models.TextChoices):
        FIRING = "firing", "Firing"
        RESOLVED = "resolved", "Resolved"
        SWITCHED_OFF = "switched_off", "Switched off"
        EXPIRED = "expired", "No longer watched"

    rule = models.CharField(max_length=30, help_text="The first that the fault tripped.")
    later_rules = models.JSONField(default=list, help_text="Those that it tripped afterwards.")
    app = models.TextField(blank=True)
    what = models.TextField()
    since = models.DateTimeField()
    usd_per_day = models.DecimalField(max_digits=24, decimal_places=6, null=True)
    cause = models.TextField(blank=True)
    remedy = models.TextField(blank=True, default="", help_text="The key of the fix for most of that cause.")
    release = models.TextField(blank=True)
    # By rule, the figure to return to, as it was when the rule tripped. Afterwards the fault would drag it along.
    baselines = models.JSONField(default=dict)
    symptom = models.TextField(blank=True, default="", help_text="Of a faulty call. See dashboard.alerts.symptoms.")
    dear_call_usd = models.DecimalField(max_digits=32, decimal_places=15, null=True)
    usual_share = models.FloatField(default=0, help_text="Of calls that had the symptom before the fault.")
    usual_call_usd = models.DecimalField(
        max_digits=32, decimal_places=15, null=True, help_text="The symptom's dollars for a call before the fault."
    )
    fired_at = models.DateTimeField()
    resolved_at = models.DateTimeField(null=True, help_text="When it ended, in whichever way.")
    ending = models.CharField(max_length=20, choices=State, default=State.RESOLVED, help_text="Once it has ended.")
    healthy_since = models.DateTimeField(null=True, help_text="If healthy calls ended it, the first of them.")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["project", "rule", "app"], condition=models.Q(resolved_at=None), name="one_open_alert"
            )
        ]

    @classmethod
    def firing(cls, project: Project) -> "models.QuerySet[Alert]":
        return cls.objects.filter(project=project, resolved_at=None)

    @property
    def rules(self) -> list[str]:
        return [self.rule, *self.later_rules]

    @property
    def state(self) -> "Alert.State":
        return self.State(self.ending) if self.resolved_at else self.State.FIRING


class Destination(Owned):
    address = models.CharField(max_length=2000, help_text="An email address, or a URL for apprise.")
    reports = models.BooleanField(default=True)
    alerts = models.BooleanField(default=True)
    site_url = models.TextField(help_text="Where this server was reached when the destination was added, for links.")

    @property
    def is_email(self) -> bool:
        return "://" not in self.address

    @property
    def label(self) -> str:
        """A webhook's URL is its password, so pages show only a little of it."""
        if self.is_email:
            return self.address
        parts = urlsplit(self.address)
        return f"{parts.hostname if '.' in (parts.hostname or '') else parts.scheme} …{self.address[-4:]}"

    def queue(
        self, subject: str, body: str, path: str, report: Report | None = None, alert: dict[str, Any] | None = None
    ) -> None:
        """Adds a message to the outbox. Its last line is a link to `path`."""
        link = (settings.PUBLIC_URL or self.site_url) + path
        self.deliveries.create(
            project_id=self.project_id,
            subject=subject,
            body=f"{body}\n\n{link}",
            report=report,
            alert=alert,
            due_at=timezone.now(),
        )


class Delivery(Owned):
    """One message to one destination. Written in the transaction that gives the reason for it."""

    destination = models.ForeignKey(Destination, on_delete=models.CASCADE, related_name="deliveries")
    subject = models.TextField()
    body = models.TextField()
    report = models.ForeignKey(Report, on_delete=models.CASCADE, null=True, related_name="deliveries")
    alert = models.JSONField(null=True, help_text="The alert's fields at the time, for webhooks.")
    created_at = models.DateTimeField(auto_now_add=True)
    due_at = models.DateTimeField(null=True, db_index=True, help_text="Null once it is sent or given up.")
    attempts = models.PositiveSmallIntegerField(default=0)
    sent_at = models.DateTimeField(null=True)
    error = models.TextField(blank=True)

    @property
    def message_id(self) -> str:
        """The same on every attempt, so that a receiver can drop a repeat."""
        return f"{self.pk}.{self.created_at.timestamp():.6f}"
