"""Receives bodies on the event loop, within limits on time and memory. They hold prompts, so none goes to disk."""

import asyncio
import io
from collections.abc import Awaitable, Callable
from typing import Any

from projects.access import Refusal

Receive = Callable[[], Awaitable[dict[str, Any]]]

# A sender has this long, and earns time back, up to as much again, at one second for so many bytes.
BODY_SECONDS = 15
BYTES_FOR_A_SECOND = 500
MAX_HELD_BYTES = 256 * 1024 * 1024
# The limit on connections is enough to bound bodies this small.
SMALL_BYTES = 64 * 1024


class Body:
    def __init__(self, receive: Receive) -> None:
        self.receive = receive
        self.content = io.BytesIO()
        self.size = 0
        self.is_whole = False
        self.seconds_left: float = BODY_SECONDS

    async def next_piece(self) -> bytes:
        clock = asyncio.get_running_loop().time
        began = clock()
        try:
            async with asyncio.timeout(self.seconds_left):
                message = await self.receive()
        except TimeoutError:
            raise Refusal(408, "the body stopped arriving, or came too slowly; send it again") from None
        if message["type"] != "http.request":
            raise Refusal(400, "the connection closed before the body's end")
        piece: bytes = message["body"]
        earned = len(piece) / BYTES_FOR_A_SECOND - (clock() - began)
        self.seconds_left = min(self.seconds_left + earned, BODY_SECONDS)
        self.is_whole = not message["more_body"]
        return piece


class Lobby:
    """The large bodies that are still arriving, or waiting for a turn.

    When they fill it, the oldest is refused. Refusing the newest would let stalled ones shut everyone out.
    """

    def __init__(self) -> None:
        self.size = 0
        self.deadlines: dict[Body, asyncio.Timeout] = {}

    async def receive(self, body: Body, enough: int, deadline: asyncio.Timeout) -> None:
        """Until its end, or until it has more than `enough` bytes. To make room, `deadline` is brought forward."""
        while not body.is_whole and body.size <= enough:
            piece = await body.next_piece()
            self.size -= body.size if body in self.deadlines else 0
            body.size += body.content.write(piece)
            if body.size > SMALL_BYTES:
                self.deadlines[body] = deadline
                self.size += body.size
                self.make_room()
        body.content.seek(0)

    def make_room(self) -> None:
        while self.size > MAX_HELD_BYTES:
            oldest, deadline = next(iter(self.deadlines.items()))
            self.leave(oldest)
            if not deadline.expired():
                deadline.reschedule(0)

    def leave(self, body: Body) -> None:
        if self.deadlines.pop(body, None):
            self.size -= body.size
