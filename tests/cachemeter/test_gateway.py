"""The gateway by itself, in front of applications that wait to be told to answer."""

import asyncio
import threading

from django.http import HttpResponse, StreamingHttpResponse

from cachemeter.web import receiving
from cachemeter.web.gateway import Gateway


def application_of(view):
    def application(environ, start_response):
        response = view(environ)
        start_response(f"{response.status_code} OK", [])
        return response

    return application


async def ask(gateway, path, pieces=(), length=0, on_send=None):
    """Sends the pieces, and then nothing. Gives the status."""
    waiting, sent = asyncio.Queue(), []
    for piece in pieces:
        waiting.put_nowait({"type": "http.request", "body": piece, "more_body": sum(map(len, pieces)) < length})

    async def send(message):
        sent.append(message)
        if on_send:
            await on_send(message)

    scope = {"server": None, "client": None, "method": "POST", "http_version": "1.1", "query_string": b""}
    scope |= {"raw_path": path.encode(), "headers": [(b"content-length", str(length).encode())]}
    await gateway(scope, waiting.get, send)
    return sent[0]["status"]


def test_one_projects_slow_requests_leave_threads_for_the_others(db):
    go_on = threading.Event()

    def view(environ):
        if environ["PATH_INFO"].startswith("/projects/1/"):
            assert go_on.wait(60)
        return HttpResponse()

    async def scenario():
        gateway = Gateway(application_of(view))
        paths = ["/projects/1/", "/projects/1/upload/"] * 30
        slow = [asyncio.create_task(ask(gateway, path, [b""])) for path in paths]
        await asyncio.sleep(0.05)
        assert [await ask(gateway, path, [b""]) for path in ("/projects/2/", "/projects/2/upload/")] == [200, 200]
        assert not any(task.done() for task in slow)
        go_on.set()
        assert set(await asyncio.gather(*slow)) == {200}

    asyncio.run(scenario())


def test_stalled_bodies_make_room_for_new_ones(db, monkeypatch):
    monkeypatch.setattr(receiving, "MAX_HELD_BYTES", 250_000)
    piece = b"x" * 100_000

    async def scenario():
        gateway = Gateway(application_of(lambda environ: HttpResponse()))
        stalled = [asyncio.create_task(ask(gateway, "/", [piece], 200_000)) for _ in range(2)]
        await asyncio.sleep(0)
        assert await ask(gateway, "/", [piece], len(piece)) == 200
        assert await stalled[0] == 503
        assert gateway.lobby.size == len(piece) and stalled[1].cancel()

    asyncio.run(scenario())


def test_downloads_that_nobody_reads_hold_no_thread_and_little_memory(db):
    made = []

    def pieces():
        while True:
            made.append(1)
            yield b"x" * 1_000_000

    def view(environ):
        return StreamingHttpResponse(pieces()) if environ["PATH_INFO"] == "/export" else HttpResponse()

    async def scenario():
        gateway = Gateway(application_of(view))
        stuck = asyncio.Queue()

        async def never_read(message):
            if "body" in message:
                stuck.put_nowait(1)
                await asyncio.Event().wait()

        downloads = [asyncio.create_task(ask(gateway, "/export", on_send=never_read)) for _ in range(20)]
        for _ in downloads:
            await stuck.get()
        assert await ask(gateway, "/") == 200
        assert len(made) == 20

    asyncio.run(scenario())
