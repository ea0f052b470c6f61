"""The list of conversations agrees with the list of calls, whether its figures are stored or come from the facts."""

from collections import defaultdict
from datetime import timedelta
from decimal import Decimal
from random import Random

import pytest

import pipeline.conversations
import stats.conversations
from pipeline import blocks, jobs, retention
from projects.models import Project
from stats.selection import Selection
from tests.support.api import START, record

HOUR = 3600
FILTERS = [
    {},
    {"app": "a"},
    {"app": "100%"},
    {"model": "claude-haiku-4-5"},
    {"tag.team": "x"},
    {"app": "a", "tag.team": "x"},
    {"app": "a", "user": "u1"},
    {"app": "absent"},
]
RANGES = [{}, {"from": (START + timedelta(hours=20)).isoformat(), "to": (START + timedelta(hours=70)).isoformat()}]


def conversations(random):
    """Some keep to one app, model and team, and some change. A repeated id may bring a tag that its call lacked."""
    for number in range(25):
        start = random.randrange(80 * HOUR)
        apps = random.choice([["a"], ["100%"], ["a", "100%"]])
        models = random.choice([["claude-sonnet-4-6"], ["claude-haiku-4-5"], ["claude-sonnet-4-6", "claude-haiku-4-5"]])
        teams = random.choice([[None], [{"team": "x"}], [None, {"team": "x"}, {"team": "y"}]])
        gap = random.choice([30, 6 * HOUR])
        for turn in range(random.randint(1, 6)):
            fields = {"id": f"{number}-{turn}", "conversation": f"c{number}", "user": random.choice(["u1", "u2"])}
            fields |= {"app": random.choice(apps), "model": random.choice(models), "tags": random.choice(teams)}
            sent = record(start + turn * gap, write=random.randrange(5000, 9000), **fields)
            yield sent
            if sent["tags"] is None and random.random() < 0.3:
                yield sent | {"tags": {"team": "x"}}


def assert_agrees_with_calls(api, query):
    costs = defaultdict(list)
    for call in api.calls(**query):
        costs[call["conversation"]].append(Decimal(call["cost_usd"]))
    expected = {name: (len(each), sum(each)) for name, each in costs.items()}
    listed = api.get("conversations", sort="cost", **query)
    found = {row["conversation"]: (row["calls"], Decimal(row["cost_usd"])) for row in listed["results"]}
    assert (found, listed["count"]) == (expected, len(expected)), query
    assert [cost for _, cost in found.values()] == sorted((cost for _, cost in expected.values()), reverse=True)


@pytest.mark.parametrize("limits", [None, 2], ids=["usual limits", "small limits"])
@pytest.mark.parametrize("seed", range(2))
def test_any_filter_gives_the_figures_of_its_calls(api, monkeypatch, seed, limits):
    monkeypatch.setattr(blocks, "BLOCK_CALLS", 10)
    if limits:
        monkeypatch.setattr(pipeline.conversations, "MOST_LABELS", limits)
        monkeypatch.setattr(stats.conversations, "MOST_SPANS", limits)
        monkeypatch.setattr(stats.conversations, "MOST_CUT", 6 * limits)
    random = Random(seed)
    records = list(conversations(random))
    random.shuffle(records)
    for first in range(0, len(records), 20):
        api.send(*records[first : first + 20]).get("summary")
    for filters in FILTERS:
        for times in RANGES:
            assert_agrees_with_calls(api, filters | times)


def test_a_filter_does_not_count_calls_that_retention_has_deleted(api):
    api.send(*(record(day * 24 * HOUR, write=5000, app="a", conversation="long") for day in range(6))).get("summary")
    Project.objects.update(retention_days=3)
    for _ in range(2):
        while retention.advance(api.project.pk, START + timedelta(days=6)):
            pass
        jobs.catch_up(api.project.pk)
    [row] = api.get("conversations", app="a")["results"]
    assert (row["calls"], row["all_calls"]) == (3, 6)


def test_facts_are_not_read_for_conversations_that_a_filter_keeps_or_drops_whole(api):
    api.send(
        record(0, app="a", conversation="kept"),
        record(1, app="a", conversation="kept", model="claude-haiku-4-5"),
        record(2, app="b", conversation="dropped"),
    ).get("summary")
    stored, facts = stats.conversations.split_by_source(Selection.whole(api.project).where("app", "a"))
    assert ([row.conversation for row in stored], facts) == (["kept"], None)
