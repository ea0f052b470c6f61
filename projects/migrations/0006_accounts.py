import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("projects", "0005_scoped_names"),
    ]

    operations = [
        migrations.CreateModel(
            name="ResetMail",
            fields=[
                (
                    "user",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "account_state",
                    models.CharField(help_text="A digest that changes when a link would stop working.", max_length=64),
                ),
                ("site_url", models.TextField()),
                ("asked_at", models.DateTimeField()),
                ("due_at", models.DateTimeField(help_text="Null once it is sent or given up.", null=True)),
                ("claimed_until", models.DateTimeField(help_text="While a worker is sending it.", null=True)),
                ("attempts", models.PositiveSmallIntegerField(default=0)),
                ("sent_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.AddField(
            model_name="apikey",
            name="from_command_line",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="apikey",
            name="maker",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AddField(
            model_name="apikey",
            name="maker_name",
            field=models.CharField(default="", help_text="Outlasts the account. Blank if unknown.", max_length=150),
        ),
        migrations.AddField(
            model_name="membership",
            name="invitation_digest",
            field=models.CharField(default="", help_text="Of the last one that they used.", max_length=64),
        ),
        migrations.AddField(
            model_name="user",
            name="times_switched",
            field=models.PositiveIntegerField(default=0, editable=False, help_text="Off or on."),
        ),
    ]
