"""Gemini CLI, OpenCode, Copilot CLI and Hermes: forms that the recordings lack, damage, and what is refused."""

import hashlib
import io
import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import partial

import pytest

from ingest.call import Stored
from ingest.files.reading import Options
from ingest.importer import Importer
from pricing.names import identify
from tests.client.recorded import COPILOT_DB, OPENCODE_DB, bill_of, change, home_of

HEADER = {"sessionId": "s1", "projectHash": "9f", "startTime": "2026-12-01T10:00:00.000Z", "kind": "main"}
TOKENS = {"input": 9000, "cached": 8000, "output": 40, "thoughts": 60, "tool": 0, "total": 9100}
CREATED = 1_796_119_200_000


def imported(source):
    """The calls and the score, of a path or of an upload's bytes."""
    calls = []
    importer = Importer(lambda batch: calls.extend(batch) or Stored(len(batch)))
    with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
        importer.add("log", file, Options(), named=True)
    importer.flush()
    return calls, importer.score


def lines(*entries):
    return "".join(json.dumps(entry) + "\n" for entry in entries).encode()


def reply(message_id, second, **fields):
    timestamp = f"2026-12-01T10:00:{second:02}.000Z"
    usual = {"type": "gemini", "tokens": TOKENS, "model": "gemini-3.5-flash"}
    return {"id": message_id, "timestamp": timestamp, **usual, **fields}


def asked(second):
    return reply(f"u{second}", second, type="user", tokens=None)


def tokens_of(call):
    return call.fresh, call.read, call.write, call.output


def test_a_gemini_reply_counts_once_with_its_last_tokens():
    larger = TOKENS | {"output": 50, "total": 9110}
    log = [HEADER, asked(1), reply("a", 5, tokens=None), reply("a", 5), asked(6), reply("a", 5, tokens=larger)]
    calls, score = imported(lines(*log, reply("b", 9), reply("never answered", 11, tokens=None)))
    assert [tokens_of(call) for call in calls] == [(1000, 8000, 0, 110), (1000, 8000, 0, 100)]
    assert [call.started_at.second for call in calls] == [1, 6]
    assert score.errors == []


def test_tokens_count_whatever_their_message_is_called():
    assert len(imported(lines(HEADER, reply("a", 5, type="Gemini")))[0]) == 1
    assert len(imported(export().replace(b'"assistant"', b"null"))[0]) == 1


def test_geminis_tool_tokens_are_input():
    [call], _ = imported(lines(HEADER, reply("a", 5, tokens=TOKENS | {"tool": 700, "total": 9800})))
    assert (tokens_of(call), call.note) == ((1700, 8000, 0, 100), None)


def test_a_gemini_list_of_messages_adds_its_calls_and_hides_none():
    summary = reply("s", 10, tokens=None, content=[{"text": "Got it. Thanks for the additional context!"}])
    first = {"$set": {"messages": [summary, reply("b", 8), reply("c", 12)]}}
    again = {"$set": {"messages": [summary, reply("c", 12)]}}
    calls, _ = imported(lines(HEADER, reply("a", 5), reply("b", 8), first, again, reply("d", 20)))
    assert [(call.id[-1], call.compacted) for call in calls] == [("a", None), ("b", None), ("c", True), ("d", None)]


@pytest.mark.parametrize("indent", [None, 2])
def test_a_gemini_document(indent):
    document = HEADER | {"messages": [asked(1), reply("a", 5), 7]}
    calls, score = imported(json.dumps(document, indent=indent).encode())
    assert [tokens_of(call) for call in calls] == [(1000, 8000, 0, 100)]
    assert score.errors[0].endswith(": a message must be an object")


@pytest.mark.parametrize(("listed", "app"), [(True, "shop"), (False, "gemini_cli")])
def test_a_gemini_project_under_its_hash(tmp_path, listed, app):
    chats = tmp_path / "tmp" / hashlib.sha256(b"/work/shop").hexdigest() / "chats"
    chats.mkdir(parents=True)
    (chats / "session.jsonl").write_bytes(lines(HEADER, reply("a", 5)))
    (tmp_path / "projects.json").write_text(json.dumps({"projects": {"/work/shop": "shop"} if listed else 7}))
    assert imported(chats / "session.jsonl")[0][0].app == app


def test_damaged_gemini_lines_cost_only_themselves():
    bad = [
        reply("b", 6, tokens=TOKENS | {"input": "many"}),
        reply("c", 7, tokens=[1]),
        reply("d", 8, timestamp="soon"),
        reply(["e"], 9),
    ]
    calls, score = imported(lines(HEADER, reply("a", 5), *bad, reply("f", 10)) + b'{"id": "g", "tok')
    assert [call.id for call in calls] == ["gemini:s1:a", "gemini:s1:f"]
    assert score.unfinished == 1
    assert score.errors == [
        "log, line 3: tokens.input must be a whole number ≥ 0",
        "log, line 4: tokens must be an object",
        "log, line 5: timestamp is missing, or is not a time",
        "log, line 6: id is missing, or is not text",
    ]


def export(version="1.19.5", provider="openai", model="gpt-5.2", **tokens):
    counts = {"input": 1000, "output": 100, "reasoning": 60, "cache": {"read": 800, "write": 0}} | tokens
    message = {"role": "assistant", "providerID": provider, "modelID": model, "time": {"created": CREATED}}
    info = {"id": "ses_1", "version": version, "directory": "C:\\work\\shop", "time": {"created": CREATED}}
    return json.dumps({"info": info, "messages": [{"info": message | {"tokens": counts}}]}, indent=2).encode()


@pytest.mark.parametrize(
    ("fields", "fresh", "output"),
    [
        ({"total": 1960}, 1000, 160),
        ({"total": 1900}, 1000, 100),
        # A session that an old version began, and a new one went on with.
        ({"version": "1.0.61", "total": 1960}, 1000, 160),
        ({"version": "1.0.61", "input": 20}, 20, 100),
        ({"version": "1.0.61", "provider": "anthropic", "model": "claude-sonnet-4-5"}, 1000, 100),
        ({"version": "1.0.61", "provider": "openrouter", "model": "anthropic/claude-sonnet-4.5"}, 200, 100),
        ({"version": "1.0.98"}, 1000, 100),
        ({"version": "1.0.98", "reasoning": 300}, 1000, 400),
        ({"version": "1.0.98", "provider": "google-vertex", "model": "gemini-2.5-pro"}, 1000, 160),
        ({"version": "1.0.98", "provider": "openrouter", "model": "google/gemini-2.5-pro"}, 1000, 100),
        ({"version": "1.14.41"}, 1000, 160),
    ],
)
def test_what_opencodes_counts_include(fields, fresh, output):
    [call], _ = imported(export(**fields))
    assert (tokens_of(call), call.app) == ((fresh, 800, 0, output), "shop")


@pytest.mark.parametrize(
    ("provider", "model", "seller"),
    [
        ("google", "gemini-3.5-flash", "gemini"),
        ("google-vertex", "gemini-3.5-flash", "vertex"),
        ("google-vertex-anthropic", "claude-sonnet-4-6@default", "vertex"),
        ("amazon-bedrock", "us.anthropic.claude-sonnet-4-6", "bedrock"),
        ("azure-cognitive-services", "gpt-5.2", "azure"),
        ("github-copilot", "claude-sonnet-4.6", "github-copilot"),
        ("zai-coding-plan", "glm-5", "zai"),
        ("fireworks-ai", "accounts/fireworks/models/glm-5", "fireworks"),
        ("opencode", "claude-sonnet-4-6", "anthropic"),
        ("opencode", "grok-4.7-free", "opencode"),
        ("lmstudio", "gpt-5.2", "lmstudio"),
    ],
)
def test_opencodes_providers(provider, model, seller):
    [call], _ = imported(export(provider=provider, model=model))
    assert identify(call.provider, call.model).provider == seller


def test_damaged_rows_cost_only_themselves(tmp_path):
    path = home_of("opencode-1.19.5", tmp_path) / OPENCODE_DB
    change(
        path,
        "UPDATE session_message SET data = '{\"tokens\": ' WHERE rowid = 2",
        "UPDATE session_message SET data = json_set(data, '$.tokens.cache.read', -1) WHERE rowid = 3",
        "UPDATE session_message SET data = json_set(data, '$.time', 'noon') WHERE rowid = 4",
        "UPDATE event SET data = 'not JSON' WHERE rowid = 1",
        "UPDATE session SET parent_id = id WHERE title = 'google'",
    )
    calls, score = imported(path)
    assert len(calls) == len(bill_of("opencode-1.19.5")) - 3
    assert [error.partition(": Expecting")[0] for error in sorted(score.errors)] == [
        "log, record 2: in the table session_message, not valid JSON",
        "log, record 3: in the table session_message, tokens.cache.read must be a whole number ≥ 0",
        "log, record 4: in the table session_message, time.created is missing, or is not a time",
    ]


def test_a_corrupt_table_leaves_the_others(tmp_path):
    path = home_of("opencode-1.19.5", tmp_path) / OPENCODE_DB
    with closing(sqlite3.connect(path)) as database:
        [page] = database.execute("SELECT rootpage FROM sqlite_master WHERE name = 'session_message'").fetchone()
        [size] = database.execute("PRAGMA page_size").fetchone()
    with path.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)
    calls, score = imported(path)
    assert len(calls) == sum(not charge["step"].startswith("v2") for charge in bill_of("opencode-1.19.5"))
    assert score.errors == ["log: the database cannot be read: database disk image is malformed"]


def test_a_forks_copies_stand_in_for_a_deleted_session(tmp_path):
    path = home_of("opencode-1.19.5", tmp_path) / OPENCODE_DB
    before, _ = imported(path)
    change(path, f"DELETE FROM message WHERE session_id = '{before[0].conversation}'")
    after, _ = imported(path)
    assert {call.id for call in before[:5]} <= {call.id for call in after}


WRITER = """
import sqlite3, sys
database = sqlite3.connect(sys.argv[1], isolation_level=None)
database.execute("DELETE FROM assistant_usage_events WHERE id > 10")
database.execute("BEGIN")
database.execute("DELETE FROM assistant_usage_events")
print(flush=True)
sys.stdin.read()
"""


def test_a_database_is_read_as_committed_and_nothing_beside_it_changes(tmp_path):
    path = home_of("copilot-1.0.102", tmp_path) / COPILOT_DB

    def calls_in(folder):
        def files():
            return {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in folder.glob("*.db*")}

        before = files()
        calls, score = imported(folder / path.name)
        assert (files(), score.errors) == (before, [])
        return len(calls)

    assert calls_in(path.parent) == 13
    command = [sys.executable, "-c", WRITER, path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        assert calls_in(path.parent) == 10
        # As the agent leaves it when it exits without closing, and as someone copies it.
        left = shutil.copytree(path.parent, tmp_path / "left")
        copied = shutil.copytree(path.parent, tmp_path / "copied", ignore=shutil.ignore_patterns("*-shm"))
    assert calls_in(left) == calls_in(copied) == 10


def event(kind, **data):
    return {"type": kind, "data": data, "id": "e", "timestamp": "2026-12-01T10:00:09.000Z", "parentId": None}


def test_copilots_own_service():
    context = {"cwd": "/work/shop/api", "repository": "acme/shop", "branch": "main"}
    usage = {"model": "claude-sonnet-4.6", "inputTokens": 9000, "cacheWriteTokens": 8000, "cacheTtlSeconds": 3600}
    used = partial(event, "session.usage_record")
    log = [event("session.start", sessionId="s", context=context), used(usage=usage | {"duration": 4000})]
    [call], score = imported(lines(*log, used(usage=usage | {"inputTokens": 7})))
    assert (call.provider, call.ttl, call.app, call.started_at.second) == ("github-copilot", "1h", "api", 5)
    assert (tokens_of(call), call.tags) == ((1000, 0, 8000, 0), {"repository": "shop", "branch": "main"})
    assert score.errors == ["log, line 3: the input count is 7 and includes the cache, but 8,000 tokens were cached"]


def database_of(*tables):
    with closing(sqlite3.connect(":memory:")) as database:
        for table in tables:
            database.execute(f"CREATE TABLE {table} (id, session_id, data)")
        database.execute("PRAGMA user_version = 1")
        return database.serialize()


HERMES_LOG = (
    b"2026-12-01 10:00:09,120 INFO [20261201_1000_ab12] agent.conversation_loop: API call #1: model=claude-sonnet-4-6 "
    b"provider=anthropic in=9000 out=40 total=9040 latency=1.2s cache=8000/9000 (89%)\n"
)
OLDER_COPILOT_LOG = [
    event("session.start", sessionId="s"),
    event("assistant.message", outputTokens=40),
    event("session.shutdown", modelMetrics={"gpt-5.2": {"usage": {"inputTokens": 9000}}}),
]
NOTHING_TO_READ = {
    "Hermes Agent's database has only sums": database_of("sessions", "messages", "schema_version", "state_meta"),
    "plugin: see 'Hermes Agent' in docs/client.md": HERMES_LOG,
    "GitHub Copilot CLI log has only sums": lines(*OLDER_COPILOT_LOG),
    "GitHub Copilot CLI database has no single calls": database_of("sessions", "turns", "checkpoints"),
    "not that of a known agent": database_of("invoices"),
    "the database cannot be read": database_of("invoices").replace(b"CREATE TABLE", b"CREATE \xffABLE"),
    "if its rows are in a -wal file": database_of(),
    "a log of OpenCode, but has no reply": database_of("session", "message"),
    "a log of Gemini CLI, but has no reply": lines(HEADER, asked(1)),
}


@pytest.mark.parametrize("reason", NOTHING_TO_READ)
def test_a_file_that_gives_nothing_says_why(reason):
    calls, score = imported(NOTHING_TO_READ[reason])
    [said] = [*score.errors, *score.skipped]
    assert reason in said
    assert (calls, score.files) == ([], 0)


def test_short_ids_of_two_gemini_sessions_are_two_calls():
    sessions = [imported(lines(HEADER | {"sessionId": name}, reply("m1", 5)))[0] for name in ("s1", "s2")]
    assert len({call.id for [call] in sessions}) == 2


def test_a_database_with_only_opencodes_messages(tmp_path):
    message = json.loads(export())["messages"][0]["info"]
    a_day_later = CREATED + 86_400_000
    undated = {name: value for name, value in message.items() if name != "time"}
    with closing(sqlite3.connect(tmp_path / "opencode.db")) as database, database:
        database.execute("CREATE TABLE message (id, session_id, time_created, data)")
        database.execute("CREATE TABLE session_message (id, session_id, type, time_created, data)")
        database.execute("INSERT INTO message VALUES (1, 's', ?, ?)", (CREATED, json.dumps(message)))
        for created in (CREATED + 5, a_day_later):  # the same reply in its newer form, and another with its counts
            row = (created, json.dumps(undated))
            database.execute("INSERT INTO session_message VALUES (2, 's', 'assistant', ?, ?)", row)
    calls, score = imported(tmp_path / "opencode.db")
    assert ([call.started_at.day for call in calls], score.errors) == ([1, 2], [])


def test_a_local_model_is_sent_without_its_path():
    for path in ("/home/me/secret/q.gguf", "C:\\secret\\q.gguf"):
        [call], _ = imported(export(model=path).replace(b"ses_1", b"s1"))
        assert call.model == "q.gguf"
