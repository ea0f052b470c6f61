from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("ingest", "0008_sources")]
    operations = [
        migrations.AddField("label", "coding_agent", models.TextField(null=True)),
        migrations.AddIndex(
            "label",
            models.Index(
                fields=["project", "app", "coding_agent"],
                condition=models.Q(coding_agent__isnull=False),
                name="label_by_coding_agent",
            ),
        ),
    ]
