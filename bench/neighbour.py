"""How long another project's live calls take to show while one project is busy."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from statistics import quantiles
from threading import Event

import httpx2
from django.db import connection

from bench import rig
from bench.results import Figure
from pipeline.models import Fact
from projects.models import ApiKey, Project

PAUSE_SECONDS = 2
RECORD = {"model": "claude-sonnet-4-6", "usage": {"input_tokens": 10, "output_tokens": 5}}


@contextmanager
def sending(port: int) -> Iterator[list[float]]:
    """Sends a call every few seconds. The list gains the seconds from each POST until that call is in the figures."""
    waits: list[float] = []
    stop = Event()
    with ThreadPoolExecutor(1) as pool:
        sender = pool.submit(send_until, stop, port, waits)
        try:
            yield waits
        finally:
            stop.set()
        sender.result()


def send_until(stop: Event, port: int, waits: list[float]) -> None:
    project = Project.named("neighbour")
    headers = {"Authorization": f"Bearer {ApiKey.issue(project, 'write')}"}
    http = httpx2.Client(headers=headers, trust_env=False, timeout=300)
    rig.settle(project)
    while not waits or not stop.wait(PAUSE_SECONDS):
        before, began = analysed(project), time.perf_counter()
        http.post(f"http://127.0.0.1:{port}/api/v1/usage", json=RECORD).raise_for_status()
        rig.wait_for(partial(has_more_than, before, project), every=0.1)
        waits.append(time.perf_counter() - began)
    connection.close()


def analysed(project: Project) -> int:
    return Fact.objects.filter(project=project).count()


def has_more_than(count: int, project: Project) -> bool:
    return analysed(project) > count


def figures(waits: list[float]) -> Iterator[Figure]:
    name = "Meanwhile, another project's POST to visible"
    if len(waits) > 1:
        yield Figure(f"{name}, p95", quantiles(waits, n=20, method="inclusive")[-1], "s")
    yield Figure(f"{name}, slowest", max(waits), "s")
