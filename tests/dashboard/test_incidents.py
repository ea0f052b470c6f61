"""Faults with a known start, release and cost, from the calls to the messages."""

from random import Random

import pytest

from cachemeter.demo import traffic
from dashboard.models import AlertSetting
from tests.support.incidents import DAY, HOUR, MINUTE, NOON, OPUS, SONNET, Watched, request, seconds, times

DYNAMIC_PREFIX = "Move timestamps, ids and per-user text after the last cache marker, and keep tools in one order."


def release_at(at, *deploys):
    return str(1 + sum(at >= deploy for deploy in deploys))


@pytest.mark.parametrize(
    ("seed", "age", "every", "office_hours"),
    [(1, DAY + HOUR, 300, False), (2, 5 * HOUR, 70, False), (3, 2.2 * DAY, 200, True), (4, 6 * DAY, 1800, False)],
    ids=["a day old", "hours old", "rests at night", "sparse"],
)
def test_dollars_a_day_are_true(api, seed, age, every, office_hours):
    moments = times(seed, -age, 20 * every, every, office_hours)
    app = Watched(api, [request(at, broken=at > 0, ttl="1h") for at in moments])
    [alert] = app.check(7 * every)
    calls = (8 * HOUR if office_hours else DAY) / every
    assert float(alert["usd_per_day"]) == pytest.approx(calls * 20_000 * 5.7e-6, rel=0.1)


def test_dollars_a_day_follow_a_fault_that_grows(api):
    moments = enumerate(range(-4 * HOUR, 3 * HOUR, MINUTE))
    app = Watched(api, [request(at, broken=at >= HOUR or (at >= 0 and n % 2)) for n, at in moments])
    every_call_usd = 1440 * 20_000 * 3.45e-6
    assert float(app.check(HOUR - 1)[0]["usd_per_day"]) == pytest.approx(every_call_usd / 2, rel=0.05)
    assert float(app.check(3 * HOUR)[0]["usd_per_day"]) == pytest.approx(every_call_usd, rel=0.05)
    assert app.messages == ["firing"]


def test_a_rolling_deploy_its_fix_and_a_second_fault(api, browser_client):
    random, requests = Random(1), []
    for at in times(1, -4 * HOUR, 110 * MINUTE, 40):
        # Each release takes over in the ten minutes that follow its deploy.
        release = release_at(at - random.uniform(0, 600), 0, 40 * MINUTE, 70 * MINUTE, 90 * MINUTE)
        requests.append(request(at, release, release in "24" or random.random() < 0.01, tokens=300_000))
    app = Watched(api, requests)

    [alert] = app.every(10 * MINUTE, 0, 40 * MINUTE)
    assert (alert["rules"], alert["release"], alert["fix"]) == (["hit_rate", "daily_loss"], "2", DYNAMIC_PREFIX)
    assert DYNAMIC_PREFIX in browser_client.get(f"/projects/{api.project.pk}/misses/", {"range": "all"}).text
    assert DYNAMIC_PREFIX in [
        finding["fix"] for finding in api.get("advice", from_="2026-11-01", to="2026-11-05")["findings"]
    ]

    first, second = app.every(5 * MINUTE, 45 * MINUTE, 110 * MINUTE)
    assert 45 * MINUTE <= seconds(first["resolved_at"]) <= 55 * MINUTE
    assert second["release"] == "4" and 70 * MINUTE < seconds(second["since"]) < 80 * MINUTE
    assert app.messages == ["firing", "resolved", "firing", "resolved"]


@pytest.mark.parametrize(
    ("fault", "rules"),
    [
        ({"broken": True}, {"hit_rate", "daily_loss", "net_cost", "spend_jump"}),
        ({"cached": False}, {"hit_rate", "spend_jump"}),
        ({"model": OPUS}, {"spend_jump"}),
    ],
    ids=["changing prefix", "no markers", "dearer model"],
)
def test_every_rule_joins_one_incident_which_ends_with_the_fix(api, fault, rules):
    requests = []
    for at in range(-8 * DAY, DAY + 3 * HOUR, 24 * MINUTE):
        change = fault if 0 <= at < DAY else {"model": SONNET}
        requests.append(request(at, release_at(at, 0, DAY), tokens=180_000, ttl="1h", **change))
        requests[-1].output = 20_000
    requests += [request(DAY + n * MINUTE, "3", tokens=180_000, ttl="1h") for n in range(1, 10)]
    app = Watched(api, requests)
    [alert] = app.check(4 * HOUR, 12 * HOUR, DAY - 1)
    assert (set(alert["rules"]), alert["release"], seconds(alert["since"])) == (rules, "2", 0)
    assert not app.check(DAY + 10 * MINUTE)[0]["firing"]
    app.check(DAY + 11 * MINUTE, DAY + 3 * HOUR)
    assert app.messages == ["firing", "resolved"]


def test_a_24_hour_rule_may_come_first(api):
    AlertSetting.objects.create(project=api.project, rule="daily_loss", threshold=1)
    moments = range(-5 * HOUR, HOUR, MINUTE)
    app = Watched(api, [request(at, release_at(at, 0), at >= 0, tokens=200_000) for at in moments])
    [alert] = app.every(MINUTE, MINUTE, 5 * MINUTE)
    assert (alert["rules"], alert["release"], app.messages) == (["daily_loss", "hit_rate"], "2", ["firing"])


def test_a_fault_that_comes_and_goes_stays_one_alert_once_it_has_come_back(api):
    moments = range(-5 * HOUR, 3 * HOUR, MINUTE)
    app = Watched(api, [request(at, "1", 0 <= at < 2 * HOUR and at % 1800 < 900) for at in moments])
    alerts = app.every(5 * MINUTE, 0, 3 * HOUR)
    assert app.messages == ["firing", "resolved"] * 2 and seconds(alerts[1]["resolved_at"]) > 2 * HOUR
    assert [alert["release"] for alert in alerts] == [None, None]


def test_an_old_loss_has_no_release_and_does_not_hide_a_new_fault(api):
    moments = enumerate(range(-8 * HOUR, HOUR, MINUTE))
    requests = [request(at, release_at(at, -2 * HOUR, 0), at >= 0 or n % 8 == 0, 200_000) for n, at in moments]
    old, new = Watched(api, requests).check(-HOUR, 10 * MINUTE)
    assert (old["rule"], old["release"], new["rule"], new["release"]) == ("daily_loss", None, "hit_rate", "3")


def test_a_nightly_batch_stays_one_alert(api):
    AlertSetting.objects.create(project=api.project, rule="daily_loss", threshold=1)
    app = Watched(api, list(traffic.parallel_batch(Random(1), NOON - 5 * DAY, NOON + 2 * DAY)))
    [alert] = app.check(14 * HOUR + MINUTE, 15 * HOUR, DAY + 14 * HOUR + MINUTE, DAY + 15 * HOUR)
    assert alert["firing"] and float(alert["usd_per_day"]) == pytest.approx(app.true_loss(DAY, 2 * DAY), rel=0.15)


def test_a_fixed_fault_does_not_fire_again_a_day_later(api):
    AlertSetting.objects.create(project=api.project, rule="daily_loss", threshold=1)
    moments = [*range(0, 13 * MINUTE, 20), DAY + 10 * MINUTE]
    app = Watched(api, [request(at, release_at(at, 7 * MINUTE), at < 7 * MINUTE, 200_000) for at in moments])
    # The last 24 hours begin at a quarter of an hour, so they hold the fault for longer than its alert's end.
    app.check(6 * MINUTE, 13 * MINUTE, DAY + 14 * MINUTE)
    assert app.messages == ["firing", "resolved"]


def test_a_loss_that_has_shrunk_but_is_over_the_limit_is_not_resolved(api):
    AlertSetting.objects.create(project=api.project, rule="daily_loss", threshold=1)
    moments = enumerate(range(-3 * DAY, HOUR, HOUR // 2))
    app = Watched(api, [request(at, "1", at < -2 * DAY or n % 12 == 0, 200_000, "1h") for n, at in moments])
    app.check(1, MINUTE, 2 * MINUTE)
    assert app.messages == ["firing"]
