from typing import Any
from urllib.parse import parse_qsl, urlsplit

from django.db import migrations, models

CACHING_RULES = ("hit_rate", "daily_loss", "net_cost", "spend_jump")
METHODS = ("GET", "DELETE", "PUT", "HEAD", "PATCH", "UPDATE", "OPTIONS")
CHAT_HOSTS = ("slack.com", "slack-gov.com", "discord.com", "discordapp.com")


def name_baselines(apps: Any, schema_editor: Any) -> None:
    for alert in apps.get_model("dashboard", "Alert").objects.exclude(baseline=None):
        alert.baselines = {alert.rule: alert.baseline}
        alert.save(update_fields=["baselines"])


def follow_open_alerts(apps: Any, schema_editor: Any) -> None:
    """So that healthy calls resolve them too."""
    alerts = apps.get_model("dashboard", "Alert").objects
    alerts.filter(resolved_at=None, rule__in=CACHING_RULES).update(symptom=models.F("cause"))


def has_options_for_apprise(query: str) -> bool:
    for name, value in parse_qsl(query, keep_blank_values=True):
        # A plus sign is read as a space.
        if name.startswith((" ", "+", "-", ":")):
            return True
        if name == "method" and value.upper() in METHODS:
            return True
        if name == "verify" and value.lower() in ("no", "false", "off", "0"):
            return True
    return False


def keep_options_for_apprise(apps: Any, schema_editor: Any) -> None:
    """An http URL is now sent to as written. Under apprise's own scheme, such options keep their meaning."""
    for destination in apps.get_model("dashboard", "Destination").objects.filter(address__regex="^https?://"):
        parts = urlsplit(destination.address)
        is_chat = (parts.hostname or "").endswith(CHAT_HOSTS) or "/triggers/manual/paths/invoke" in parts.path
        if not is_chat and has_options_for_apprise(parts.query):
            destination.address = "json" + destination.address.removeprefix("http")
            destination.save()


class Migration(migrations.Migration):
    dependencies = [("dashboard", "0003_saved_views")]
    operations = [
        migrations.AlterField(
            "alert", "rule", models.CharField(help_text="The first that the fault tripped.", max_length=30)
        ),
        migrations.AlterField(
            "alert", "resolved_at", models.DateTimeField(help_text="When it ended, in whichever way.", null=True)
        ),
        migrations.AddField(
            "alert", "later_rules", models.JSONField(default=list, help_text="Those that it tripped afterwards.")
        ),
        migrations.AddField(
            "alert",
            "symptom",
            models.TextField(blank=True, default="", help_text="Of a faulty call. See dashboard.alerts.symptoms."),
        ),
        migrations.AddField("alert", "dear_call_usd", models.DecimalField(decimal_places=15, max_digits=32, null=True)),
        migrations.AddField(
            "alert",
            "usual_share",
            models.FloatField(default=0, help_text="Of calls that had the symptom before the fault."),
        ),
        migrations.AddField(
            "alert",
            "usual_call_usd",
            models.DecimalField(
                decimal_places=15,
                help_text="The symptom's dollars for a call before the fault.",
                max_digits=32,
                null=True,
            ),
        ),
        migrations.AddField(
            "alert",
            "ending",
            models.CharField(
                choices=[
                    ("firing", "Firing"),
                    ("resolved", "Resolved"),
                    ("switched_off", "Switched off"),
                    ("expired", "No longer watched"),
                ],
                default="resolved",
                help_text="Once it has ended.",
                max_length=20,
            ),
        ),
        migrations.AddField(
            "alert",
            "healthy_since",
            models.DateTimeField(help_text="If healthy calls ended it, the first of them.", null=True),
        ),
        migrations.AddField(
            "delivery", "alert", models.JSONField(help_text="The alert's fields at the time, for webhooks.", null=True)
        ),
        migrations.AddField("alert", "baselines", models.JSONField(default=dict)),
        migrations.RunPython(name_baselines, migrations.RunPython.noop),
        migrations.RemoveField("alert", "baseline"),
        migrations.RunPython(follow_open_alerts, migrations.RunPython.noop),
        migrations.RunPython(keep_options_for_apprise, migrations.RunPython.noop),
    ]
