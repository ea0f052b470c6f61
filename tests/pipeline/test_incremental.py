"""Any order and batching of the same calls equals one analysis of them all."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from random import Random

import pytest
from django.db import connection

from analysis.totals import MEASURES
from ingest.models import Pending, StoredCall
from pipeline import blocks, jobs, queue, step
from pipeline.entries import CacheState
from pipeline.models import Conversation, Rollup
from pipeline.rollups import DIMENSIONS
from projects.models import Project
from tests.support.api import START, Api, record
from tests.support.traffic import crowded_records, tangled_records


def everything(api):
    calls = sorted(api.calls(), key=repr)
    rollups = Rollup.objects.filter(project=api.project).values_list("started_at", *DIMENSIONS, "tags", *MEASURES)
    # A conversation also keeps the labels that repeats have replaced, which changes no answer.
    stored = Conversation.objects.filter(project=api.project).values()
    conversations = [row | {"project_id": 0, "label_ids": None} for row in stored]
    return calls, sorted(rollups, key=repr), sorted(conversations, key=repr), api.get("series", interval="hour")


@pytest.mark.parametrize("traffic", [tangled_records, crowded_records], ids=["tangled", "crowded"])
@pytest.mark.parametrize("seed", range(5, 11))
def test_any_order_and_batching_equals_a_full_rebuild(api, monkeypatch, seed, traffic):
    monkeypatch.setattr(blocks, "CROWD", 3)
    random = Random(seed)
    records = list(traffic(random))
    expected = everything(api.send(*records))
    assert len({call["outcome"] for call in expected[0]}) >= 3

    # Short stretches, so that results must travel between them through the stored cache entries.
    monkeypatch.setattr(blocks, "BLOCK_CALLS", random.choice([1, 2, 6]))
    monkeypatch.setattr(queue, "MOST_CALLS", random.choice([3, 12]))
    monkeypatch.setattr(queue, "MOST_BLOCKS", random.choice([1, 3]))
    piecemeal = Api(Project.named("piecemeal"))
    jobs.follow_settings(piecemeal.project.pk)
    random.shuffle(records)
    while records:
        size = random.randint(1, 14)
        piecemeal.send(*records[:size])
        del records[:size]
        for _ in range(random.choice([0, 2, 30])):
            jobs.step(piecemeal.project.pk, random.choice([*jobs.Lane]))
    assert everything(piecemeal) == expected

    jobs.rebuild(piecemeal.project)
    assert everything(piecemeal) == expected


def test_a_step_that_is_overtaken_by_an_earlier_one_runs_again(transactional_db, monkeypatch):
    api = Api(Project.named("raced"))
    monkeypatch.setattr(blocks, "BLOCK_CALLS", 1)
    api.send(*(record(hour * 3600, app="filler") for hour in range(8))).get("summary")
    api.send(record(7 * 3600 + 60, write=5000, conversation="c"))
    save = CacheState.save_entries

    def earlier_call_is_analysed_meanwhile(state):
        monkeypatch.setattr(CacheState, "save_entries", save)
        with ThreadPoolExecutor(1) as other_worker:
            other_worker.submit(add_earlier_call).result()
        return save(state)

    def add_earlier_call():
        api.send(record(60, write=5000, conversation="c"))
        assert jobs.step(api.project.pk, jobs.Lane.HELP) is None  # new calls are not for helpers
        Pending.objects.filter(first_at__lt=START + timedelta(hours=1)).update(background=True)
        assert jobs.step(api.project.pk, jobs.Lane.HELP)
        connection.close()

    monkeypatch.setattr(CacheState, "save_entries", earlier_call_is_analysed_meanwhile)
    assert [call["outcome"] for call in api.calls(conversation="c")] == ["cold_start", "ttl_expired"]


@pytest.mark.parametrize("damage", [{"ttl": "never"}, {"write_ttl": "never"}, {"split": {"2h": 1}}])
def test_a_call_that_breaks_the_analysis_holds_up_no_others(api, damage):
    api.send(*(record(n, read=100_000, fresh=0, id=f"call-{n}") for n in range(3)))
    StoredCall.objects.filter(call_id="call-1").update(write=1, **damage)
    summary = api.get("summary")
    assert (summary["pending"], summary["calls"], summary["unpriced_calls"]) == (False, 3, 0)
    assert (summary["cost_usd"], summary["tokens"]["read"]) == ("0.09000375", 300_000)
    assert api.outcomes() == ["hit", "unknown", "hit"]
    assert api.get("replay")["calls"] == 2


def test_a_late_write_does_not_redo_all_later_history(api, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_CALLS", 200)
    api.send(*(record(n * 10, read=5000) for n in range(6000))).get("summary")
    before = jobs.revision(api.project)
    api.send(record(15, read=5000, write=2000)).get("summary")
    assert jobs.revision(api.project) - before <= 4  # steps, of 30 blocks


@pytest.mark.parametrize(
    "late",
    [(3045, 14_000, 900), (3075, 9000, 900), (-900, 0, 14_500)],
    ids=["a longer first message", "a new prefix", "before the first"],
)
def test_a_late_first_call_is_soon_forgotten(api, monkeypatch, late):
    monkeypatch.setattr(blocks, "BLOCK_CALLS", 50)
    api.send(record(0, 0, 14_500, conversation="first"))
    api.send(*(record(n * 250, 14_000, 500, conversation=f"c{n}") for n in range(1, 2000))).get("summary")
    sizes, cut_into_blocks = [], step.cut_into_blocks
    monkeypatch.setattr(
        step,
        "cut_into_blocks",
        lambda run, calls, *rest: sizes.append(len(calls)) or cut_into_blocks(run, calls, *rest),
    )
    api.send(record(*late, conversation="late")).get("summary")
    assert sum(sizes) <= 500


def test_live_calls_do_not_wait_for_a_first_import(api, monkeypatch):
    monkeypatch.setattr(queue, "MOST_CALLS", 2)
    api.send(*(record(n, timestamp=f"2020-01-0{n}") for n in range(1, 9)), record(timestamp=None, app="live"))
    jobs.follow_settings(api.project.pk)
    jobs.step(api.project.pk, jobs.Lane.LIVE)
    assert [api.client.get("/api/v1/summary", query).json()["calls"] for query in ({}, {"app": "live"})] == [1, 1]


def test_calls_at_one_instant_are_cut_into_blocks(api, monkeypatch):
    """The results of a batch all have one time."""
    for module, name, value in ((blocks, "BLOCK_CALLS", 200), (blocks, "CROWD", 200), (queue, "MOST_CALLS", 500)):
        monkeypatch.setattr(module, name, value)
    sizes, cut_into_blocks = [], step.cut_into_blocks
    monkeypatch.setattr(
        step,
        "cut_into_blocks",
        lambda run, calls, *rest: sizes.append(len(calls)) or cut_into_blocks(run, calls, *rest),
    )
    writers = [record(0, write=100_000, fresh=0, id=f"w{n}") for n in range(10)]
    api.send(*writers, *(record(0, read=100_000, fresh=0, id=f"r{n:04}") for n in range(5000)))
    summary = api.get("summary")
    assert {name: found["calls"] for name, found in summary["outcomes"].items()} == {
        "cold_start": 1,
        "parallel_start": 9,
        "hit": 5000,
    }
    assert summary["cost_usd"] == "153.75"  # 10 × $0.375 and 5,000 × $0.03
    assert max(sizes) == 500

    for late in (record(0, read=100_000, id="r2500 again"), record(60, read=100_000), record(-900, fresh=9)):
        sizes.clear()
        api.send(late).get("summary")
        assert sum(sizes) <= 500
