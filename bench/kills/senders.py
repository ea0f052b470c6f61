"""Senders that behave like real ones: each sends a request again until it is acknowledged, and never after that."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import islice
from random import Random

import httpx2
import msgspec

from bench import traffic
from ingest.call import Call

PAUSE_SECONDS = 0.03
GIVE_UP_SECONDS = 300
# Longer prompts have other rates, which the audit leaves to the tests of prices.
LONGEST_PROMPT = 200_000


def as_json(calls: list[Call]) -> bytes:
    records = [traffic.as_record(call) for call in calls]
    return msgspec.json.encode(records if len(records) > 1 else records[0])


@dataclass(frozen=True)
class Route:
    path: str
    content_type: str
    encode: Callable[[list[Call]], bytes]
    largest_batch: int
    latest_by: timedelta


# Small batches keep a request in flight without growing the history, much of which each late call has analysed again.
ROUTES = {
    "singles": Route("/api/v1/usage", "application/json", as_json, 1, timedelta(hours=1)),
    "batches": Route("/api/v1/usage", "application/json", as_json, 5, timedelta(hours=1)),
    "OTLP": Route("/v1/traces", "application/x-protobuf", traffic.as_otlp, 3, timedelta(days=3)),
}


def endless_calls(random: Random, latest_by: timedelta) -> Iterator[Call]:
    while True:
        [app] = random.choices(traffic.APPS, traffic.WEIGHTS)
        began = datetime.now(UTC) - latest_by * random.random()
        for call in traffic.session(random, app, began):
            if call.prompt < LONGEST_PROMPT:
                yield call


@dataclass
class Sender:
    route: Route
    http: httpx2.Client
    random: Random
    acknowledged: list[Call] = field(default_factory=list)
    replies: Counter[str] = field(default_factory=Counter)

    def send_until(self, stopping: threading.Event, abandoned: threading.Event) -> None:
        calls = endless_calls(self.random, self.route.latest_by)
        while not stopping.wait(PAUSE_SECONDS):
            batch = list(islice(calls, self.random.randint(1, self.route.largest_batch)))
            body, deadline = self.route.encode(batch), time.monotonic() + GIVE_UP_SECONDS
            while (reply := self.post(body)) != "200":
                self.replies[reply] += 1
                if abandoned.wait(0.1) or time.monotonic() > deadline:
                    raise TimeoutError(f"A request was never acknowledged. The last reply: {reply}")
            self.replies[reply] += 1
            self.acknowledged += batch

    def post(self, body: bytes) -> str:
        try:
            reply = self.http.post(self.route.path, content=body, headers={"Content-Type": self.route.content_type})
        except httpx2.ConnectError:
            return "no server"
        except httpx2.TransportError:
            return "cut off"
        return str(reply.status_code)
