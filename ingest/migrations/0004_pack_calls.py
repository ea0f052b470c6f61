"""Gives back the space that 0003 freed, which can be done only once it has committed."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("ingest", "0003_labels")]
    operations = [migrations.RunSQL("CLUSTER ingest_call USING call_by_time")]
