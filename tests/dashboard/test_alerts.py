from datetime import UTC, datetime, timedelta
from itertools import pairwise
from random import Random

import pytest
from prometheus_client.parser import text_string_to_metric_families

from cachemeter.demo import provider, traffic
from dashboard.alerts import unpriced, watch
from dashboard.alerts.traffic import Traffic
from dashboard.models import Alert, AlertSetting, Delivery, Destination
from stats.selection import Selection
from tests.support.api import START, record

DAY = 86_400
END = START.timestamp()


def check(api, at):
    """`at` is in Unix seconds. Returns the rules that are firing."""
    api.get("summary", from_="2030-01-01")
    watch.check(api.project, datetime.fromtimestamp(at, UTC))
    return sorted(Alert.objects.filter(resolved_at=None).values_list("rule", flat=True))


def played(app, days):
    return provider.play([request for request in app(Random(1), END - days * DAY, END) if request.at < END])


def test_the_broken_release_alerts_after_6_minutes_once_and_resolves(api, browser_client):
    Destination.objects.create(project=api.project, address="team@example.com", site_url="http://127.0.0.1:8000")
    records = [answer.record for answer in played(traffic.broken_release, 20)]
    good = [call for call in records if call["release"] == "2.3.2"]
    bad = records[len(good) :]
    began = bad[0]["timestamp"]
    assert check(api.send(*good), good[-1]["timestamp"] + 1) == []

    for last, minute in pairwise([*range(8), 30]):
        api.send(*(call for call in bad if began + last * 60 <= call["timestamp"] < began + minute * 60))
        check(api, began + minute * 60)
    alert = Alert.objects.get()
    print("alerted after", alert.fired_at.timestamp() - began, "s")
    assert round(alert.fired_at.timestamp() - began) == 6 * 60  # as docs/alerts.md says
    assert (alert.rule, alert.cause, alert.release) == ("hit_rate", "prefix_changed", "2.4.0")
    assert 5 < alert.usd_per_day < 15  # 17,100 tokens × $3.45 a million × 180 calls is $10.60
    body = Delivery.objects.get().body
    assert all(
        part in body for part in ("Since:", "Dollars a day:", "Prefix changed", "2.4.0", "/calls/?app=support-bot")
    )
    marks = [
        trace["name"] for trace in browser_client.get(f"/projects/{api.project.pk}/").context["charts"]["cost"]["data"]
    ]
    assert marks[-2:] == ["Release", "Alert"]
    assert "First bad release: 2.4.0" in browser_client.get(f"/projects/{api.project.pk}/alerts/").text

    api.send(*({**good[-1], "timestamp": began + 7200 + n * 60} for n in range(10)))
    assert check(api, began + 7800) == []
    assert "Resolved" in Delivery.objects.latest("pk").subject


def test_the_healthy_app_never_alerts_in_60_days(api):
    """Checked after every call that is not a hit, when figures are at their worst, and each day."""
    answers = played(traffic.healthy_agent, 60)
    api.send(*(answer.record for answer in answers)).get("summary")
    moments = [answer.record["timestamp"] + 1 for answer in answers if answer.cause != "hit"]
    for at in sorted([*moments, *range(int(END) - 60 * DAY, int(END), DAY)]):
        watch.check(api.project, datetime.fromtimestamp(at, UTC))
    assert len(moments) > 200 and not Alert.objects.exists()


def test_a_busy_app_alerts_once_although_its_hour_is_still_mostly_good(api):
    api.send(*(record(-n * 8, read=20_000) for n in range(1, 900)))
    for minute in range(6):
        api.send(*(record(minute * 60 + n * 8, write=20_000) for n in range(7)))
        check(api, END + minute * 60 + 59)
    assert Alert.objects.get(rule="hit_rate").resolved_at is None


def test_an_alert_names_the_fix_that_misses_does(api, browser_client):
    Destination.objects.create(project=api.project, address="team@example.com", site_url="http://127.0.0.1:8000")
    api.send(*(record(n * 60, write=200_000, conversation="c", upstream_provider=f"host {n}") for n in range(40)))
    assert "daily_loss" in check(api, END + 2400)
    fix = "Send each conversation to one host and region."
    assert f"Fix: {fix}" in Delivery.objects.earliest("pk").body
    assert fix in browser_client.get(f"/projects/{api.project.pk}/misses/", {"range": "all"}).text


def test_loss_and_net_cost(api):
    api.send(*(record(n * 60, write=200_000, release="7") for n in range(40)))
    assert check(api, END + 2400) == ["daily_loss"] and Alert.objects.get().later_rules == ["net_cost"]
    assert {(alert.cause, alert.release) for alert in Alert.objects.all()} == {("prefix_changed", "7")}
    assert check(api, END + 2 * DAY) == []


def test_writes_that_nothing_reads_resolve_when_caching_stops(api):
    api.send(*(record(n * 60, write=42_000 + n * 4000, conversation=f"c{n}") for n in range(30)))
    assert check(api, END + 1800) == ["net_cost"]
    [alert] = api.get("alerts")["results"]
    assert alert["fix"].startswith("Put the last cache marker before")
    assert float(alert["usd_per_day"]) == pytest.approx(1440 * 100_000 * 0.75e-6)  # the mean call's write premium
    assert check(api.send(*(record(n * 60, fresh=100_000) for n in range(30, 37))), END + 2220) == []
    assert check(api, END + 2280) == []


def test_old_imports_and_low_volume_are_quiet(api):
    api.send(*(record(n * 60, write=200_000) for n in range(40)), record(model="unknown"))
    assert check(api, END + 6 * 3600) == []
    api.send(*(record(9 * DAY + n * 60, write=9000, app="small") for n in range(9)))
    assert check(api, END + 9 * DAY + 600) == []


def test_settings_for_the_project_and_for_an_app(api, browser_client):
    api.send(*(record(n * 60, write=200_000, app=app) for n in range(3) for app in "abc"))
    url = f"/projects/{api.project.pk}/alerts/"
    browser_client.post(url, {"rule": "daily_loss", "threshold": 1, "enabled": True})
    browser_client.post(url, {"rule": "daily_loss", "app": "b"})
    check(api, END + 200)
    assert sorted(Alert.objects.values_list("app", flat=True)) == ["a", "c"]


def test_a_mistyped_app_and_a_budget_with_no_amount_get_a_message(api, browser_client):
    api.send(record(app="support-bot")).get("summary")
    url = f"/projects/{api.project.pk}/alerts/"
    assert "Did you mean “support-bot”?" in browser_client.post(url, {"rule": "hit_rate", "app": "Suport-bot"}).text
    for amount in ("", "0"):
        assert "needs an amount" in browser_client.post(url, {"rule": "budget", "enabled": 1, "threshold": amount}).text
    assert not AlertSetting.objects.exists()
    for _ in range(2):
        assert browser_client.post(url, {"rule": "budget", "app": "support-bot"}).status_code == 302


def test_a_budget_blames_no_release_and_is_kept_up_to_date(api):
    Destination.objects.create(project=api.project, address="team@example.com", site_url="http://127.0.0.1:8000")
    AlertSetting.objects.create(project=api.project, rule="budget", threshold=10)
    api.send(*(record(n * 60, write=200_000, release="7") for n in range(40)))
    assert check(api, END + 1170) == ["budget", "net_cost"]
    announced = Delivery.objects.get(alert__rule="budget").alert
    assert announced.items() >= api.get("alerts", app="none")["results"][0].items()
    check(api, END + 2400)
    [budget] = [alert for alert in api.get("alerts")["results"] if alert["rule"] == "budget"]
    assert (budget["app"], budget["release"], budget["cause"], budget["fix"]) == (None, None, None, None)
    # 40 × 200,000 tokens at $3.75 a million
    assert budget["what"] == "$30.00 is spent, against a budget of $10.00."


def test_switching_rules_off(api, browser_client):
    Destination.objects.create(project=api.project, address="team@example.com", site_url="http://127.0.0.1:8000")
    check(api.send(*(record(n * 60, write=200_000) for n in range(40))), END + 2400)
    url = f"/projects/{api.project.pk}/alerts/"

    page = browser_client.post(url, {"rule": "daily_loss"}, follow=True).text
    assert "Switched off" in page and "Resolved" not in page
    assert check(api, END + 2460) == ["net_cost"] and Delivery.objects.count() == 1

    browser_client.post(url, {"rule": "net_cost"})
    assert check(api, END + 2520) == []
    assert [alert["state"] for alert in api.get("alerts")["results"]] == ["switched_off"] * 2
    assert Delivery.objects.latest("pk").subject == "test: Switched off: Caching costs more than it saves in default"

    AlertSetting.objects.all().delete()
    assert check(api.send(*(record(n * 60, read=200_000) for n in range(40, 50))), END + 3000) == []


def test_a_budget(api):
    AlertSetting.objects.create(project=api.project, rule="budget", threshold=100)
    api.send(record(timestamp="2026-10-01"))
    tenth = (datetime(2026, 11, 11, tzinfo=UTC) - START).total_seconds()
    assert check(api.send(record(tenth - 9, fresh=11_000_000)), END + tenth) == []  # $33 in a third of the month
    assert check(api.send(record(tenth - 9, fresh=1_000_000)), END + tenth) == ["budget"]
    assert check(api, END + tenth + 21 * DAY) == []


def test_an_unpriced_model(api):
    assert check(api.send(record(model="brand-new")), END + 1) == ["unpriced"]
    assert "brand-new" in Alert.objects.get().what


def test_an_unpriced_model_keeps_its_release_after_a_day(api):
    api.send(*(record(hours * 3600, model="brand-new", release="2") for hours in (0, 20, 30)))
    assert check(api, END + 1) == check(api, END + 30 * 3600 + 1) == ["unpriced"]
    assert Alert.objects.get().release == "2"


def test_an_old_release_is_not_blamed_for_a_new_model(api):
    api.send(record(-7200, release="1"), record(model="brand-new", release="1"))
    assert check(api, END + 1) == ["unpriced"] and Alert.objects.get().release == ""


def test_a_model_that_is_priced_during_the_check_does_not_alert(api, browser_client):
    api.send(record(model="brand-new")).get("summary")
    seen = Traffic(Selection.whole(api.project), START, START)
    assert seen.last_day.total.unpriced_calls == 1
    browser_client.post(f"/projects/{api.project.pk}/prices/alias/", {"name": "brand-new", "model": "gpt-4o"})
    assert api.get("summary")["unpriced_calls"] == 0
    assert unpriced.check(seen, unpriced.DEFAULT) is None


def test_silence(api):
    api.send(*(record(-n * 600, read=9000) for n in range(600)))
    assert [check(api, END + hours * 3600) for hours in (0.1, 1.5, 2.5)] == [[], [], ["silence"]]
    assert Alert.objects.get().since == START
    assert check(api.send(record(timedelta(hours=3).total_seconds(), read=9000)), END + 3 * 3600 + 1) == []


def test_metrics(api, client):
    api.send(record(read=100_000, fresh=0, app='a "b"\n')).get("summary")
    assert client.get("/metrics").status_code == 401
    samples = {
        family.name: family.samples for family in text_string_to_metric_families(api.client.get("/metrics").text)
    }
    [cost] = samples["cachemeter_cost_usd"]
    assert (cost.labels["app"], cost.value) == ('a "b"\n', 0.03)
