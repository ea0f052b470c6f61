"""What users tell the advisor, and the replays that it has asked for."""

from django.core.validators import MaxValueValidator
from django.db import models

from projects.models import Project


class StepChoice(models.Model):
    project = models.ForeignKey(Project, on_delete=models.CASCADE, related_name="+")
    key = models.CharField(max_length=40)
    mark = models.CharField(max_length=10, blank=True, choices=[("done", "Done"), ("dismissed", "Dismissed")])
    reduction = models.PositiveSmallIntegerField(null=True, blank=True, validators=[MaxValueValidator(100)])

    class Meta:
        app_label = "analysis"
        constraints = [models.UniqueConstraint(fields=["project", "key"], name="one_choice_per_step")]


class AppSizes(models.Model):
    """Tokens, for an app that sends no sizes in its fingerprints."""

    project = models.ForeignKey(Project, on_delete=models.CASCADE, related_name="+")
    app = models.CharField(max_length=256)
    prefix = models.PositiveIntegerField(null=True, blank=True)
    tools = models.PositiveIntegerField(null=True, blank=True)
    system = models.PositiveIntegerField(null=True, blank=True)
    memory = models.PositiveIntegerField(null=True, blank=True)

    class Meta:
        app_label = "analysis"
        constraints = [models.UniqueConstraint(fields=["project", "app"], name="one_size_per_app")]


class AppMark(models.Model):
    """What the user says of an app, which outranks what its calls say."""

    project = models.ForeignKey(Project, on_delete=models.CASCADE, related_name="+")
    app = models.CharField(max_length=256)
    coding_agent = models.CharField(max_length=40, blank=True, help_text="Blank to go by its calls, or `none`.")
    subscription = models.BooleanField(null=True, blank=True)

    class Meta:
        app_label = "analysis"
        constraints = [models.UniqueConstraint(fields=["project", "app"], name="one_mark_per_app")]


class ReplayJob(models.Model):
    """A replay that is too large to run during a request."""

    project = models.ForeignKey(Project, on_delete=models.CASCADE, related_name="+")
    question = models.TextField()
    digest = models.CharField(max_length=64)
    asked_at = models.DateTimeField()
    wanted = models.BooleanField(default=True)
    # Renewed as the job runs. If it lapses, the worker has died and another takes over.
    leased_until = models.DateTimeField(null=True)
    share_done = models.FloatField(default=0)
    result = models.TextField(null=True)
    revision = models.BigIntegerField(null=True, help_text="Of the figures that the result was made from.")
    finished_at = models.DateTimeField(null=True)
    delivered = models.BooleanField(default=False)

    class Meta:
        app_label = "analysis"
        db_table = "analysis_study"
        constraints = [models.UniqueConstraint(fields=["project", "digest"], name="one_study_per_question")]
