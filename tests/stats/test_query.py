"""Query, against adding up the same calls one by one, and with and without its rollup."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from random import Random
from zoneinfo import ZoneInfo

import pytest
from django.db import connection

from analysis.totals import Totals
from pipeline import jobs, retention, rollups
from projects.models import Project
from stats.query import Query
from stats.selection import Selection
from tests.support.api import START, record

DAY = 86_400
# Whole, half and quarter hours from UTC, with daylight saving of an hour, of half an hour, and at midnight.
ZONES = ["UTC", "Asia/Kathmandu", "America/New_York", "Europe/Berlin", "Australia/Lord_Howe", "America/Santiago"]
VALUES = {
    "app": ["a", "b", "it's 100%"],
    "model": ["claude-sonnet-4-6", "claude-opus-4-6", "no price"],
    "release": [None, "1", "2"],
    "user": [None, "u1", "u2"],
    "agent": [None, None, "search"],
    "tag.team": [None, "x", "y"],
    "tag.order": [None, *(f"o{n}" for n in range(9))],
}
INTERVALS = ["hour", "day", "week", "month"]


def random_calls(random):
    """From August to mid-November, over each zone's change of clocks. Many are near a midnight in one of them."""
    for number in range(500):
        seconds = random.randrange(-70, 12) * DAY + random.choice([random.randrange(DAY), 900 * random.randrange(96)])
        values = {name: random.choice(choices) for name, choices in VALUES.items()}
        fields = {name: value for name, value in values.items() if "." not in name}
        tags = {name[4:]: value for name, value in values.items() if "." in name}
        read = random.choice([0, 5000])
        sent = record(seconds, read, 5000 - read, number, id=str(number), tags=tags, conversation="c", **fields)
        yield values | {"at": START + timedelta(seconds=seconds), "record": sent}


def value_of(call, group, zone):
    if group not in INTERVALS:
        return call[group]
    local = call["at"].astimezone(zone)
    return {
        "hour": (local.date(), local.hour),
        "day": local.date(),
        "week": local.isocalendar()[:2],
        "month": (local.year, local.month),
    }[group]


def random_query(random, project):
    step = random.choice([1, 900, 3600, DAY]) if project.sealed_before is None else random.choice([900, DAY])
    ends = sorted(START + timedelta(seconds=random.randrange(-72 * DAY, 14 * DAY) // step * step) for _ in range(2))
    start, end = (random.choice([moment, moment, None]) for moment in ends)
    selection = Selection(project, ZoneInfo(random.choice(ZONES)), start, end)
    for name in random.sample(list(VALUES), random.choice([0, 0, 1, 2])):
        selection = selection.where(name, *random.sample([value for value in VALUES[name] if value], 1))
    return Query(selection, tuple(random.sample([*VALUES, *INTERVALS], random.randrange(4))))


def added_by_hand(calls, query):
    selection, found = query.selection, Counter()
    for call in calls:
        in_range = (selection.start or call["at"]) <= call["at"] and not (selection.end and call["at"] >= selection.end)
        if in_range and all(call[name] in values for name, values in selection.filters.items()):
            key = tuple(value_of(call, group, selection.zone) for group in query.groups)
            found[key] += 10**9 + call["record"]["usage"]["input_tokens"]
    return found


@pytest.mark.parametrize(("seed", "sealed"), [(0, False), (1, False), (2, False), (3, True), (4, True), (5, True)])
def test_any_query_is_the_same_with_and_without_the_rollup(api, monkeypatch, seed, sealed):
    monkeypatch.setattr(rollups, "MOST_TAG_VALUES", 5)
    random = Random(seed)
    calls = list(random_calls(random))
    Project.objects.update(timezone=ZONES[seed])
    for first in range(0, len(calls), 100):
        api.send(*(call["record"] for call in calls[first : first + 100])).get("summary")
    if sealed:
        Project.objects.update(retention_days=30)
        for _ in range(2):
            while retention.advance(api.project.pk, START):
                pass
            jobs.catch_up(api.project.pk)
    if seed % 2:
        Project.objects.update(timezone=ZONES[seed - 1])
        jobs.catch_up(api.project.pk)

    project = Project.objects.get()
    for _ in range(150):
        query = random_query(random, project)
        answer = query.run()
        assert list(answer.items()) == list(query.run(use_rollup=False).items()), query
        top, rest = query.top(2), list(answer.values())[2:]
        assert list(top.groups.items()) == list(answer.items())[:2], query
        assert (top.rest, top.groups_in_rest) == (sum(rest, Totals()), len(rest)), query
        found = Counter()
        for values, totals in answer.items():
            named = dict(zip(query.groups, values, strict=True))
            key = tuple(value_of(named | {"at": named[name]}, name, query.selection.zone) for name in named)
            found[key] += 10**9 * totals.calls + totals.fresh
        assert found == added_by_hand(calls, query), query


def test_whole_days_are_read_from_the_rollup(api):
    api.send(*(record(day * DAY, fresh=100_000) for day in range(40))).get("summary")
    with connection.cursor() as cursor:
        cursor.execute("UPDATE analysis_fact SET fresh_usd = 0")
    selection = Selection.whole(api.project).between(START, START + timedelta(days=39, hours=1))
    assert Query(selection).run()[()].cost_usd == 39 * Decimal("0.3")  # all but the first, whose day is cut
    cut_short = selection.between(START, START + timedelta(days=39, hours=-1))
    assert Query(cut_short).run()[()].calls == 39
    tokyo = Query(Selection(api.project, ZoneInfo("Asia/Tokyo")), ("month",)).run()
    assert tokyo[datetime(2026, 10, 31, 15, tzinfo=UTC),].cost_usd == 27 * Decimal("0.3")  # all but 30 November


def test_groups_are_ordered_and_limited(api):
    api.send(*(record(fresh=count, user=user) for user, count in (("b", 5), ("a", 5), ("Z", 5), ("c", 9), (None, 1))))
    api.get("summary")
    selection = Selection.whole(api.project)
    dearest_first = Query(selection, ("user",), ("-cost_usd",))
    top = dearest_first.top(3)
    assert list(top.groups) == [("c",), ("Z",), ("a",)]
    assert (top.groups_in_rest, top.rest.calls, top.rest.fresh) == (2, 2, 6)
    assert top.rest.cost_usd == Decimal("0.000018")  # 6 tokens at $3 a million
    assert dearest_first.top(5) == (dearest_first.run(), Totals(), 0)
    assert list(Query(selection, ("user",), ("-user",)).run()) == [("c",), ("b",), ("a",), ("Z",), (None,)]
