from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("bills", "0001_initial")]

    operations = [
        migrations.AddField(
            model_name="export",
            name="dimensions",
            field=models.JSONField(default=list, help_text="Those that have a value in any `Line.group`."),
        ),
    ]
