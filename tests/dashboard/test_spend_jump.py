from datetime import UTC, datetime
from decimal import Decimal

from cachemeter.demo import traffic
from dashboard.alerts import spend_jump
from dashboard.alerts.traffic import Traffic
from dashboard.models import Alert
from stats.selection import Selection
from tests.dashboard.test_alerts import DAY, END, check, played
from tests.support.api import record


def day_of(day, calls=20, **fields):
    """At $0.60 a call, unless the model is another."""
    return [record(day * DAY + n * 60, fresh=200_000, **fields) for n in range(calls)]


def test_a_jump_names_its_cause_and_resolves(api):
    for day in range(10):
        api.send(*day_of(day))
    assert check(api, END + 9 * DAY + 1300) == []
    api.send(*day_of(10, model="claude-opus-4-6"))
    assert check(api, END + 10 * DAY + 1300 + 900) == ["spend_jump"]
    alert = Alert.objects.get()
    assert alert.what.endswith("Up $8.00: $8.00 because default moved to claude-opus-4-6 on 13 Nov.")
    assert alert.usd_per_day == Decimal(8)
    document = api.get("alerts")
    assert document["firing"] == 1 and document["results"][0]["title"] == "Spend jumped in default"
    assert api.get("alerts", app="other")["results"] == []
    api.send(*day_of(11))
    assert check(api, END + 11 * DAY + 2200) == []


def test_twice_the_calls_of_a_steady_app_is_a_jump_until_it_has_lasted_a_week(api):
    for day in range(19):
        api.send(*day_of(day, calls=40 if day >= 10 else 8 if day % 7 in (4, 5) else 20))
    firing = [check(api, END + day * DAY + 3500) for day in (9, 10, 16, 18)]
    assert firing == [[], ["spend_jump"], ["spend_jump"], []]
    assert "because default made more calls (40 against 20)" in Alert.objects.get().what


def test_a_daily_job_is_quiet_while_24_hours_hold_two_of_its_runs(api):
    for day in range(10):
        api.send(*day_of(day))
    api.send(*day_of(10 - 1 / 24))  # an hour early
    assert check(api, END + 10 * DAY - 1800) == []


def test_young_and_tiny_apps_are_quiet(api):
    for day in range(10):
        api.send(*day_of(day, app="tiny", model="claude-3-haiku"), *day_of(day, calls=2, app="rare"))
        api.send(*day_of(day, calls=40 if day > 6 else 0, app="young"))
    api.send(*day_of(10, 60, app="tiny", model="claude-3-haiku"), *day_of(10, app="rare"), *day_of(10, 99, app="young"))
    assert check(api, END + 10 * DAY + 3600) == []


def test_the_healthy_app_is_quiet_at_every_hour(api):
    api.send(*(answer.record for answer in played(traffic.healthy_agent, 21))).get("summary")
    for at in range(int(END) - 15 * DAY, int(END), 3600):
        now = datetime.fromtimestamp(at, UTC)
        assert spend_jump.check(Traffic(Selection.whole(api.project), now, now), spend_jump.DEFAULT) is None
