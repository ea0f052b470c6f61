from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("ingest", "0009_coding_agent")]
    operations = [
        migrations.AddField(
            "pending",
            "prices_only",
            models.BooleanField(db_default=False, help_text="Only prices have changed. See pipeline.repricing."),
        ),
    ]
