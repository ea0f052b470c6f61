"""What the real programs wrote, against what their provider billed. See agents/README.md."""

import io
import json
from decimal import Decimal

import pytest

from cachemeter.importing import files_in, import_changes, local
from cachemeter_client.ship.command import main
from ingest.files import read_file
from ingest.files.reading import NotUsage, Options
from ingest.formats.hermes import WRITES_HIDDEN
from ingest.merge import merge
from ingest.records import read_record
from tests.client.recorded import COPILOT_DB, NAMES, OPENCODE_DB, bill_of, home_of

AGENTS = {"gemini": "gemini_cli", "opencode": "opencode", "copilot": "copilot_cli"}
# These put OpenAI's writes in the input count.
HIDE_WRITES = ("opencode-1.0.61", "opencode-1.1.65", "opencode-1.15.13")


def merged(sightings):
    by_id = {}
    for call in sightings:
        by_id.setdefault(call.id, []).append(call)
    return sorted(map(merge, by_id.values()), key=lambda call: call.started_at)


def read(source):
    return [found.result for found in read_file(source, Options())]


def calls_under(path):
    sightings = []
    for file in files_in((path,)):
        with file.open("rb") as source:
            try:
                sightings += read(source)
            except NotUsage:
                continue
    return merged(sightings)


def billed(charge, name):
    fresh, read, write, output = (int(charge[key]) for key in ("fresh", "read", "write", "output"))
    if name in HIDE_WRITES and charge["model"].startswith("gpt"):
        fresh, write = fresh + write, 0
    return charge["model"], fresh, read, write, output


def counted(call):
    return call.model, call.fresh, call.read, call.write, call.output


def by_step(name, tmp_path):
    steps = {}
    for charge, call in zip(bill_of(name), calls_under(home_of(name, tmp_path)), strict=True):
        steps.setdefault(charge["step"], []).append(call)
    return steps


@pytest.mark.parametrize("name", NAMES)
def test_each_billed_call_is_read_once(name, tmp_path):
    calls, bill = calls_under(home_of(name, tmp_path)), bill_of(name)
    assert [counted(call) for call in calls] == [billed(charge, name) for charge in bill]
    for call, charge in zip(calls, bill, strict=True):
        assert (call.coding_agent, call.app) == (AGENTS[name.partition("-")[0]], "shop")
        assert call.tags["repository"] == "shop"
        assert -5 < call.started_at.timestamp() - float(charge["received_at"]) < 0.5
        assert call.note == (WRITES_HIDDEN if call.write != int(charge["write"]) else None)


@pytest.mark.parametrize("name", NAMES)
def test_the_shipper_finds_the_same_calls_by_itself(name, tmp_path, monkeypatch, capfd):
    home = home_of(name, tmp_path)
    monkeypatch.setenv("HOME", str(home))
    for variable in ("XDG_DATA_HOME", "OPENCODE_DB", "GEMINI_CLI_HOME", "COPILOT_HOME", "CODEX_HOME"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.delenv("CLAUDE_CONFIG_DIR", raising=False)
    monkeypatch.setattr("gc.set_threshold", lambda _: None)
    assert main(["--dry-run", "--url", ""]) == 0
    shown = capfd.readouterr().out
    assert "/home/" not in shown and "shipped" not in shown and "DO_" not in shown
    calls = merged(read_record(json.loads(line), Options().now) for line in shown.splitlines())
    assert [counted(call) for call in calls] == [billed(charge, name) for charge in bill_of(name)]


@pytest.mark.parametrize("name", NAMES)
def test_uploads_have_the_ids_of_the_files(name, tmp_path):
    home, uploaded = home_of(name, tmp_path), set()
    for file in files_in((home,)):
        try:
            uploaded |= {call.id for call in read(io.BytesIO(file.read_bytes()))}
        except NotUsage:
            continue
    assert uploaded == {call.id for call in calls_under(home)}


@pytest.mark.parametrize(
    ("name", "agent_type"),
    [
        ("gemini-0.72.0", "generalist"),
        ("gemini-0.38.2", "subagent"),
        ("opencode-1.19.5", "general"),
        ("opencode-1.15.13", "general"),
        ("opencode-1.1.65", "general"),
        ("copilot-1.0.102", "general-purpose"),
    ],
)
def test_a_subagent_is_a_thread_of_its_parents_conversation(name, agent_type, tmp_path):
    steps = by_step(name, tmp_path)
    before, first, second, after = steps["subagent"]
    assert {call.conversation for call in steps["subagent"] + steps["loop"]} == {before.conversation}
    assert before.agent is after.agent is None
    assert first.agent == second.agent is not None
    assert [call.tags.get("agent_type") for call in steps["subagent"]] == [None, agent_type, agent_type, None]
    if "fork" in steps:
        assert steps["fork"][0].conversation != before.conversation


@pytest.mark.parametrize(
    ("name", "step"),
    [
        ("gemini-0.72.0", "compact"),
        ("opencode-1.19.5", "after"),
        ("opencode-1.15.13", "after"),
        ("opencode-1.1.65", "after"),
        ("copilot-1.0.102", "after"),
    ],
)
def test_only_the_call_after_a_compaction_is_marked(name, step, tmp_path):
    steps = by_step(name, tmp_path)
    assert [other for other, calls in steps.items() for call in calls if call.compacted] == [step]


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [
        ("opencode-1.1.65", OPENCODE_DB, ".local/share/opencode/storage"),
        ("copilot-1.0.102", COPILOT_DB, ".copilot/session-state"),
    ],
)
def test_either_form_alone_gives_the_same_calls(name, first, second, tmp_path):
    home = home_of(name, tmp_path)

    def facts(path):
        return [(call.id, counted(call), call.conversation, call.agent, call.compacted) for call in calls_under(path)]

    assert facts(home / first) == facts(home / second) == facts(home)


def test_dollars_and_outcomes(api, tmp_path):
    for name in ("gemini-0.38.2", "opencode-1.19.5", "copilot-1.0.102"):
        score = import_changes((home_of(name, tmp_path),), local(api.project), Options(name), {})
        assert (score.accepted, score.errors) == (len(bill_of(name)), [])
    for name in ("gemini-0.38.2", "opencode-1.19.5", "copilot-1.0.102"):
        calls = api.calls(app=name)
        for call, charge in zip(calls, bill_of(name), strict=True):
            if charge["usd"]:
                assert Decimal(call["cost_usd"]) == Decimal(charge["usd"])
            if int(charge["read"]):
                assert call["outcome"] == "hit"
        assert calls[0]["outcome"] == "cold_start"
