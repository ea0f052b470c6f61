import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("analysis", "0010_coding_agents")]
    operations = [
        migrations.AddField(
            "block",
            "judged_as",
            models.TextField(null=True, help_text="What its outcomes assume of each model. See pipeline.premises."),
        ),
        migrations.AddField(
            "fact", "rescued_tokens", models.IntegerField(null=True, help_text="What `rescued_usd` is for.")
        ),
        # Under Citus the row lives on its project's node, so that it commits with the facts.
        migrations.AlterField(
            "progress",
            "project",
            models.OneToOneField(
                db_constraint=False,
                on_delete=django.db.models.deletion.CASCADE,
                primary_key=True,
                related_name="+",
                serialize=False,
                to="projects.project",
            ),
        ),
    ]
