import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("projects", "0004_keep_access"),
    ]

    operations = [
        migrations.CreateModel(
            name="Export",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.TextField()),
                ("provider", models.TextField()),
                ("report", models.TextField(help_text="A `bills.lines.Report`.")),
                ("start", models.DateTimeField()),
                ("end", models.DateTimeField()),
                ("workspace_column", models.TextField(default="", help_text="Empty unless its rows name workspaces.")),
                ("workspaces", models.JSONField(default=list)),
                (
                    "is_whole",
                    models.BooleanField(default=False, help_text="It replaces all that came before, on its days."),
                ),
                ("is_fetched", models.BooleanField(default=False)),
                ("has_more", models.BooleanField(default=False, help_text="Another page follows it.")),
                (
                    "snapshot",
                    models.TextField(help_text="Shared by the pages of an answer that is paged by rows.", null=True),
                ),
                ("digest", models.CharField(max_length=64)),
                ("imported_at", models.DateTimeField(auto_now_add=True)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="projects.project"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Line",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "project",
                        "day",
                        "export",
                        "number",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("day", models.DateField()),
                ("number", models.IntegerField()),
                ("is_current", models.BooleanField(default=False)),
                ("start", models.DateTimeField()),
                ("end", models.DateTimeField()),
                ("workspace", models.TextField(default="")),
                (
                    "group",
                    models.JSONField(help_text="All that tells it from the other rows of a snapshot.", null=True),
                ),
                ("model", models.TextField(default="")),
                ("tier", models.TextField(default="")),
                ("region", models.TextField(default="")),
                ("long_context", models.BooleanField(null=True)),
                ("charge", models.TextField(default="", help_text="`tokens`, or the name of another charge.")),
                ("fresh", models.BigIntegerField(default=0)),
                ("read", models.BigIntegerField(default=0)),
                ("write", models.BigIntegerField(default=0)),
                ("output", models.BigIntegerField(default=0)),
                ("write_5m", models.BigIntegerField(default=0)),
                ("write_30m", models.BigIntegerField(default=0)),
                ("write_1h", models.BigIntegerField(default=0)),
                ("write_12h", models.BigIntegerField(default=0)),
                ("audio_fresh", models.BigIntegerField(default=0)),
                ("audio_read", models.BigIntegerField(default=0)),
                ("audio_output", models.BigIntegerField(default=0)),
                ("image_output", models.BigIntegerField(default=0)),
                ("searches", models.BigIntegerField(default=0)),
                ("requests", models.BigIntegerField(default=0)),
                ("usd", models.DecimalField(decimal_places=15, default=0, max_digits=30)),
                (
                    "export",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="bills.export",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="projects.project",
                    ),
                ),
            ],
        ),
    ]
