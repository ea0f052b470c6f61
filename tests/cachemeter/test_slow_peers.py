"""A peer that accepts a connection, or opens one, and then does nothing, holds up nobody else."""

import socket
from contextlib import suppress
from datetime import UTC, datetime

import pytest

from tests.support.api import record
from tests.support.receivers import webhook_receiver
from tests.support.servers import SharedServer, eventually

QUEUE_MESSAGES = """
    WITH added AS (
        INSERT INTO dashboard_destination (project_id, address, reports, alerts, site_url)
        SELECT id, %s, true, true, '' FROM projects_project WHERE name = %s RETURNING id, project_id)
    INSERT INTO dashboard_delivery (project_id, destination_id, subject, body, created_at, due_at, attempts, error)
    SELECT project_id, id, 'A subject', 'A body', now(), now(), 0, '' FROM added, generate_series(1, %s)
"""


@pytest.fixture(scope="module")
def silent():
    """The system accepts connections to it, and nothing ever answers them."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"127.0.0.1:{listener.getsockname()[1]}"


@pytest.fixture(scope="module")
def pestered(migrated_home, silent):
    environment = {"CACHEMETER_EMAIL_URL": f"smtp://{silent}", "CACHEMETER_ALLOW_PRIVATE_DESTINATIONS": "true"}
    with SharedServer(migrated_home("slow peers"), **environment) as running:
        yield running
        for process in running.child("worker").children():
            process.kill()  # or it would be given time to finish sending


def test_receivers_that_never_answer(pestered, silent):
    key = pestered.key("sound")
    pestered.key("silent")
    with pestered.database() as database, webhook_receiver() as (hook, received):
        for address in (f"http://{silent}/", "nobody@example.com"):
            database.execute(QUEUE_MESSAGES, [address, "silent", 50])
        unlocked = "SELECT count(*) FROM (SELECT FROM dashboard_delivery FOR UPDATE SKIP LOCKED) free"
        eventually(lambda: database.execute(unlocked).fetchone() == (98,))

        database.execute(QUEUE_MESSAGES, [hook, "sound", 1])
        pestered.post(key, [record(), record(timestamp=datetime.now(UTC).isoformat())])
        assert pestered.get(key)["calls"] == 2
        eventually(lambda: received)
        # All of that came before either of the first sends had timed out.
        assert database.execute("SELECT count(*) FROM dashboard_delivery WHERE error != ''").fetchone() == (0,)


def test_each_of_the_workers_processes_is_replaced(pestered):
    key, worker = pestered.key("replaced"), pestered.child("worker")
    before = worker.children()
    for process in before:
        process.kill()
    pestered.post(key, [record(), record(timestamp=datetime.now(UTC).isoformat())])
    assert pestered.get(key)["calls"] == 2
    assert len(set(worker.children()) - set(before)) == len(before) == 6
