"""Accounts from before there were roles could use every project, and become members of them all."""

from django.db import migrations

JOIN_ALL = """
    INSERT INTO projects_membership (project_id, user_id, role)
    SELECT p.id, u.id, 'member' FROM projects_project p, projects_user u WHERE NOT u.is_superuser
"""


class Migration(migrations.Migration):
    dependencies = [("projects", "0003_teams")]
    operations = [migrations.RunSQL(JOIN_ALL)]
