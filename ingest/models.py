"""Every key of a large table begins with the project, so that each project's rows can live on a node of their own."""

from django.db import models

from ingest.positions import FIRST_RANK, LAST_RANK
from projects.models import Project

# An id in 11 bytes: as many as fit beside the project in an index entry of 24.
ID_DIGEST = "substr(decode(md5({}), 'hex'), 1, 11)"


def owner() -> "models.ForeignKey[Project, Project]":
    """For large tables. Checking a constraint would lock the project's row once for each new row."""
    return models.ForeignKey(Project, on_delete=models.CASCADE, related_name="+", db_constraint=False, db_index=False)


def row_number() -> "models.BigIntegerField[int, int]":
    """An identity column. Django's own must be the whole primary key, so these rows are added with SQL."""
    return models.BigIntegerField()


def rank(default: str = FIRST_RANK) -> "models.TextField[str, str]":
    """See ingest.positions. It must sort as Python does."""
    return models.TextField(db_collation="C", default=default)


class ShortDigest(models.Func):
    template = ID_DIGEST.format("%(expressions)s")
    output_field = models.BinaryField()


class IdDigest(models.Func):
    """Only for a released migration, which imports it."""

    template = "md5(%(expressions)s)::uuid"
    arg_joiner = "::text || ':' || "
    output_field = models.UUIDField()


class Label(models.Model):
    """See ingest.labels."""

    pk = models.CompositePrimaryKey("project", "id")
    id = row_number()
    project = owner()
    digest = models.UUIDField()
    app = models.TextField()
    model = models.TextField()
    release = models.TextField(null=True)
    provider = models.TextField(null=True)
    tags = models.JSONField(null=True)
    source = models.TextField(null=True)
    coding_agent = models.TextField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "digest"], name="one_per_label")]
        indexes = [
            models.Index(
                fields=["project", "app", "source"], condition=models.Q(source__isnull=False), name="label_by_source"
            ),
            models.Index(
                fields=["project", "app", "coding_agent"],
                condition=models.Q(coding_agent__isnull=False),
                name="label_by_coding_agent",
            ),
        ]


class StoredCall(models.Model):
    """With its label, the fields of ingest.call.Call, which ingest.table reads and writes."""

    pk = models.CompositePrimaryKey("project", "started_at", "id")
    id = row_number()
    started_at = models.DateTimeField()
    label_id = models.BigIntegerField()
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
    undated = models.BooleanField(null=True)
    shares_id = models.BooleanField(null=True)
    shares_request_id = models.BooleanField(null=True)
    call_id = models.TextField(null=True)
    request_id = models.TextField(null=True)
    conversation = models.TextField(null=True)
    agent = models.TextField(null=True)
    end_user = models.TextField(null=True)
    tier = models.TextField(null=True)
    region = models.TextField(null=True)
    host = models.TextField(null=True)
    search_context = models.TextField(null=True)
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
            models.Index(
                fields=["project", "conversation"],
                condition=models.Q(conversation__isnull=False),
                name="call_by_conversation",
            ),
        ]
        constraints = [
            models.UniqueConstraint(
                models.F("project"),
                ShortDigest(name),
                condition=models.Q((f"{name}__isnull", False), (f"{mark}__isnull", True)),
                name=f"{name}_is_unique",
            )
            for name, mark in (("call_id", "shares_id"), ("request_id", "shares_request_id"))
        ]


class OtherId(models.Model):
    """An id that a call was sent under, and that the calls table's own indexes do not lead to. See ingest.repeats."""

    pk = models.CompositePrimaryKey("project", "value", "field", "call_at", "call_pk")
    project = owner()
    field = models.CharField(max_length=10)
    value = models.TextField()
    call_at = models.DateTimeField()
    call_pk = models.BigIntegerField()
    prompt = models.IntegerField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["project", "call_at"], name="other_id_by_time"),
            models.Index(fields=["project", "value", "field", "prompt", "call_at"], name="other_id_by_prompt"),
        ]


class Pending(models.Model):
    """A span of a project's history, ends included, whose figures are out of date.

    Writers only add rows, and the worker deletes only those that it saw before it read the calls, so
    neither waits for the other and no change is missed.
    """

    pk = models.CompositePrimaryKey("project", "background", "first_at", "id")
    id = row_number()
    project = owner()
    first_at = models.DateTimeField()
    first_rank = rank()
    last_at = models.DateTimeField()
    last_rank = rank(LAST_RANK)
    background = models.BooleanField(default=False, help_text="The span has no new calls, which go first.")
    prices_only = models.BooleanField(db_default=False, help_text="Only prices have changed. See pipeline.repricing.")


class Rejection(models.Model):
    """Why records were refused lately, for the set-up page."""

    project = owner()
    source = models.CharField(max_length=20)
    reason = models.TextField()
    count = models.BigIntegerField()
    last_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "source", "reason"], name="one_per_reason")]
