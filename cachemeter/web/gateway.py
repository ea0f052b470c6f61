"""Serves a WSGI application over ASGI. All waiting for a client is done on the event loop, where it costs no thread.

A request's body is received, it waits for a turn, a thread runs the application, and the reply is sent.
"""

import asyncio
import io
import sys
from collections.abc import Awaitable, Callable
from typing import Any

from django.conf import settings

from cachemeter.web import uploads
from cachemeter.web.calling import Application, Environ, Reply, Scope, environ_of
from cachemeter.web.receiving import Body, Lobby, Receive
from cachemeter.web.threads import Threads, sender_of
from ingest import urls
from ingest.bodies import MAX_BYTES
from projects.access import Refusal

Send = Callable[[dict[str, Any]], Awaitable[None]]
Headers = list[tuple[bytes, bytes]]

INGEST_PATHS = {f"/{route.pattern}" for route in urls.urlpatterns}


class Gateway:
    def __init__(self, application: Application) -> None:
        self.application = application
        self.lobby = Lobby()
        self.threads = Threads("web", count=settings.WEB_THREADS, most_for_one=5)
        self.upload_threads = Threads("upload", count=settings.UPLOAD_THREADS, most_for_one=2)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        environ = environ_of(scope)
        reply = Reply()
        try:
            content = await self.begin(reply, environ, Body(receive))
        except Refusal as refusal:
            await refuse(send, refusal)
            return
        if reply.is_done:
            await send_whole(send, reply.status, reply.headers, content)
        else:
            await self.stream(reply, sender_of(environ), content, receive, send)

    async def begin(self, reply: Reply, environ: Environ, body: Body) -> bytes:
        """Gives the first step of the reply."""
        is_upload = uploads.is_upload(environ)
        threads = self.upload_threads if is_upload else self.threads
        try:
            async with asyncio.timeout(None) as deadline:
                await self.receive(environ, body, is_upload, deadline)
                async with threads.turn(sender_of(environ)):
                    self.lobby.leave(body)
                    return await threads.run(reply.begin, self.application, environ)
        except TimeoutError:
            raise Refusal(503, "the server is busy; try again shortly") from None
        finally:
            self.lobby.leave(body)

    async def receive(self, environ: Environ, body: Body, is_upload: bool, deadline: asyncio.Timeout) -> None:
        length = int(environ.get("CONTENT_LENGTH", 0))
        is_chunked = environ.pop("HTTP_TRANSFER_ENCODING", None) is not None
        if is_upload:
            await self.lobby.receive(body, uploads.FIRST_BYTES, deadline)
            environ["wsgi.input"] = io.BufferedReader(uploads.Arriving(body))
        else:
            if length or is_chunked:
                await self.lobby.receive(body, MAX_BYTES, deadline)
            environ["wsgi.input"] = body.content
        if is_chunked:
            # Django reads no further than this, and nothing without it.
            environ["CONTENT_LENGTH"] = str(body.size if body.is_whole else sys.maxsize)
        # Ingest refuses a long body itself, to answer in the sender's encoding and tell the Set-up page.
        if body.size > MAX_BYTES and environ["PATH_INFO"] not in INGEST_PATHS:
            raise Refusal(413, f"the body is over {MAX_BYTES >> 20} MB")

    async def stream(self, reply: Reply, sender: str, content: bytes, receive: Receive, send: Send) -> None:
        """`send` returns only when the client has taken the step before, which keeps memory flat."""
        hung_up = asyncio.create_task(wait_for_disconnect(receive))
        try:
            await send({"type": "http.response.start", "status": reply.status, "headers": reply.headers})
            while not hung_up.done():
                await send({"type": "http.response.body", "body": content, "more_body": not reply.is_done})
                if reply.is_done:
                    break
                async with self.threads.turn(sender):
                    content = await self.threads.run(reply.step)
        finally:
            hung_up.cancel()
            if not reply.is_done:
                async with self.threads.turn(sender):
                    await self.threads.run(reply.close)


async def wait_for_disconnect(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


async def send_whole(send: Send, status: int, headers: Headers, content: bytes) -> None:
    if status == 408:
        headers = [*headers, (b"connection", b"close")]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": content})


async def refuse(send: Send, refusal: Refusal) -> None:
    response = refusal.as_json()
    headers = [(name.encode(), value.encode()) for name, value in response.items()]
    await send_whole(send, refusal.status, headers, response.content)
