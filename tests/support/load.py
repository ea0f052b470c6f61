"""Senders that behave like real ones: they retry a batch until it is acknowledged."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count

import httpx2

from tests.support.api import record
from tests.support.servers import eventually

BATCH = 40
numbers = count()


class Load:
    def __init__(self, server, key):
        self.server, self.key = server, key
        self.acknowledged, self.refusals = [], []
        self.stopping = threading.Event()

    def send_until_stopped(self, size):
        deadline = time.monotonic() + 120
        while not self.stopping.wait(0.05) and time.monotonic() < deadline:
            batch = [record(n := next(numbers), 1000, id=f"call-{n}", conversation=f"c{n % 50}") for _ in range(size)]
            eventually(lambda batch=batch: self.is_acknowledged(batch))
            self.acknowledged += [sent["id"] for sent in batch]

    def is_acknowledged(self, batch):
        try:
            reply = self.server.post(self.key, batch)
        except httpx2.TransportError:
            return False
        if reply.status_code != 200:
            self.refusals.append(reply)
        return reply.status_code == 200

    def goes_on(self):
        so_far = len(self.acknowledged)
        eventually(lambda: len(self.acknowledged) > so_far + 3 * BATCH)


@contextmanager
def under_load(server, key):
    """Afterwards, the stored calls and the figures must be exactly those that were acknowledged."""
    load = Load(server, key)
    with ThreadPoolExecutor() as pool:
        senders = [pool.submit(load.send_until_stopped, size) for size in (1, BATCH)]
        try:
            load.goes_on()
            yield load
            load.goes_on()
        finally:
            load.stopping.set()
    for sender in senders:
        sender.result()
    assert {(reply.status_code, reply.headers.get("Retry-After")) for reply in load.refusals} <= {(503, "5")}
    summary, stored, cursor = server.get(key), [], ""
    while cursor is not None:
        page = server.get(key, f"calls?limit=10000&cursor={cursor}")
        stored, cursor = stored + [call["id"] for call in page["results"]], page["next"]
    assert sorted(stored) == sorted(load.acknowledged)
    assert (summary["calls"], summary["tokens"]["read"]) == (len(stored), 1000 * len(stored))
