"""Repricing in SQL gives the rows that judging every call again gives."""

from datetime import date
from decimal import Decimal
from random import Random

import pytest

from pipeline import blocks, jobs, step
from pipeline.models import Conversation, Fact, Rollup
from pricing.models import Alias, CacheSetting, CustomRate, Discount
from tests.support.api import openai_record, record
from tests.support.traffic import crowded_records, tangled_records

SONNET = "claude-sonnet-4-6"


def odd_records():
    """Each has a rule of pricing that the others lack."""
    both_ttls = {"cache_creation": {"ephemeral_5m_input_tokens": 3000, "ephemeral_1h_input_tokens": 6001}}
    for day in (0, 86_400):
        yield record(day, write=9001, extra=both_ttls, conversation="split")
        yield record(day + 4000, write=9001, extra=both_ttls, conversation="split")
        yield record(day + 1, 5000, extra={"server_tool_use": {"web_search_requests": 2}})
        yield record(day + 2, 5000, output=9, extra={"service_tier": "batch"})
        yield record(day + 3, 5000, output=9, extra={"inference_geo": "us"})
        yield record(day + 4, 5000, model="a model of our own")
        yield record(day + 5, 200_000 - 3, model="claude-sonnet-4-5")
        yield record(day + 6, 200_000 - 2, model="claude-sonnet-4-5")
        yield openai_record(day + 7, 100, 0, model="sonar", provider="perplexity")
        billed = openai_record(day + 8, 1000, 0, model="openai/gpt-4o", provider="openrouter")
        yield billed | {"usage": billed["usage"] | {"cost": 0.0025}}
        yield record(day + 100, write=30_000, conversation="warm", app="warm")
        yield record(day + 370, 30_000, conversation="warm", app="warm", kind="warmup")
        yield record(day + 640, 30_000, 500, conversation="warm", app="warm")
        yield record(day + 650, 0, 3000, conversation="warm", app="warm", compacted=True)
    for hour in range(24):
        yield openai_record(hour * 3600, 5000, 1024, model="deepseek-chat")


CHANGES = [
    lambda project: Discount.objects.create(project=project, percent=Decimal("12.34")),
    lambda project: CustomRate.objects.create(
        project=project, model=SONNET, input=Decimal("1.234567"), output=7, starts_on=date(2026, 11, 4)
    ),
    lambda project: CustomRate.objects.create(project=project, model="a model of our own", input=1, output=2),
    lambda project: CustomRate.objects.filter(project=project).delete(),
    lambda project: Discount.objects.filter(project=project).update(percent=100),
]


def stored():
    rollups = [row | {"id": 0} for row in Rollup.objects.values()]
    return [sorted(rows, key=repr) for rows in (Fact.objects.values(), rollups, Conversation.objects.values())]


@pytest.fixture
def judged(monkeypatch):
    """The runs whose calls were judged."""
    runs, state_for = [], step.CacheState
    monkeypatch.setattr(step, "CacheState", lambda run: runs.append(run) or state_for(run))
    return runs


def after(start, project):
    start(project)
    jobs.catch_up(project.pk)
    return stored()


@pytest.mark.parametrize(("seed", "traffic"), [(1, tangled_records), (2, crowded_records)])
def test_new_rates_judge_nothing_again_and_equal_a_rebuild(api, monkeypatch, judged, seed, traffic):
    monkeypatch.setattr(blocks, "CROWD", 3)
    monkeypatch.setattr(blocks, "BLOCK_CALLS", 6)
    api.send(*traffic(Random(seed)), *odd_records()).get("summary")
    before = after(jobs.rebuild, api.project)
    for column in ("lost_usd", "unread_usd", "rescued_usd", "compaction_usd", "warming_usd", "billed_usd", "fee_usd"):
        assert any(fact[column] for fact in before[0]), column
    for change in CHANGES:
        change(api.project)
        judged.clear()
        repriced = after(jobs.reprice, api.project)
        assert not judged and repriced != before
        assert repriced == (before := after(jobs.rebuild, api.project))


@pytest.mark.parametrize(
    "change",
    [
        lambda project: CacheSetting.objects.create(project=project, model=SONNET, ttl_minutes=60),
        lambda project: Alias.objects.create(project=project, name=SONNET, model="gpt-4o"),
    ],
    ids=["cache", "alias"],
)
def test_a_change_that_can_alter_outcomes_judges_again(api, judged, change):
    api.send(*tangled_records(Random(3))).get("summary")
    after(jobs.rebuild, api.project)
    change(api.project)
    judged.clear()
    repriced = after(jobs.reprice, api.project)
    assert judged and repriced == after(jobs.rebuild, api.project)


def test_a_discount_to_the_cent(api, judged):
    api.send(record(fresh=1_000_000, output=100_000)).get("summary")
    Discount.objects.create(project=api.project, percent=10)
    jobs.reprice(api.project)
    assert api.get("summary")["cost_usd"] == "4.05"  # $3 and $1.50, less a tenth
