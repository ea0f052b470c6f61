"""`cachemeter-ship`, run in this process against a stand-in for the server."""

import gc
import gzip
import json
import os
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from cachemeter_client.logs import choosing
from cachemeter_client.logs.shape import Form, Found, Reader
from cachemeter_client.ship import command, server, shipment
from ingest.merge import merge
from ingest.records import read_record
from tests.ingest.test_files import CLAUDE_LOG, claude_line
from tests.support.api import START
from tests.support.servers import free_port
from tests.support.shipping import HOME_VARIABLES, codex_log, environment_in, turn, write


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        records = json.loads(gzip.decompress(self.rfile.read(int(self.headers["Content-Length"]))))
        status, headers, body = self.server.answer(records) or (200, {}, None)
        if body is None:
            self.server.records += records
            body = json.dumps({"accepted": len(records), "duplicates": 0, "rejected": []})
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def remote(tmp_path, monkeypatch):
    for name in HOME_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(server, "PAUSES", (0,))
    monkeypatch.setattr(gc, "set_threshold", lambda _: None)
    monkeypatch.setattr(command.signal, "signal", lambda *_: None)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        http.records, http.answer = [], lambda records: None
        url = f"http://127.0.0.1:{http.server_port}"
        for name, value in {"HOME": tmp_path, "CACHEMETER_URL": url, "CACHEMETER_KEY": "k", "no_proxy": "*"}.items():
            monkeypatch.setenv(name, str(value))
        threading.Thread(target=http.serve_forever, args=[0.005], daemon=True).start()
        yield http
        http.shutdown()


@pytest.fixture
def ship(remote):
    """Returns the ids that one run sent."""

    def run(*arguments, code=0):
        before = len(remote.records)
        assert command.main([str(argument) for argument in arguments]) == code
        return [record["id"] for record in remote.records[before:]]

    return run


@pytest.fixture
def log(tmp_path):
    return write(tmp_path / ".claude/projects/shop/s.jsonl", *turn(1), *turn(2))


def test_it_finds_each_agents_logs_and_sends_only_what_is_new(ship, remote, log, tmp_path, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "elsewhere"))
    write(tmp_path / "elsewhere/sessions/2026/rollout.jsonl", *codex_log())
    write(tmp_path / ".codex/sessions/not-in-use.jsonl", *codex_log(3))
    assert len(ship("--user", "ann", "--tag", "team=a=b")) == 3
    assert [(r["coding_agent"], r["user"], r["tags"]) for r in remote.records[1:]] == [
        ("claude_code", "ann", {"repository": "shop", "team": "a=b"}),
        ("codex", "ann", {"repository": "shop", "team": "a=b"}),
    ]
    assert ship() == []
    write(log, *turn(3), mode="a")
    assert ship() == ["m3"]
    assert ship(log, "--again") == ship(log, "--key", "of another project") == ["m1", "m2", "m3"]


def test_the_part_that_was_sent_is_not_read_again(ship, log):
    write(log, *(line for number in range(30) for line in turn(number)))
    ship()
    log.write_bytes(log.read_bytes().replace(b'"m15"', b"broke"))
    write(log, *turn(30), mode="a")
    assert ship() == ["m30"]


COMPACTED = [*CLAUDE_LOG, claude_line("system", "9", "3", 30, subtype="compact_boundary"), *turn(1)]


@pytest.mark.parametrize("entries", [COMPACTED, codex_log(3)], ids=["Claude Code", "Codex"])
def test_a_log_that_arrives_in_pieces_gives_the_same_calls(ship, remote, log, entries):
    def calls():
        by_id = {}
        for record in remote.records:
            by_id.setdefault(record["id"], []).append(read_record(record, START))
        remote.records.clear()
        merged = [merge(versions) for versions in by_id.values()]
        return [(c.id, c.model, c.started_at, c.tokens, c.agent, c.compacted, c.app, c.conversation) for c in merged]

    content = write(log, *entries).read_bytes()
    ship()
    whole = calls()
    # In the middle of each line, just before its end, and after it.
    ends = [index for index, byte in enumerate(content) if byte == ord("\n")]
    for cut in (end + step for end in ends for step in (-9, 0, 1)):
        log.write_bytes(content[:cut])
        command.main(["--key", "in pieces"])
    assert calls() == whole and len(whole) >= 3


def test_errors_in_a_tail_have_their_line_and_are_told_once(ship, log, capsys):
    log.write_text(log.read_text().rstrip())
    ship()
    with log.open("a") as file:
        file.write('\n{broken\n{"type": "assi')
    ship(code=1)
    told = capsys.readouterr()
    assert "s.jsonl, line 5: not valid JSON" in told.err and "Half-written last lines" in told.out
    ship()


@pytest.mark.parametrize("numbers", [[7], [7, 8], [7, 8, 9]], ids=["shorter", "as long", "longer"])
def test_a_replaced_file_is_read_from_its_start(ship, log, numbers):
    ship()
    write(log, *(line for number in numbers for line in turn(number)))
    assert ship() == [f"m{number}" for number in numbers]


def test_a_compressed_log(ship, log):
    packed = log.with_name("s.jsonl.gz")
    packed.write_bytes(gzip.compress(log.read_bytes()))
    assert (ship(packed), ship(packed)) == (["m1", "m2"], [])
    packed.write_bytes(packed.read_bytes()[:-20])
    ship(packed, code=1)


def test_a_database_in_wal_mode(ship, tmp_path, monkeypatch):
    def read(database, _):
        for number, (call_id, output) in enumerate(database.execute("SELECT * FROM calls")):
            yield Found(number, {"id": call_id, "usage": {"output": output}})

    monkeypatch.setattr(choosing, "READERS", [Reader("a", "A", list, database=Form(bool, read))])
    path = tmp_path / "agent.db"
    with closing(sqlite3.connect(path, isolation_level=None)) as agent:
        agent.executescript("PRAGMA journal_mode = WAL; CREATE TABLE calls (id, output)")
        agent.execute("INSERT INTO calls VALUES ('a', 1), ('b', 1)")
        assert (ship(path), ship(path)) == (["a", "b"], [])
        agent.executescript("UPDATE calls SET output = 9 WHERE id = 'b'; INSERT INTO calls VALUES ('c', 1)")
        assert ship(path) == ["b", "c"]
    assert ship(path) == []


def test_a_bookmark_moves_only_after_the_server_has_answered(ship, remote, log, monkeypatch, capsys):
    monkeypatch.setattr(shipment, "BATCH", 3)
    write(log.with_name("t.jsonl"), *turn(3), *turn(4))
    remote.answer = lambda records: remote.records and (503, {}, "")
    assert ship(code=3) == ["m1", "m2", "m3"]
    assert "it answered 503" in capsys.readouterr().err
    remote.answer = lambda records: None
    assert ship() == ["m3", "m4"]


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ((401, {}, '{"error": "this API key is unknown"}'), "refused the key (401): this API key is unknown"),
        ((404, {}, "<html>"), "answered 404, not as Cachemeter does"),
        ((200, {}, "<html>"), "answered 200, not as Cachemeter does"),
        ((200, {}, "[]"), "not as Cachemeter does"),
        ((301, {"Location": "/moved/api/v1/usage"}, ""), "redirects to /moved."),
    ],
)
def test_a_wrong_key_or_address_is_named_and_nothing_is_lost(ship, remote, log, capsys, answer, words):
    remote.answer = lambda records: answer
    ship(code=2)
    assert words in capsys.readouterr().err
    remote.answer = lambda records: None
    assert ship() == ["m1", "m2"]


def test_settings_that_cannot_work(ship, log, capsys):
    for url in ("example", "http://", "http://127.0.0.1:port", "http://ann:secret@127.0.0.1"):
        ship("--url", url, code=2)
    ship("--url", f"http://127.0.0.1:{free_port()}", code=3)
    ship("--key", "clé", code=2)
    for arguments in (["--tag", "team"], ["--user", "x" * 300], ["--key", ""], ["nowhere"]):
        with pytest.raises(SystemExit, match="2"):
            ship(*arguments)
    assert "secret" not in capsys.readouterr().err


def test_a_large_batch_is_halved_and_a_rejection_keeps_its_line(ship, remote, log, capsys):
    def answer(records):
        if len(records) > 1:
            return 413, {}, ""
        if records and records[0]["id"] == "m2":
            return 422, {}, '{"accepted": 0, "duplicates": 0, "rejected": [{"index": 0, "error": "no good"}]}'
        return None

    remote.answer = answer
    assert ship(code=1) == ["m1"]
    assert "s.jsonl, line 4: no good" in capsys.readouterr().err


def test_files_that_give_nothing_say_why(ship, tmp_path, capsys):
    ship(code=1)
    assert f"Found no agent's log with token counts in {tmp_path}/.claude/projects" in capsys.readouterr().err
    write(tmp_path / "logs/quiet.jsonl", turn(1)[0])
    other = write(tmp_path / "logs/package.json", {"name": "other"})
    ship(tmp_path / "logs", code=1)
    told = capsys.readouterr().out
    assert "quiet.jsonl: it is a log of Claude Code, but has no reply" in told
    assert "package.json: it is not the log of a known agent" in told
    ship(other, code=1)
    assert "not the log of a known agent" in capsys.readouterr().err


def test_watching_outlasts_a_server_that_is_away_but_not_a_refused_key(ship, remote, log, monkeypatch, capsys):
    def come_back():
        remote.answer = lambda records: None

    def revoke():
        write(log, *turn(4), mode="a")
        remote.answer = lambda records: (401, {}, '{"error": "revoked"}')

    between_rounds = [lambda: None, come_back, lambda: write(log, *turn(3), mode="a"), revoke]
    monkeypatch.setattr(server, "PAUSES", ())
    monkeypatch.setattr(command.time, "sleep", lambda _: between_rounds.pop(0)())
    remote.answer = lambda records: (502, {}, "")
    assert ship("--watch", code=2) == ["m1", "m2", "m3"]
    assert capsys.readouterr().err.count("It will keep trying") == 1


def test_two_at_once(ship, remote, log, tmp_path):
    environment = environment_in(tmp_path, CACHEMETER_URL=os.environ["CACHEMETER_URL"], CACHEMETER_KEY="k")
    both = [subprocess.Popen([sys.executable, "-m", "cachemeter_client.ship"], env=environment) for _ in range(2)]
    assert [process.wait(30) for process in both] == [0, 0]
    assert {record["id"] for record in remote.records} == {"m1", "m2"}
    assert ship() == []


def test_a_dry_run_prints_what_a_real_one_sends_and_no_secret(ship, remote, log, tmp_path, capsys):
    asked, answer = turn(3, cwd="/home/SECRET/shop", gitBranch="main", slug="SECRET", version={"odd": "SECRET"})
    asked["message"]["content"] = "SECRET"
    answer["message"]["content"] = [{"type": "tool_use", "input": {"subagent_type": "Plan", "prompt": "SECRET"}}]
    answer["message"]["usage"] |= {"note": "SECRET", "iterations": [{"summary": "SECRET"}, ["SECRET"]]}
    answer["message"]["diagnostics"] = {"cache_miss_reason": {"type": "system_changed", "diff": "SECRET"}}
    write(log.with_name("t.jsonl"), asked | {"cwd": "/home/SECRET/shop"}, answer)
    git = {"repository_url": "https://ann:SECRET@SECRET.example/SECRET/shop.git?token=SECRET", "branch": "main"}
    write(tmp_path / ".codex/sessions/r.jsonl", *codex_log(cwd="C:\\SECRET\\shop", git=git, instructions="SECRET"))

    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    def dry_run(*arguments):
        capsys.readouterr()
        before = files()
        assert ship("--dry-run", *arguments) == [] and files() == before
        return capsys.readouterr().out

    printed = dry_run()
    assert "SECRET" not in printed and "/" not in printed
    assert len(ship()) == 4
    assert [json.loads(line) for line in printed.splitlines()] == remote.records
    assert dry_run() == ""
    assert dry_run("--again") == dry_run("--url", "", "--key", "") == printed


def test_results_are_equal_without_msgspec_and_on_several_cores(tmp_path):
    odd = [*turn(2, cwd=7, data="text", gitBranch=["b"]), claude_line("user", ["x"], None, 0), [1], *turn(3)]
    odd[-1]["message"] |= {"content": [{"text": "half \ud83d" * 9}], "stop_reason": None}
    odd[-1]["message"]["usage"]["cost"] = float("nan")
    log = write(tmp_path / "logs/claude.jsonl", *CLAUDE_LOG, *odd)
    log.write_bytes(log.read_bytes().replace(b"half", b"\xffhalf"))
    write(tmp_path / "logs/codex.jsonl", *codex_log(2), {"type": "event_msg", "payload": "text"})

    def run(setting):
        program = f"import sys; {setting}; from cachemeter_client.ship.command import main; main()"
        arguments = [sys.executable, "-c", program, "--dry-run", log.parent]
        done = subprocess.run(arguments, env=environment_in(tmp_path), capture_output=True, text=True)
        return [json.loads(line) for line in done.stdout.splitlines()], done.stderr

    records, told = run("sys.modules['msgspec'] = None")
    assert (len(records), told.count(", line ")) == (7, 3)
    assert run("from cachemeter_client.ship import parcels; parcels.TASK_BYTES = parcels.FEWEST_TASKS = 1") == (
        records,
        told,
    )
