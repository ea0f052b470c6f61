"""Importing again never moves a stored call to another app, whatever app was chosen either time."""

import io
import json
from functools import partial
from itertools import permutations

import pytest

from ingest.call import Stored
from ingest.files.reading import Options
from ingest.importer import Importer
from ingest.records import write_record
from ingest.store import store
from projects.models import Project
from tests.ingest.test_files import CLAUDE_LOG, NEW_RECORD, at, claude_line
from tests.support.api import Api, record

CODEX_LOG = [
    {"type": "session_meta", "payload": {"id": "s", "cwd": "/work/shop"}},
    {"type": "turn_context", "payload": {"model": "gpt-5.5"}},
    {**NEW_RECORD, "timestamp": at(5)},
]


def through_the_api(api, calls):
    """As `import --url` sends them."""
    answer = api.post([write_record(call) for call in calls]).json()
    return Stored(answer["accepted"], answer["duplicates"], kept_app=answer.get("kept_app", 0))


def imported(api, entries, app=None, remote=False):
    importer = Importer(partial(through_the_api, api) if remote else partial(store, api.project.pk))
    content = "".join(json.dumps(entry) + "\n" for entry in entries)
    importer.add("log.jsonl", io.BytesIO(content.encode()), Options(app), named=True)
    importer.flush()
    assert importer.score.errors == []
    return importer.score


def apps(api):
    return [call["app"] for call in api.calls()]


@pytest.mark.parametrize("remote", [False, True], ids=["local", "remote"])
@pytest.mark.parametrize(("log", "calls"), [(CLAUDE_LOG, 3), (CODEX_LOG, 1)], ids=["Claude Code", "Codex"])
@pytest.mark.parametrize("first", [None, "aaa", "zzz"])
def test_a_log_keeps_the_app_of_its_first_import(api, log, calls, first, remote):
    imported(api, log, first, remote)
    before = api.calls()
    assert [call["app"] for call in before] == [first or "shop"] * calls
    for app in (None, "aaa", "zzz"):
        score = imported(api, log, app, remote)
        assert (score.accepted, score.duplicates, score.kept_app) == (0, calls, 0 if app == first else calls)
    assert api.client.get("/api/v1/summary").json()["pending"] is False
    assert api.calls() == before


@pytest.mark.parametrize(("first", "second"), [(None, "aaa"), ("zzz", None)])
def test_in_a_log_that_has_grown_only_new_calls_get_the_new_app(api, first, second):
    imported(api, CLAUDE_LOG[:3], first)
    imported(api, CLAUDE_LOG[:6], second)
    assert [(call["app"], call["tokens"]["output"]) for call in api.calls()] == [
        (first or "shop", 80),
        (second or "shop", 1),
    ]


def test_a_chosen_app_does_not_move_a_call_that_came_by_another_route(api):
    api.send(record(3, fresh=1, model="claude-opus-4-6", id="main", app="live"))
    imported(api, CLAUDE_LOG[:3], "aaa")
    imported(api, CLAUDE_LOG[:3])
    assert apps(api) == ["live"]


def test_rows_get_the_first_app_that_is_chosen_for_them(api):
    rows = [record(0), record(1, app="own")]
    imported(api, rows)
    assert apps(api) == ["default", "own"]
    for app in ("mmm", "aaa", None):
        imported(api, rows, app)
        assert apps(api) == ["mmm", "own"]


def test_with_no_app_chosen_the_earliest_record_names_it_in_any_order(db):
    fork = [claude_line("assistant", "9", None, 60, "main", cwd="/work/another")]
    sent = [record(3, fresh=1, model="claude-opus-4-6", id="main", app="live")]
    for number, files in enumerate(permutations([CLAUDE_LOG[:3], fork, sent])):
        api = Api(Project.named(f"order {number}"))
        for entries in files:
            imported(api, entries)
        assert apps(api) == ["shop"]


def test_an_unknown_origin_is_rejected_by_name(api):
    assert "app_from" in api.post([record(app="a", app_from="guess")]).json()["rejected"][0]["error"]
