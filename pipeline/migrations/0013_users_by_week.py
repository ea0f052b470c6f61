from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("analysis", "0012_conversation_labels")]
    operations = [
        migrations.AddIndex(
            model_name="fact",
            index=models.Index(
                models.F("project"),
                models.Func("started_at", template="date_bin(interval '168 hours', %(expressions)s, 'epoch')"),
                models.F("end_user"),
                condition=models.Q(("end_user__isnull", False)),
                name="users_by_week",
            ),
        ),
    ]
