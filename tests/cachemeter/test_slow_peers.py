"""A peer that accepts a connection, or opens one, and then does nothing, holds up nobody else."""

import json
import socket
from contextlib import ExitStack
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


def half_sent(server, path, headers):
    link = socket.create_connection(("127.0.0.1", server.port), timeout=60)
    link.sendall(f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\n{headers}\r\n\r\n".encode())
    link.sendall(b"5\r\n[{}, \r\n" if "chunked" in headers else b"[{}, ")
    return link


def test_bodies_that_stop_half_way(pestered):
    key = pestered.key("stalled")
    kinds = [
        ("/api/v1/usage", f"Content-Length: 100\r\nAuthorization: Bearer {key}"),
        ("/api/v1/usage", f"Transfer-Encoding: chunked\r\nAuthorization: Bearer {key}"),
        ("/v1/traces", "Content-Length: 100"),
        ("/sign-in/", "Content-Length: 100\r\nContent-Type: application/x-www-form-urlencoded"),
        ("/projects/1/upload/", "Content-Length: 100000000\r\nContent-Type: application/octet-stream"),
    ]
    with ExitStack() as stack:
        links = [stack.enter_context(half_sent(pestered, *kind)) for kind in kinds * 20]
        assert pestered.post(key, record()).json()["accepted"] == 1
        assert pestered.http.get("/", follow_redirects=True).status_code == 200
        # Those two were answered while the first of the others was still waited for.
        links[0].setblocking(False)
        with pytest.raises(BlockingIOError):
            links[0].recv(1)
        links[0].settimeout(60)
        for link in links:
            reply = link.makefile("rb").read()  # to the end, so the server has closed it
            assert reply.startswith(b"HTTP/1.1 408") and b"stopped arriving" in reply
    assert pestered.get(key)["calls"] == 1
    assert "Traceback" not in pestered.log.read_text()


def test_a_body_in_chunks_and_one_past_the_limit(pestered):
    headers = {"Authorization": f"Bearer {pestered.key('chunks')}"}
    text = json.dumps(record()).encode()
    reply = pestered.http.post("/api/v1/usage", content=iter([text[:9], text[9:]]), headers=headers)
    assert reply.json()["accepted"] == 1
    for path in ("/api/v1/usage", "/sign-in/"):
        reply = pestered.http.post(path, content=b" " * (20 * 1024 * 1024 + 1), headers=headers)
        assert reply.status_code == 413 and "over 20 MB" in reply.text
