"""/api/v1/query, against adding the same calls up one by one."""

from collections import defaultdict
from datetime import datetime, timedelta
from decimal import Decimal
from random import Random
from zoneinfo import ZoneInfo

import pytest

from pipeline import jobs, retention
from projects.models import Project
from tests.support.api import START, record

DAY = 86_400
GROUPS = ["app", "model", "provider", "release", "user", "agent", "outcome", "prompt_size", "tag.team", "tag.a, b"]
INTERVALS = ["hour", "day", "week", "month"]
SIZES = {1000: "0-1k", 5000: "1k-5k", 20_000: "5k-20k", 50_000: "20k-50k", 100_000: "50k-100k", 200_000: "100k-200k"}
ZONE = ZoneInfo("Asia/Kathmandu")
MISSES = ("ttl_expired", "prefix_changed", "parallel_start", "model_switched", "unexplained")
ORDERS = {
    "calls": len,
    "cost_usd": lambda calls: dollars(calls, "cost_usd"),
    "savings_usd": lambda calls: dollars(calls, "savings_usd"),
    "uncached_cost_usd": lambda calls: dollars(calls, "uncached_cost_usd"),
    "lost_usd": lambda calls: dollars(calls, "lost_usd"),
    "misses": lambda calls: sum(call["outcome"] in MISSES for call in calls),
    "tokens.output": lambda calls: sum(call["tokens"]["output"] for call in calls),
    "hit_rate": lambda calls: Decimal(sum(call["tokens"]["read"] for call in calls)) / sum(map(prompt, calls)),
    "cost_per_call_usd": lambda calls: dollars(calls, "cost_usd") / len(calls),
}


def dollars(calls, name):
    return sum(Decimal(call[name] or 0) for call in calls)


def prompt(call):
    return sum(call["tokens"][kind] for kind in ("fresh", "read", "write"))


def random_record(random, number):
    size = random.choice([999, 1000, 1001, 5000, 30_000, 200_000, 200_001])
    read = random.choice([0, size - 3])
    fields = {
        "app": random.choice(["a", "it's 100%"]),
        "model": random.choice(["claude-sonnet-4-6", "claude-opus-4-6", "no price"]),
        "release": random.choice([None, "1", "2"]),
        "user": random.choice([None, *(f"u-{n}" for n in range(12))]),
        "agent": random.choice([None, "search"]),
        "tags": {"team": random.choice([None, "x", "y"]), "a, b": random.choice([None, "z"])},
    }
    seconds = random.randrange(-40, 5) * DAY + random.randrange(2000)
    return record(seconds, read, size - 3 - read, 3, number, id=str(number), conversation="c", **fields)


def value_of(call, group):
    if group.startswith("tag."):
        return call["tags"].get(group[4:])
    if group == "prompt_size":
        return next((name for most, name in SIZES.items() if prompt(call) <= most), "200k-500k")
    if group not in INTERVALS:
        return call[group]
    start = datetime.fromisoformat(call["timestamp"]).astimezone(ZONE).replace(minute=0, second=0)
    if group != "hour":
        start = start.replace(hour=0)
    days_back = {"week": start.weekday(), "month": start.day - 1}.get(group, 0)
    return (start - timedelta(days=days_back)).isoformat()


def amounts(figures, path=""):
    """Every figure that adds up, by its path."""
    found = {}
    for name, value in figures.items():
        if isinstance(value, dict) and name != "group":
            found |= amounts(value, f"{path}{name}.")
        elif name not in ("group", "groups", "pending", "hit_rate", "call_hit_rate") and Decimal(value):
            found[path + name] = Decimal(value)
    return found


@pytest.mark.parametrize("sealed", [False, True])
def test_any_grouping_has_the_right_rows_and_adds_up_to_the_total(api, sealed):
    random = Random(int(sealed))
    calls = api.send(*(random_record(random, number) for number in range(300))).calls()
    if sealed:
        Project.objects.update(retention_days=10)
        for _ in range(2):
            while retention.advance(api.project.pk, START):
                pass
            jobs.catch_up(api.project.pk)
        assert len(api.calls()) < 150

    for _ in range(40):
        groups = random.sample(GROUPS + INTERVALS, random.randrange(4))
        order, sign = random.choice(list(ORDERS)), random.choice([1, -1])
        limit, offset = random.choice([1, 3, 1000]), random.choice([0, 0, 2])
        filters, chosen = {}, calls
        for name in random.sample(["app", "user", "tag.team"], random.choice([0, 1, 2])):
            values = {value_of(call, name) for call in random.sample(calls, 2)}
            chosen = [call for call in chosen if value_of(call, name) in values]
            filters[name] = list(values - {None})
            if None in values:
                filters.setdefault("without", []).append(name)
        asked = {"group_by": groups, "order": f"-{order}" if sign < 0 else order, "limit": limit, "offset": offset}
        answer = api.get("query", tz=ZONE.key, **asked, **filters)

        expected = defaultdict(list)
        for call in chosen:
            expected[tuple(value_of(call, group) for group in groups)].append(call)
        shown = [expected[tuple(row["group"][group] for group in groups)] for row in answer["results"]]
        for row, its_calls in zip(answer["results"], shown, strict=True):
            assert (row["calls"], Decimal(row["cost_usd"])) == (len(its_calls), dollars(its_calls, "cost_usd")), asked
        in_order = sorted(map(ORDERS[order], expected.values()), reverse=sign < 0)
        assert list(map(ORDERS[order], shown)) == in_order[offset : offset + limit], asked
        assert answer["rest"]["groups"] == len(expected) - len(shown)

        added = defaultdict(Decimal)
        for part in (*answer["results"], answer["rest"]):
            for name, amount in amounts(part).items():
                added[name] += amount
        assert {name: amount for name, amount in added.items() if amount} == amounts(answer["total"]), asked
        assert {"pending": False} | answer["total"] == api.get("summary", **filters)
        assert Decimal(answer["total"]["cost_usd"]) == dollars(chosen, "cost_usd")


def test_the_dearest_come_first_and_times_are_in_order(api):
    api.send(record(fresh=10**6, user="u-17", tags={"team": "search"}), record(-DAY, fresh=2 * 10**5))
    answer = api.get("query", group_by="user,tag.team")
    assert [(row["group"], row["cost_usd"]) for row in answer["results"]] == [
        ({"user": "u-17", "tag.team": "search"}, "3"),  # $3 a million
        ({"user": None, "tag.team": None}, "0.6"),
    ]
    assert (answer["rest"]["calls"], answer["rest"]["cost_usd"], answer["total"]["cost_usd"]) == (0, "0", "3.6")
    days = [row["group"]["day"] for row in api.get("query", group_by="day")["results"]]
    assert days == ["2026-11-02T00:00:00+00:00", "2026-11-03T00:00:00+00:00"]
    assert [call["user"] for call in api.calls(prompt_size="over-500k")] == ["u-17"]
    assert [call["user"] for call in api.calls(without="tag.team")] == [None]


def test_a_bad_group_filter_or_order_is_named(api):
    named = {
        "group_by=team": "'team'",
        "group_by=app,": "''",
        "group_by=tag.": "'tag.'",
        "group_by=tag.%00": "'tag.",
        "group_by=app,app": "'app' twice",
        "group_by=app,model,user,day": "at most 3",
        "group_by=app&order=-model": "'-model'",
        "order=cost;drop": "'cost;drop'",
        "team=search": "'team'",
        "tag.=x": "'tag.'",
        "tag=team": "tag_value",
        "outcome=miss": "'miss'",
        "prompt_size=large": "'large'",
        "without=colour": "'colour'",
        "limit=0": "limit",
        "limit=10001": "limit",
        "limit=many": "limit",
        "offset=-1": "offset",
        "from=yesterday": "from",
    }
    for query, words in named.items():
        reply = api.client.get(f"/api/v1/query?{query}")
        assert (reply.status_code, words in reply.json()["error"]) == (400, True), (query, reply.json())
