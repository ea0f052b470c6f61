import io
import logging
import re
import stat
from datetime import UTC, datetime
from pathlib import Path
from random import Random

import pytest
from django.conf import settings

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
    assert server.run("backup", saved).returncode == 0
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600
    assert "Stop it first" in server.run("restore", saved, "--replace").stderr

    other = Server(migrated_home("restored"))
    told = [other.run("key", "create", "already here").stderr for _ in range(2)]
    assert told == ["Created the project 'already here'.\n", ""]
    (cut_short := scratch / "cut short").write_bytes(saved.read_bytes()[:-2000])
    assert "add --replace" in other.run("restore", saved).stderr
    assert "not a backup" in other.run("restore", ROOT / "README.md", "--replace").stderr
    assert "Nothing was restored" in other.run("restore", cut_short, "--replace").stderr
    assert other.run("export", "already here").returncode == 0

    assert other.run("restore", saved, "--replace").returncode == 0
    with other:
        assert (other.get(key), other.get(key, "calls")) == before
        assert other.post(key, [record(id="call-0"), record(id="new")]).json()["accepted"] == 1
        assert len(other.run("export", "backed up").stdout.splitlines()) == 4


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
