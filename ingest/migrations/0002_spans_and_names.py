import django.db.models.deletion
from django.db import migrations, models

import ingest.models

MARK_ALL_CALLS = """
    INSERT INTO ingest_pending (project_id, first_at, last_at, background)
    SELECT project_id, min(started_at), max(started_at), false FROM ingest_call GROUP BY project_id
"""
LIST_NAMES = """
    WITH used AS (SELECT DISTINCT project_id, app, model, tags FROM ingest_call)
    INSERT INTO ingest_knownname (project_id, kind, value)
    SELECT project_id, 'app', app FROM used
    UNION SELECT project_id, 'model', model FROM used
    UNION SELECT project_id, 'tag', key FROM used, jsonb_each_text(tags)
    UNION SELECT project_id, 'tags.' || key, value FROM used, jsonb_each_text(tags)
"""


def owner() -> tuple[str, "models.ForeignKey[models.Model, models.Model]"]:
    cascade = django.db.models.deletion.CASCADE
    return "project", models.ForeignKey(
        "projects.project", cascade, db_constraint=False, db_index=False, related_name="+"
    )


class Migration(migrations.Migration):
    dependencies = [("ingest", "0001_initial")]
    operations = [
        migrations.DeleteModel("Pending"),
        migrations.CreateModel(
            "Pending",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("first_at", models.DateTimeField()),
                ("last_at", models.DateTimeField()),
                (
                    "background",
                    models.BooleanField(default=False, help_text="The span has no new calls, which go first."),
                ),
                owner(),
            ],
            options={"indexes": [models.Index(fields=["project", "background", "first_at"], name="pending_by_time")]},
        ),
        migrations.RunSQL(MARK_ALL_CALLS),
        migrations.CreateModel(
            "KnownName",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "project", "kind", "value", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("kind", models.TextField()),
                ("value", models.TextField()),
                owner(),
            ],
        ),
        migrations.RunSQL(LIST_NAMES),
        *(migrations.RemoveConstraint("storedcall", f"one_per_{name}") for name in ("call_id", "request_id")),
        *(
            migrations.AddConstraint(
                "storedcall",
                models.UniqueConstraint(
                    ingest.models.IdDigest("project", name),
                    condition=models.Q((f"{name}__isnull", False)),
                    name=f"{name}_is_unique",
                ),
            )
            for name in ("call_id", "request_id")
        ),
    ]
