"""Projects may share a name. In commands, each name that exists goes on meaning the project that has it."""

import django.db.models.deletion
from django.db import migrations, models

KEEP_MEANINGS = """
    INSERT INTO projects_commandname (name, project_id, owner_ids)
    SELECT name, id, to_jsonb(ARRAY(
        SELECT user_id FROM projects_membership WHERE project_id = project.id AND role = 'owner' ORDER BY user_id))
    FROM projects_project project
"""


class Migration(migrations.Migration):
    dependencies = [("projects", "0004_keep_access")]
    operations = [
        migrations.AlterModelOptions(name="project", options={"ordering": ["simulated", "name", "id"]}),
        migrations.AlterField(model_name="project", name="name", field=models.CharField(max_length=100)),
        migrations.CreateModel(
            name="CommandName",
            fields=[
                ("name", models.CharField(max_length=100, primary_key=True, serialize=False)),
                (
                    "project",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="projects.project"
                    ),
                ),
                (
                    "owner_ids",
                    models.JSONField(
                        help_text="The project's owners then. Null until the name has meant one.", null=True
                    ),
                ),
            ],
        ),
        migrations.RunSQL(KEEP_MEANINGS, migrations.RunSQL.noop),
    ]
