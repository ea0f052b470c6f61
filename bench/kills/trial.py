"""The run itself: rounds of kills, each followed by a wait until new calls are in the figures again."""

import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from random import Random
from statistics import median
from typing import Any

import httpx2

from bench.kills import audit, services
from bench.kills.senders import GIVE_UP_SECONDS, ROUTES, Sender
from bench.kills.services import Deployment

# The later kills of a round land while the earlier victims start up or recover.
MOST_KILLS_IN_A_ROUND = 4
LONGEST_PAUSE_SECONDS = 0.8
SHARE_OF_CHILDREN = 0.3
EXPECTED_REPLIES = {"200", "503", "cut off", "no server"}


@dataclass
class Result:
    kills: Counter[str] = field(default_factory=Counter)
    recoveries: list[float] = field(default_factory=list)
    replies: Counter[str] = field(default_factory=Counter)
    calls_by_route: Counter[str] = field(default_factory=Counter)
    acknowledged: audit.Sums | None = None
    stored: audit.Sums | None = None
    problems: list[str] = field(default_factory=list)

    def describe(self) -> str:
        rows = {
            "Kills": listed(self.kills),
            "Requests": listed(self.replies),
            "Calls": listed(self.calls_by_route),
            "Recovery": f"median {median(self.recoveries):.1f} s, longest {max(self.recoveries):.1f} s",
            "Acknowledged": self.acknowledged,
            "Stored": self.stored,
        }
        return "\n".join(f"{name:<13} {value}" for name, value in rows.items())


def listed(counts: Counter[str]) -> str:
    parts = ", ".join(f"{name}: {count:,}" for name, count in sorted(counts.items()))
    return f"{counts.total():,} ({parts})"


def client_of(deployment: Deployment) -> httpx2.Client:
    headers = {"Authorization": f"Bearer {deployment.key}"}
    return httpx2.Client(base_url=deployment.url, headers=headers, trust_env=False, timeout=60)


def victims(random: Random) -> Iterator[str]:
    """Each service once, in a new order every time."""
    while True:
        yield from random.sample(services.NAMES, len(services.NAMES))


def acknowledged_by(senders: dict[str, Sender]) -> int:
    return sum(len(sender.acknowledged) for sender in senders.values())


@contextmanager
def sending(senders: dict[str, Sender]) -> Iterator[None]:
    """At its end, every request that was begun has been acknowledged."""
    stopping, abandoned = threading.Event(), threading.Event()
    with ThreadPoolExecutor(len(senders)) as pool:
        threads = [pool.submit(sender.send_until, stopping, abandoned) for sender in senders.values()]
        try:
            yield
            stopping.set()
            for thread in threads:
                thread.result()
        finally:
            stopping.set()
            abandoned.set()


class Trial:
    def __init__(self, deployment: Deployment, seed: int) -> None:
        self.deployment, self.http = deployment, client_of(deployment)
        self.random, self.result = Random(seed), Result()
        self.senders = {
            name: Sender(route, client_of(deployment), Random(f"{seed} {name}")) for name, route in ROUTES.items()
        }

    def wait_for_summary(self, is_good: Callable[[dict[str, Any]], bool]) -> dict[str, Any]:
        deadline = time.monotonic() + GIVE_UP_SECONDS
        while time.monotonic() < deadline:
            # A service may end by itself, as `web` does if it starts with no database.
            self.deployment.ensure_running()
            try:
                summary: dict[str, Any] = self.http.get("/api/v1/summary").raise_for_status().json()
                if is_good(summary):
                    return summary
            except httpx2.HTTPError:
                pass
            time.sleep(0.25)
        raise TimeoutError(f"The figures did not catch up in {GIVE_UP_SECONDS} s.")

    def wait_for_recovery(self) -> float:
        """Seconds until the figures have more calls than had been acknowledged, which takes all five services."""
        began, so_far = time.monotonic(), acknowledged_by(self.senders)
        self.wait_for_summary(lambda summary: summary["calls"] > so_far)
        return time.monotonic() - began

    def pause(self) -> None:
        time.sleep(self.random.uniform(0, LONGEST_PAUSE_SECONDS))

    def kill(self, name: str) -> None:
        service = self.deployment.services[name]
        self.pause()
        if self.random.random() < SHARE_OF_CHILDREN and services.kill_one_child(service, self.random):
            self.result.kills[f"a child of {name}"] += 1
        else:
            service.kill()
            self.result.kills[name] += 1
        self.pause()
        self.deployment.ensure_running()

    def kill_under_load(self, kills: int) -> None:
        remaining = islice(victims(self.random), kills)
        with sending(self.senders):
            self.wait_for_recovery()
            while names := list(islice(remaining, self.random.randint(1, MOST_KILLS_IN_A_ROUND))):
                for name in names:
                    self.kill(name)
                self.result.recoveries.append(seconds := self.wait_for_recovery())
                done = self.result.kills.total()
                print(f"{done}/{kills}: {', '.join(names)}; recovered in {seconds:.1f} s", file=sys.stderr)

    def check(self) -> None:
        result, acknowledged = self.result, []
        for name, sender in self.senders.items():
            acknowledged += sender.acknowledged
            result.calls_by_route[name] = len(sender.acknowledged)
            result.replies += sender.replies
        result.acknowledged = audit.sums_sent(acknowledged)
        result.stored = audit.sums_shown([self.wait_for_summary(lambda summary: not summary["pending"])])
        result.problems += audit.faulty_calls(self.http, acknowledged)
        result.problems += audit.faulty_sums(self.http, result.acknowledged)
        for reply in result.replies.keys() - EXPECTED_REPLIES:
            result.problems.append(f"{result.replies[reply]:,} requests were answered with {reply}.")


def run(folder: Path, seed: int, kills: int) -> Result:
    with services.deployment(folder) as deployment:
        trial = Trial(deployment, seed)
        trial.kill_under_load(kills)
        trial.check()
    return trial.result
