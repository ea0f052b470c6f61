from typing import Any

import django.db.models.deletion
from django.db import migrations, models

DIGEST = "md5(jsonb_build_array(c.app, c.model, c.release, c.provider, c.tags)::text)::uuid"
MOVE_LABELS = f"""
    INSERT INTO ingest_label (project_id, app, model, release, provider, tags, digest)
    SELECT *, {DIGEST} FROM (SELECT DISTINCT project_id, app, model, release, provider, tags FROM ingest_call) c;
    UPDATE ingest_call c SET label_id = l.id FROM ingest_label l WHERE l.project_id = c.project_id AND l.digest = {DIGEST}
"""


def label(null: bool = False) -> "models.Field[Any, Any]":
    ignore = django.db.models.deletion.DO_NOTHING
    return models.ForeignKey("ingest.label", ignore, db_constraint=False, db_index=False, related_name="+", null=null)


class Migration(migrations.Migration):
    dependencies = [("ingest", "0002_spans_and_names")]
    operations = [
        migrations.CreateModel(
            "Label",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.UUIDField()),
                ("app", models.TextField()),
                ("model", models.TextField()),
                ("release", models.TextField(null=True)),
                ("provider", models.TextField(null=True)),
                ("tags", models.JSONField(null=True)),
                (
                    "project",
                    models.ForeignKey(
                        "projects.project",
                        django.db.models.deletion.CASCADE,
                        db_constraint=False,
                        db_index=False,
                        related_name="+",
                    ),
                ),
            ],
            options={"constraints": [models.UniqueConstraint(fields=["project", "digest"], name="one_per_label")]},
        ),
        migrations.AddField("storedcall", "label", label(null=True)),
        migrations.RunSQL(MOVE_LABELS),
        migrations.AlterField("storedcall", "label", label()),
        *(migrations.RemoveField("storedcall", name) for name in ("app", "model", "release", "provider", "tags")),
    ]
