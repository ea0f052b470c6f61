"""Threads that are shared out so that no one sender has them all."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from cachemeter.web.calling import Environ

T = TypeVar("T")

# Single sign-on waits for a provider, which may be slow.
OWN_SHARE = re.compile(r"/projects/\d+/|/sso/|/healthz")


def sender_of(environ: Environ) -> str:
    """A project's pages count as one sender, each API key as another, and most of the rest as one more."""
    if start := OWN_SHARE.match(environ["PATH_INFO"]):
        return start[0]
    return str(environ.get("HTTP_AUTHORIZATION", ""))


class Threads:
    def __init__(self, name: str, count: int, most_for_one: int) -> None:
        self.pool = ThreadPoolExecutor(count, name)
        self.free = asyncio.Semaphore(count)
        self.most_for_one = most_for_one
        self.shares: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    @asynccontextmanager
    async def turn(self, sender: str) -> AsyncIterator[None]:
        share = self.shares.setdefault(sender, asyncio.Semaphore(self.most_for_one))
        async with share, self.free:
            yield

    def run(self, work: Callable[..., T], *arguments: Any) -> asyncio.Future[T]:
        """Call it during a turn."""
        return asyncio.get_running_loop().run_in_executor(self.pool, work, *arguments)
