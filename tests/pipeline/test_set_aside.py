"""One call that fails or hangs holds up no other, and pages say so."""

import re

import pytest

from analysis.outcomes import rules
from pipeline import jobs, set_aside
from pricing import cost, names
from tests.support.api import record
from tests.support.caps import cpu_cap


def hang(*_):
    re.fullmatch("(a+)+", "a" * 100 + "!")


def fail(*_):
    raise RecursionError


@pytest.fixture
def short_ticks(api, monkeypatch):
    api.send(record(-1000, read=100_000, fresh=0)).get("summary")  # loads the catalog
    monkeypatch.setattr(set_aside, "TICK_SECONDS", 0.1)


@pytest.mark.parametrize("fault", [hang, fail])
def test_calls_whose_model_cannot_be_read(api, browser_client, monkeypatch, short_ticks, fault):
    identify = names.identify
    with monkeypatch.context() as patch, cpu_cap(10):
        patch.setattr(names, "identify", lambda *sent: fault() if "odd" in sent else identify(*sent))
        api.send(*[record(n, model="odd") for n in range(500)], record(600, read=100_000, fresh=0))
        summary = api.get("summary")
    assert (summary["calls"], summary["unpriced_calls"], summary["cost_usd"]) == (502, 500, "0.06")
    setup = browser_client.get(f"/projects/{api.project.pk}/setup/").text
    assert "Set aside, because the analysis failed or hung: 500 calls" in setup
    [example] = re.findall(r'href="([^"]+)">See one', setup)
    assert "This call was set aside" in browser_client.get(example).text

    jobs.reprice(api.project)
    api.get("summary")
    assert "Set aside" not in browser_client.get(f"/projects/{api.project.pk}/setup/").text


@pytest.mark.parametrize("fault", [hang, fail])
def test_a_call_that_cannot_be_judged_keeps_its_price(api, monkeypatch, short_ticks, fault):
    judge = rules.judge
    monkeypatch.setattr(rules, "judge", lambda turn, memory: fault() if turn.call.id == "odd" else judge(turn, memory))
    with cpu_cap(10):
        api.send(record(0, read=100_000, fresh=0, id="odd"), record(1, read=100_000, fresh=0))
        found = [(call["outcome"], call["cost_usd"]) for call in api.calls()]
    assert found == [("hit", "0.03"), ("unknown", "0.03"), ("hit", "0.03")]


def test_a_call_that_cannot_be_priced_counts_as_unpriced(api, monkeypatch):
    monkeypatch.setattr(cost, "fee_lines", lambda call, rates: 1 / 0 if call.searches else [])
    api.send(record(0, read=100_000, fresh=0), record(1, extra={"server_tool_use": {"web_search_requests": 1}}))
    summary = api.get("summary")
    assert (summary["calls"], summary["unpriced_calls"], summary["cost_usd"]) == (2, 1, "0.03")
    assert [call["cost_usd"] for call in api.calls()] == ["0.03", None]
