"""What the worker writes. Until retention seals it, all of it can be made again from the calls."""

from decimal import Decimal

from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.functions import RandomUUID
from django.db import models

from analysis.outcomes.kinds import LOST
from analysis.totals import hit_rate
from ingest.models import owner, rank
from ingest.values import EPOCH
from projects.models import Project

IS_A_MISS = models.Q(outcome__in=[outcome.value for outcome in LOST])
# Misses are few and far apart in the table, so their index holds all that the Misses page reads.
OF_A_MISS = ("id", "label_id", "calls", "lost_tokens", "gap_range", "outcome", "changed", "remedy", "lost_usd")
# The index of users begins with the week, so that new facts all land in a small part of it.
WEEK = "interval '168 hours'"
WEEK_OF = f"date_bin({WEEK}, %(expressions)s, 'epoch')"


def money(null: bool = True) -> "models.DecimalField[Decimal, Decimal]":
    return models.DecimalField(max_digits=32, decimal_places=15, null=null)


class Measures(models.Model):
    """The fields of analysis.totals.Totals. Zero is stored as NULL, which takes no space and is quick to add."""

    fresh = models.BigIntegerField(null=True)
    read = models.BigIntegerField(null=True)
    write = models.BigIntegerField(null=True)
    output = models.BigIntegerField(null=True)
    first_token_ms = models.BigIntegerField(null=True)
    unread_tokens = models.BigIntegerField(null=True)
    lost_tokens = models.BigIntegerField(null=True)
    calls = models.IntegerField(null=True)
    reading_calls = models.IntegerField(null=True)
    unpriced_calls = models.IntegerField(null=True)
    no_read_rate_calls = models.IntegerField(null=True)
    timed_calls = models.IntegerField(null=True)
    billed_calls = models.IntegerField(null=True)
    warming_calls = models.IntegerField(null=True)
    fresh_usd = money()
    read_usd = money()
    write_usd = money()
    output_usd = money()
    fee_usd = money()
    read_discount_usd = money()
    write_premium_usd = money()
    unread_usd = money()
    lost_usd = money()
    compaction_usd = money()
    billed_usd = money()
    billed_cost_usd = money()
    warming_usd = money()
    rescued_usd = money()

    class Meta:
        abstract = True


class Fact(Measures):
    """One call, judged and priced. Retention folds old facts into rows of many calls, with negative ids."""

    pk = models.CompositePrimaryKey("project", "started_at", "id")
    project = owner()
    started_at = models.DateTimeField()
    id = models.BigIntegerField(help_text="The call's.")
    rank = rank()
    label_id = models.BigIntegerField()
    conversation_key = models.BigIntegerField(null=True)
    provider = models.TextField(null=True, help_text="As pricing found it. The label has the one that was sent.")
    end_user = models.TextField(null=True)
    agent = models.TextField(null=True)
    gap_range = models.SmallIntegerField(null=True, help_text="Of a miss. See pipeline.facts.GAP_EDGES.")
    lineage = models.TextField(null=True, help_text="For replay, as JSON. See analysis.lineage.")
    doubts = models.TextField(null=True, help_text="Separated by spaces. See analysis.doubts.")
    rescued_tokens = models.IntegerField(null=True, help_text="What `rescued_usd` is for.")

    # With the unread measures, the fields of analysis.outcomes.kinds.Verdict.
    outcome = models.TextField()
    confirmed = models.BooleanField(null=True)
    missed_tokens = models.IntegerField(null=True)
    changed = models.TextField(null=True)
    basis = models.TextField(null=True)
    expected = models.IntegerField(null=True)
    previous_pk = models.BigIntegerField(null=True)
    gap_seconds = models.FloatField(null=True)
    ttl_seconds = models.IntegerField(null=True)
    remedy = models.TextField(null=True)
    missed_usd = money()

    class Meta:
        indexes = [
            models.Index(
                fields=["project", "started_at"], include=OF_A_MISS, condition=IS_A_MISS, name="misses_by_time"
            ),
            models.Index(
                fields=["project", "started_at"], condition=models.Q(doubts__isnull=False), name="doubts_by_time"
            ),
            models.Index(
                fields=["project", "started_at"], condition=models.Q(outcome="compacted"), name="compactions_by_time"
            ),
            models.Index(
                "project",
                models.Func("started_at", template=WEEK_OF),
                "end_user",
                condition=models.Q(end_user__isnull=False),
                name="users_by_week",
            ),
        ]


class Rollup(Measures):
    """The facts of one day in the project's zone, summed. See pipeline.rollups."""

    pk = models.CompositePrimaryKey("project", "started_at", "id")
    project = owner()
    started_at = models.DateTimeField(help_text="The start of the day.")
    id = models.UUIDField(db_default=RandomUUID())
    app = models.TextField()
    model = models.TextField()
    release = models.TextField(null=True)
    tags = models.JSONField(null=True)
    provider = models.TextField(null=True)
    outcome = models.TextField()


class Conversation(models.Model):
    """Unlike a sum of facts, it still counts the calls that retention has deleted."""

    pk = models.CompositePrimaryKey("project", "key")
    project = owner()
    key = models.BigIntegerField(help_text="A digest of the conversation's id.")
    conversation = models.TextField()
    app = models.TextField()
    first_at = models.DateTimeField()
    last_at = models.DateTimeField()
    calls = models.BigIntegerField()
    misses = models.BigIntegerField()
    prompt = models.BigIntegerField()
    read = models.BigIntegerField()
    cost_usd = money(null=False)
    lost_usd = money(null=False)
    label_ids = ArrayField(
        models.BigIntegerField(), null=True, help_text="All that its calls have had. Null if too many."
    )

    class Meta:
        indexes = [models.Index(fields=["project", "last_at"], name="conversation_by_time")]

    @property
    def hit_rate(self) -> float | None:
        return hit_rate(self.read, self.prompt)


class Block(models.Model):
    """A project's history from this position to the next block's. See pipeline.blocks."""

    pk = models.CompositePrimaryKey("project", "start", "rank")
    project = owner()
    start = models.DateTimeField()
    rank = rank()
    judged_as = models.TextField(null=True, help_text="What its outcomes assume of each model. See pipeline.premises.")


class StoredEntry(models.Model):
    """A CacheEntry as it stood after the last call of a block that looked at it. Empty if there was none."""

    pk = models.CompositePrimaryKey("project", "key", "at", "rank")
    project = owner()
    key = models.BigIntegerField(help_text="A digest of the project and the entry's key.")
    at = models.DateTimeField()
    rank = rank()
    state = models.BinaryField()

    class Meta:
        db_table = "analysis_storedtrace"
        indexes = [models.Index(fields=["project", "at"], name="trace_by_time")]


class CacheRead(models.Model):
    """A call read the first `reach` tokens of what a call in an earlier block wrote."""

    pk = models.CompositePrimaryKey("project", "at", "rank", "writer_pk", "written_at", "written_rank")
    project = owner()
    at = models.DateTimeField()
    written_rank = rank()
    rank = rank()
    writer_pk = models.BigIntegerField()
    written_at = models.DateTimeField()
    reach = models.IntegerField()

    class Meta:
        db_table = "analysis_claim"
        indexes = [models.Index(fields=["project", "written_at"], name="claim_by_writer")]


class Progress(models.Model):
    """What a project's results were made with."""

    project = models.OneToOneField(
        Project, on_delete=models.CASCADE, primary_key=True, related_name="+", db_constraint=False
    )
    version = models.TextField()
    zone = models.TextField(help_text="The time zone of the rollup's days. Empty while it has yet to be built.")
    tags_left_out = models.JSONField(default=list, help_text="Those with too many values for the rollup.")
    rebuild_size = models.IntegerField(default=0, help_text="Blocks in the latest rebuild.")
    open_from = models.DateTimeField(default=EPOCH, help_text="Retention has closed the blocks before this.")
    deleted_to = models.DateTimeField(default=EPOCH, help_text="Retention has nothing left to delete before this.")
    revision = models.BigIntegerField(default=0, help_text="Grows with each change, so that pages can refresh.")
