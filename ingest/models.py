from django.db import models

from projects.models import Project


def owner() -> "models.ForeignKey[Project, Project]":
    """For large tables. Checking a constraint would lock the project's row once for each new row."""
    return models.ForeignKey(Project, on_delete=models.CASCADE, related_name="+", db_constraint=False, db_index=False)


class IdDigest(models.Func):
    """A project and an id in 16 bytes, which halves the size of their index."""

    template = "md5(%(expressions)s)::uuid"
    arg_joiner = "::text || ':' || "
    output_field = models.UUIDField()


class Label(models.Model):
    """See ingest.labels."""

    project = owner()
    digest = models.UUIDField()
    app = models.TextField()
    model = models.TextField()
    release = models.TextField(null=True)
    provider = models.TextField(null=True)
    tags = models.JSONField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "digest"], name="one_per_label")]


class StoredCall(models.Model):
    """With its label, the fields of ingest.call.Call, which ingest.table reads and writes."""

    started_at = models.DateTimeField()
    label = models.ForeignKey(Label, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")
    project = owner()
    fresh = models.IntegerField()
    read = models.IntegerField()
    write = models.IntegerField()
    output = models.IntegerField()
    duration_ms = models.IntegerField(null=True)
    first_token_ms = models.IntegerField(null=True)
    searches = models.IntegerField(null=True)
    missed_tokens = models.IntegerField(null=True)
    reported = models.SmallIntegerField()
    compacted = models.BooleanField(null=True)
    call_id = models.TextField(null=True)
    request_id = models.TextField(null=True)
    conversation = models.TextField(null=True)
    agent = models.TextField(null=True)
    tier = models.TextField(null=True)
    region = models.TextField(null=True)
    ttl = models.TextField(null=True)
    write_ttl = models.TextField(null=True)
    kind = models.TextField(null=True)
    miss_reason = models.TextField(null=True)
    note = models.TextField(null=True)
    billed_usd = models.DecimalField(max_digits=20, decimal_places=12, null=True)
    split = models.JSONField(null=True)
    parts = models.JSONField(null=True)
    own = models.JSONField(null=True)
    modalities = models.JSONField(null=True)
    segments = models.JSONField(null=True)
    versions = models.JSONField(null=True)

    class Meta:
        db_table = "ingest_call"
        indexes = [
            models.Index(fields=["project", "started_at", "id"], name="call_by_time"),
            models.Index(
                fields=["project", "conversation"],
                condition=models.Q(conversation__isnull=False),
                name="call_by_conversation",
            ),
        ]
        constraints = [
            models.UniqueConstraint(
                IdDigest("project", name), condition=models.Q((f"{name}__isnull", False)), name=f"{name}_is_unique"
            )
            for name in ("call_id", "request_id")
        ]


class OtherId(models.Model):
    """An id that a call was also sent under, beyond the two in its own row."""

    project = owner()
    field = models.CharField(max_length=10)
    value = models.TextField()
    call_pk = models.BigIntegerField(db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "value", "field"], name="one_per_other_id")]


class KnownName(models.Model):
    """An app, model, tag key or tag value that a project has used. See ingest.names."""

    pk = models.CompositePrimaryKey("project", "kind", "value")
    project = owner()
    kind = models.TextField()
    value = models.TextField()


class Pending(models.Model):
    """A span of time, ends included, whose figures are out of date.

    Writers only add rows, and the analysis deletes only those it saw before it read the calls, so
    neither waits for the other and no change is missed.
    """

    project = owner()
    first_at = models.DateTimeField()
    last_at = models.DateTimeField()
    background = models.BooleanField(default=False, help_text="The span has no new calls, which go first.")

    class Meta:
        indexes = [models.Index(fields=["project", "background", "first_at"], name="pending_by_time")]


class Rejection(models.Model):
    """Why records were refused lately, for the set-up page."""

    project = owner()
    source = models.CharField(max_length=20)
    reason = models.TextField()
    count = models.BigIntegerField()
    last_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "source", "reason"], name="one_per_reason")]
