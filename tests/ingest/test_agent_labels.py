"""What an import adds to a call: its coding agent, tags from the log, and the user's choices."""

import json
import sqlite3
from contextlib import closing

import pytest
from click.testing import CliRunner

from cachemeter import cli, importing
from cachemeter_client.logs import choosing, names
from cachemeter_client.logs.shape import Form, Found, Reader
from ingest.files import read_file
from ingest.files.reading import Options
from tests.ingest.test_files import CLEAN, claude_line, lines, results
from tests.support.api import record
from tests.support.shipping import codex_log, turn, write


@pytest.mark.parametrize(
    ("folder", "remote", "name"),
    [
        ("/w/clone", "https://ann:token@example.com/team/shop.git", "shop"),
        ("/w/clone", "git@example.com:team/shop.git", "shop"),
        ("/w/clone", "git@example.com:shop", "shop"),
        ("/w/clone", "ssh://git@example.com:2222/team/shop/", "shop"),
        ("/w/clone", "https://example.com/shop.git?token=a/b#c", "shop"),
        ("/w/clone", "/srv/git/shop/.git", "shop"),
        ("/w/clone", "https://ann:to/ken@example.com", "clone"),
        ("/w/clone", "https://example.com/shop?token=a@b/secret", "clone"),
        ("C:\\w\\shop\\.claude\\worktrees\\fix", None, "shop"),
        (None, 7, None),
    ],
)
def test_a_repository_is_one_name(folder, remote, name):
    assert names.repository_name(folder, remote) == name


def test_claude_codes_tags(tmp_path):
    starts = claude_line("assistant", "1", None, 0, "main", gitBranch="fix/tax")
    starts["message"]["content"] = [{"type": "tool_use", "id": "t1", "input": {"subagent_type": "Plan"}}]
    nested = {"agentId": "n", "message": claude_line("assistant", "3", None, 2, "nested")}
    log = write(
        tmp_path / "agent-a1.jsonl",
        starts,
        claude_line("progress", "2", "1", 2, data=nested, parentToolUseID="t1", gitBranch="HEAD"),
        *turn(1, agentId="a1", cwd="/work/shop/src"),
        *turn(2, agentId="a2", attributionAgent="reviewer"),
    )
    write(tmp_path / "agent-a1.meta.json", {"agentType": "Explore", "description": "a private task"})
    with log.open("rb") as source:
        calls = [found.result for found in read_file(source, Options())]
    assert {(call.coding_agent, call.tags.pop("repository")) for call in calls} == {("claude_code", "shop")}
    kinds = [{"agent_type": kind} for kind in ("Plan", "Explore", "reviewer")]
    assert [call.tags for call in calls] == [{"branch": "fix/tax"}, *kinds]


@pytest.mark.parametrize(
    ("source", "kind"),
    [
        ("cli", None),
        ({"subagent": "review"}, "review"),
        ({"subagent": {"thread_spawn": {"agent_role": "explorer"}}}, "explorer"),
        ({"subagent": {}}, "subagent"),
    ],
)
def test_codexs_tags(source, kind):
    git = {"branch": "main", "repository_url": "git@example.com:team/store.git"}
    [call] = results(lines(*codex_log(source=source, git=git)))
    assert (call.coding_agent, call.app, call.tags.pop("agent_type", None)) == ("codex", "shop", kind)
    assert call.tags == {"branch": "main", "repository": "store"}


def test_codexs_counts_saved_with_a_point_keep_their_id():
    log = lines(*codex_log())
    assert results(log.replace("100", "100.0")) == results(log)


def test_claude_codes_reader_leaves_gemini_clis_lines_alone():
    assert choosing.line_reader({"id": "1", "timestamp": "2026-11-03T09:00:00Z", "type": "user", "content": []}) is None


def test_a_user_and_tags_change_no_id_and_a_rows_own_stand():
    rows = lines(record(0), record(1, user="own", tags={"team": "own"}), {**record(), "timestamp": None})
    for content in (CLEAN, rows):
        chosen = results(content, user="ann", tags={"team": "a"})
        assert [call.id for call in chosen] == [call.id for call in results(content)]
    assert [(call.user, call.tags["team"]) for call in chosen] == [("ann", "a"), ("own", "own"), ("ann", "a")]


def test_importing_again_gives_stored_calls_a_user_and_tags(api, tmp_path, monkeypatch):
    monkeypatch.setattr(importing, "remote", lambda url, key: importing.local(api.project))
    monkeypatch.setattr(importing.signal, "signal", lambda *_: None)

    def run(*arguments):
        return CliRunner().invoke(cli.main, ["import", "--url", "u", "--key", "k", *map(str, arguments)])

    log = write(tmp_path / "s.jsonl", *turn(1))
    run(log)
    assert "0 new, 1 duplicates" in run(log, "--user", "ann", "--tag", "team=a").output
    assert [(call["user"], call["tags"]) for call in api.calls()] == [("ann", {"repository": "shop", "team": "a"})]
    assert run(log, "--tag", "team").exit_code == 2

    quiet = write(tmp_path / "quiet.jsonl", turn(1)[0])
    alone, with_others = run(quiet), run(quiet, log)
    assert (alone.exit_code, with_others.exit_code) == (1, 0)
    assert "quiet.jsonl: it is a log of Claude Code, but has no reply with token counts" in alone.output


def test_upload_takes_a_user_and_a_database(api, browser_client, tmp_path, monkeypatch):
    def read(database, _):
        for number, (text,) in enumerate(database.execute("SELECT record FROM calls JOIN more")):
            yield Found(number, json.loads(text))

    def upload(*statements):
        path = tmp_path / "agent.db"
        path.unlink(missing_ok=True)
        with closing(sqlite3.connect(path)) as database:
            database.executescript(";".join(("PRAGMA journal_mode = WAL", *statements)))
        address = f"/projects/{api.project.pk}/upload/?user=ann"
        return browser_client.post(address, path.read_bytes(), "application/octet-stream").json()

    monkeypatch.setattr(choosing, "READERS", [Reader("a", "A", list, database=Form(lambda t: "calls" in t, read))])
    calls = f"CREATE TABLE calls AS SELECT '{json.dumps(record(id='c'))}' AS record"
    assert upload(calls, "CREATE TABLE more AS SELECT 1")["accepted"] == 1
    assert [call["user"] for call in api.calls()] == ["ann"]
    assert "not that of a known agent" in upload("CREATE TABLE other (a)")["errors"][0]
    assert "cannot be read" in upload(calls, "CREATE VIEW more AS SELECT 1")["errors"][0]
