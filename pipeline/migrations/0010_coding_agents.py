import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("analysis", "0009_doubts")]
    operations = [
        migrations.CreateModel(
            "AppMark",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("app", models.CharField(max_length=256)),
                (
                    "coding_agent",
                    models.CharField(blank=True, help_text="Blank to go by its calls, or `none`.", max_length=40),
                ),
                ("subscription", models.BooleanField(blank=True, null=True)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="projects.project"
                    ),
                ),
            ],
            options={"constraints": [models.UniqueConstraint(fields=("project", "app"), name="one_mark_per_app")]},
        ),
        migrations.AddIndex(
            "fact",
            models.Index(
                fields=["project", "started_at"], condition=models.Q(outcome="compacted"), name="compactions_by_time"
            ),
        ),
    ]
