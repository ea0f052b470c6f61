from datetime import timedelta

from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from dashboard.models import Alert, Destination
from tests.dashboard.test_alerts import END, check
from tests.support.api import START, record

BEFORE = ("dashboard", "0003_saved_views")
# As stored, and as they must be to mean the same.
ADDRESSES = {
    "team@example.com": "team@example.com",
    "https://example.com/hook?token=a": "https://example.com/hook?token=a",
    "https://example.com/hook?+Authorization=a": "jsons://example.com/hook?+Authorization=a",
    "http://example.com/hook?-token=a&method=put": "json://example.com/hook?-token=a&method=put",
    "https://example.com/hook?user=me&pass=p%40ss": "https://me:p%40ss@example.com/hook?user=me&pass=p%40ss",
    "https://discord.com/api/webhooks/1/a?verify=no": "https://discord.com/api/webhooks/1/a?verify=no",
}


def test_earlier_alerts_and_destinations_carry_on(api):
    api.send(*(record(n * 60, write=200_000) for n in range(40))).get("summary")
    with connection.cursor() as cursor:
        cursor.execute("SET CONSTRAINTS ALL IMMEDIATE")  # or no table could be altered in the test's transaction
    old = MigrationExecutor(connection).migrate([BEFORE]).apps
    fired = {"project_id": api.project.pk, "app": "default", "what": "It broke.", "since": START, "fired_at": START}
    alerts = old.get_model("dashboard", "Alert").objects
    alerts.create(**fired, rule="unpriced", resolved_at=START + timedelta(minutes=1))
    alerts.create(**fired, rule="daily_loss", cause="prefix_changed", release="7", usd_per_day=26)
    alerts.create(**fired, rule="hit_rate", cause="prefix_changed", release="7", baseline=0.9)
    for address in ADDRESSES:
        old.get_model("dashboard", "Destination").objects.create(project_id=api.project.pk, address=address)
    executor = MigrationExecutor(connection)
    executor.migrate(executor.loader.graph.leaf_nodes())

    assert list(Destination.objects.order_by("pk").values_list("address", flat=True)) == list(ADDRESSES.values())
    listed = [(alert["state"], alert["release"], alert["usd_per_day"]) for alert in api.get("alerts")["results"]]
    assert listed == [("firing", "7", None), ("firing", "7", "26"), ("resolved", None, None)]
    assert Alert.objects.get(rule="hit_rate").baselines == {"hit_rate": 0.9}
    assert check(api, END + 2400) == ["daily_loss", "hit_rate"]
    assert check(api.send(*(record(n * 60, read=200_000) for n in range(40, 50))), END + 3000) == []
