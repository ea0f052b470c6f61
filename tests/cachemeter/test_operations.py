import io
import logging
import re
import stat
from datetime import UTC, datetime
from pathlib import Path
from random import Random

import pytest
from django.conf import settings
from playwright.sync_api import expect

from cachemeter.logs import Redacting
from ingest.files.reading import Options
from ingest.importer import Importer
from ingest.store import store
from pipeline import status
from pricing import updates
from projects.models import Project
from tests.support.api import Api, record
from tests.support.servers import Server
from tests.support.traffic import tangled_records

ROOT = Path(__file__).parents[2]


def test_backup_and_restore(server, scratch, migrated_home):
    key, saved = server.key("backed up"), scratch / "a backup"
    server.post(key, [record(n * 400, write=9000, id=f"call-{n}", conversation="c") for n in range(3)])
    before = server.get(key), server.get(key, "calls")
    assert "  backed up: 3 calls, 2026-11-03 to 2026-11-03 09:13 UTC\n" in server.run("backup", saved).stdout
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600
    assert "Stop it first" in server.run("restore", saved, "--replace").stderr

    other = Server(migrated_home("restored"))
    whole = saved.read_bytes()
    assert "has no projects" in other.run("backup", saved).stderr and saved.read_bytes() == whole
    told = [other.run("key", "create", "already here").stderr for _ in range(2)]
    assert told == ["Created the project 'already here'.\n", ""]
    (cut_short := scratch / "cut short").write_bytes(saved.read_bytes()[:-2000])
    assert "add --replace" in other.run("restore", saved).stderr
    assert "not a backup" in other.run("restore", ROOT / "README.md", "--replace").stderr
    assert "Nothing was restored" in other.run("restore", cut_short, "--replace").stderr
    assert other.run("export", "already here").returncode == 0
    assert "no project named" in other.run("export", "mistyped", "-o", saved).stderr and saved.read_bytes() == whole

    assert other.run("restore", saved, "--replace").returncode == 0
    with other:
        assert (other.get(key), other.get(key, "calls")) == before
        assert other.post(key, [record(id="call-0"), record(id="new")]).json()["accepted"] == 1
        assert len(other.run("export", "backed up").stdout.splitlines()) == 4


def test_a_mistyped_data_directory_creates_and_replaces_nothing(scratch):
    mistyped, last_night = Server(scratch / "mistyped"), scratch / "last night"
    last_night.write_text("precious")
    commands = [("backup", last_night), ("export", "p", "-o", last_night), ("projects",), ("user", "disable", "x")]
    for command in (*commands, ("bills", "list", "--project", "p"), ("bills", "remove", "1", "--project", "p")):
        result = mistyped.run(*command)
        assert result.returncode == 1 and f"no Cachemeter database in {mistyped.home}" in result.stderr
    assert not mistyped.home.exists() and last_night.read_text() == "precious"
    assert "no Cachemeter database" in mistyped.run("manage", "changepassword", "x").stderr
    assert not (mistyped.home / "postgres").exists()


def test_the_banner_leaves_an_open_page_when_the_worker_is_back(page, server):
    key, worker = server.key("banner"), server.child("worker")
    stopped = [worker, *worker.children()]
    with server.database() as database:
        [(project_id,)] = database.execute("SELECT id FROM projects_project WHERE name = 'banner'")
        try:
            for process in stopped:
                process.suspend()
            database.execute("DELETE FROM projects_milestone WHERE name = %s", [status.HEARTBEAT])
            server.post(key, record())
            page.goto(f"{server.url}/projects/{project_id}/keys/")
            expect(page.locator("#worker")).to_contain_text("no worker is running")
        finally:
            for process in stopped:
                process.resume()
    expect(page.locator("#worker")).to_be_empty()


def test_an_export_imports_to_the_same_figures(api):
    without_ids = [record(5, write=4000), *[record(6, read=4000, kind="warmup")] * 2]
    api.send(*tangled_records(Random(1)), *without_ids, record(7, extra={"service_tier": "batch"}, app="=x\u2028y"))
    lines = b"".join(api.client.get("/api/v1/export").streaming_content)
    copy = Api(Project.named("copy"))
    for _ in range(2):
        importer = Importer(lambda calls: store(copy.project.pk, calls))
        importer.add("export", io.BytesIO(lines), Options(), named=True)
        importer.flush()
        assert copy.get("series", interval="hour") == api.get("series", interval="hour")


def test_pages_say_when_no_worker_is_running(api, browser_client):
    api.send(record())
    pages = [f"/projects/{api.project.pk}/{path}" for path in ("", "calls/", "reports/", "status/")]
    assert all("figures are behind" in browser_client.get(path).text for path in pages)
    status.note_worker_alive()
    assert "new calls from 3 Nov 2026, 09:00:00" in browser_client.get(pages[-1]).text
    api.get("summary")
    assert "up to date" in browser_client.get(pages[-1]).text


def test_the_catalogs_date_is_its_packages():
    published = re.search(r'genai_prices-[^\n]+upload-time = "([\d-]+)', (ROOT / "uv.lock").read_text())[1]
    assert datetime.fromisoformat(published).replace(tzinfo=UTC) == updates.PACKAGE_DATE


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("DATABASE_URL", "mysql://user:hunter2@db", "must start with postgres://"),
        ("REDIS_URL", "redis://:hunter2@cache:port", "needs a host"),
        ("CACHEMETER_ALLOW_PRIVATE_DESTINATIONS", "ture", "must be true or false"),
        ("CACHEMETER_MAX_APPS", "many", "must be a whole number"),
        ("CACHEMETER_OIDC_CLIENT_SECRET", "hunter2", "Set all of"),
        ("CACHEMETER_PUBLC_URL", "https://example.com", "Did you mean CACHEMETER_PUBLIC_URL?"),
    ],
)
def test_a_wrong_setting_is_named(scratch, name, value, message):
    result = Server(scratch / "wrong", **{name: value}).run("serve")
    assert result.returncode == 1 and name in result.stderr and message in result.stderr
    assert "hunter2" not in result.stderr and "Traceback" not in result.stderr


def test_secrets_are_masked_in_the_log():
    formatter = Redacting(settings.LOGGING["formatters"]["plain"]["secrets"])
    secrets = ["cm_" + "k" * 40, "/join/hunter2/", "/reset/MQ/hunter2/", "redis://:hunter2@cache", settings.SECRET_KEY]
    error = ValueError(" ".join(secrets))
    line = formatter.format(logging.makeLogRecord({"msg": "failed", "exc_info": (ValueError, error, None)}))
    assert line.endswith("ValueError: cm_… /join/… /reset/… redis://…@cache …")
