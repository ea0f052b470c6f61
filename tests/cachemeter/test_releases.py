"""Every backup in tests/releases opens, and gives the answers that its release gave."""

import json
import re
import subprocess
from collections import Counter
from pathlib import Path
from urllib.parse import urlencode

import psycopg
import pytest

from cachemeter import backups, paths
from tests.support.servers import Server, administer, eventually

RELEASES = Path(__file__).parents[1] / "releases"
OPEN_WITHOUT_LABELS = """
    SELECT conversation FROM analysis_conversation JOIN projects_project project ON project.id = project_id
    WHERE label_ids IS NULL AND first_at >= coalesce(sealed_before, '-infinity')
"""


def without_new_fields(now, released):
    if isinstance(released, dict) and isinstance(now, dict):
        return {name: without_new_fields(now[name], released[name]) for name in released if name in now}
    if isinstance(released, list) and isinstance(now, list) and len(now) == len(released):
        return [without_new_fields(*pair) for pair in zip(now, released, strict=True)]
    return now


def without(answer, paths):
    """Leaves out figures such as "results/1/lost_usd"."""
    for path in paths:
        *parents, name = path.split("/")
        inner = answer
        for parent in parents:
            inner = inner[int(parent) if isinstance(inner, list) else parent]
        inner.pop(name, None)
    return answer


def sign_in(server, account):
    token = re.search(r'csrfmiddlewaretoken" value="(\w+)', server.http.get("/sign-in/").text)[1]
    return server.http.post("/sign-in/", data={**account, "csrfmiddlewaretoken": token})


def assert_is_as_released(server, dump):
    released = json.loads(dump.with_suffix(".json").read_text())
    server.get(released["key"])
    for route, answer in released["answers"].items():
        # Time that is not sealed is analysed again, so a later rule may correct a cause or an estimate, but no cost.
        corrected = released.get("corrected", {}).get(route, [])
        answer = without(answer, corrected)
        assert without_new_fields(server.get(released["key"], route), answer) == answer, route
    assert server.post(released["key"], released["repeat"]).json()["duplicates"] == 1

    signed_in = sign_in(server, released["account"])
    assert "Caching" in server.http.get(signed_in.headers["Location"], follow_redirects=True).text
    for path, texts in released.get("pages", {}).items():
        page = server.http.get(path).text
        assert [text for text in texts if text not in page] == [], path
    assert server.run("user", "disable", released["account"]["username"]).returncode == 0
    assert server.http.get("/").headers["Location"].startswith("/sign-in/")


def assert_conversations_can_be_filtered(server, dump):
    key = json.loads(dump.with_suffix(".json").read_text())["key"]
    calls = [call for call in server.get(key, "calls?limit=10000")["results"] if call["conversation"]]
    assert calls
    for app in {call["app"] for call in calls}:
        listed = server.get(key, f"conversations?{urlencode({'app': app, 'limit': 10_000})}")["results"]
        expected = Counter(call["conversation"] for call in calls if call["app"] == app)
        assert {row["conversation"]: row["calls"] for row in listed} == expected
    with server.database() as database:
        assert database.execute(OPEN_WITHOUT_LABELS).fetchall() == []


@pytest.mark.parametrize("dump", sorted(RELEASES.glob("*.dump")), ids=lambda dump: dump.stem)
def test_a_released_database_opens_with_the_same_figures(scratch, dump):
    server = Server(scratch / f"release {dump.stem.replace('.', '_')}")
    assert server.run("restore", dump).returncode == 0
    with server:
        assert_is_as_released(server, dump)
        assert_conversations_can_be_filtered(server, dump)


def test_an_upgrade_that_is_killed_carries_on_at_the_next_start(scratch, django_db_setup):
    dump = RELEASES / "0.2.0-configured.dump"
    administer("CREATE DATABASE upgraded")
    url = f"postgresql:///upgraded?user=cachemeter&host={paths.socket_dir()}"
    server = Server(scratch / "killed upgrade", DATABASE_URL=url)
    subprocess.run([backups.programs() / "pg_restore", "--no-owner", f"--dbname={url}", dump], check=True)

    # Each lock stops the upgrade at a later point: among the sealed blocks, the open ones, and in each table's keys.
    for lock in (
        "SELECT FROM analysis_block WHERE id = (SELECT id FROM analysis_block ORDER BY id OFFSET 6 LIMIT 1) FOR SHARE",
        "SELECT FROM analysis_conversation WHERE conversation = 'across' FOR SHARE",
        "LOCK ingest_otherid IN ACCESS SHARE MODE",
        "LOCK analysis_study IN SHARE MODE",
    ):
        with psycopg.connect(url) as holder, psycopg.connect(url, autocommit=True) as watcher:
            holder.execute(lock)
            upgrade = server.spawn("key", "create", "any")
            blocked = f"SELECT FROM pg_stat_activity WHERE {holder.info.backend_pid} = ANY(pg_blocking_pids(pid))"
            eventually(lambda blocked=blocked: watcher.execute(blocked).fetchall())
            upgrade.kill()
            upgrade.wait()
            assert watcher.execute("SELECT sum(calls) FROM analysis_fact").fetchone()[0] > 0
    with server:
        assert_is_as_released(server, dump)
