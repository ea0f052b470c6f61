"""The ledger: sums as a provider stated them. They are never added to our calls."""

from django.db import models

from ingest.models import owner
from projects.models import Project


class Export(models.Model):
    """One file that was imported, or one report that was fetched."""

    project = models.ForeignKey(Project, on_delete=models.CASCADE, related_name="+")
    name = models.TextField()
    provider = models.TextField()
    report = models.TextField(help_text="A `bills.lines.Report`.")
    start = models.DateTimeField()
    end = models.DateTimeField()
    workspace_column = models.TextField(default="", help_text="Empty unless its rows name workspaces.")
    workspaces = models.JSONField(default=list)
    is_whole = models.BooleanField(default=False, help_text="It replaces all that came before, on its days.")
    is_fetched = models.BooleanField(default=False)
    has_more = models.BooleanField(default=False, help_text="Another page follows it.")
    snapshot = models.TextField(null=True, help_text="Shared by the pages of an answer that is paged by rows.")
    dimensions = models.JSONField(default=list, help_text="Those that have a value in any `Line.group`.")
    digest = models.CharField(max_length=64)
    imported_at = models.DateTimeField(auto_now_add=True)


class Line(models.Model):
    """What an export says of one bucket of time, within one UTC day. An idle bucket is a line of zeros."""

    pk = models.CompositePrimaryKey("project", "day", "export", "number")
    project = owner()
    day = models.DateField()
    export = models.ForeignKey(
        Export, on_delete=models.DO_NOTHING, related_name="+", db_constraint=False, db_index=False
    )
    number = models.IntegerField()
    # A line that was replaced is kept, so that removing a wrong export brings it back.
    is_current = models.BooleanField(default=False)

    start = models.DateTimeField()
    end = models.DateTimeField()
    workspace = models.TextField(default="")
    group = models.JSONField(null=True, help_text="All that tells it from the other rows of a snapshot.")

    # Each is empty where the export does not say.
    model = models.TextField(default="")
    tier = models.TextField(default="")
    region = models.TextField(default="")
    long_context = models.BooleanField(null=True)
    charge = models.TextField(default="", help_text="`tokens`, or the name of another charge.")

    fresh = models.BigIntegerField(default=0)
    read = models.BigIntegerField(default=0)
    write = models.BigIntegerField(default=0)
    output = models.BigIntegerField(default=0)
    write_5m = models.BigIntegerField(default=0)
    write_30m = models.BigIntegerField(default=0)
    write_1h = models.BigIntegerField(default=0)
    write_12h = models.BigIntegerField(default=0)
    audio_fresh = models.BigIntegerField(default=0)
    audio_read = models.BigIntegerField(default=0)
    audio_output = models.BigIntegerField(default=0)
    image_output = models.BigIntegerField(default=0)
    searches = models.BigIntegerField(default=0)
    requests = models.BigIntegerField(default=0)
    usd = models.DecimalField(max_digits=30, decimal_places=15, default=0)
