import json

from cachemeter.demo import project as demo
from projects.models import Project
from tests.support.api import record
from tests.support.servers import Server, eventually


def line(seconds, **fields):
    return json.dumps(record(seconds, read=5000, content="a private sentence", **fields)) + "\n"


def test_a_folder_with_other_files_and_a_bad_line(server, tmp_path):
    (tmp_path / "calls.jsonl").write_text(line(0) + line(1, fresh=-1))
    (tmp_path / "package.json").write_text('{"name": "other"}')
    result = server.run("import", tmp_path, "--project", "folder")
    assert result.returncode == 1
    assert "1 new, 0 duplicates, 1 rejected" in result.stdout and "skipped: 1" in result.stdout
    assert "calls.jsonl, line 2: usage.input_tokens" in result.stderr


def test_watch_sends_a_growing_log_to_another_server(server, scratch, tmp_path):
    key, log = server.key("watched"), tmp_path / "calls.jsonl"
    log.write_text(line(0) + line(1)[:20])
    laptop = Server(scratch / "laptop")
    watcher = laptop.spawn("import", str(tmp_path), "--watch", "--url", server.url, "--key", key)
    try:
        eventually(lambda: server.get(key)["calls"] == 1)
        with log.open("a") as growing:
            growing.write(line(1)[20:] + line(1))
        eventually(lambda: server.get(key)["calls"] == 3)
    finally:
        watcher.terminate()
        assert watcher.wait(30) == 0
    assert not laptop.home.exists()
    assert "0 new, 3 duplicates" in server.run("import", log, "--project", "watched").stdout
    assert "401" in laptop.run("import", log, "--url", server.url, "--key", "wrong").stderr


def test_a_deleted_demo_stays_deleted(db, monkeypatch):
    monkeypatch.setattr(demo, "DAYS", 2)  # so that a whole day has ended, at any hour
    demo.create_once()
    Project.objects.get(simulated=True).delete()
    demo.create_once()
    assert not Project.objects.exists()
