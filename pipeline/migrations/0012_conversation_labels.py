from django.contrib.postgres.fields import ArrayField
from django.db import migrations, models

FILL = """
    UPDATE analysis_conversation conversation SET label_ids = found.label_ids
    FROM (
        SELECT project_id, conversation_key, array_agg(label_id ORDER BY label_id) AS label_ids
        FROM (SELECT project_id, conversation_key, label_id FROM analysis_fact GROUP BY 1, 2, 3) pairs
        GROUP BY project_id, conversation_key HAVING count(*) <= 20
    ) found
    WHERE conversation.project_id = found.project_id AND conversation.key = found.conversation_key
"""


class Migration(migrations.Migration):
    dependencies = [("analysis", "0011_repricing")]
    operations = [
        migrations.AddField(
            "conversation",
            "label_ids",
            ArrayField(models.BigIntegerField(), null=True, help_text="All that its calls have had. Null if too many."),
        ),
        migrations.RunSQL(FILL, migrations.RunSQL.noop),
    ]
