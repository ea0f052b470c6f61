"""How fast calls are stored, against PostgreSQL's own speed."""

import json
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import chain, count
from pathlib import Path
from statistics import median, quantiles

import httpx2
import msgspec
from django.db import connection
from django.utils import timezone

from bench import rig, traffic
from cachemeter import importing
from ingest import sql, table
from ingest.call import Call
from ingest.files.reading import Options
from ingest.models import Pending, StoredCall
from ingest.store import store
from projects.models import ApiKey, Project

ROUNDS = 3
LIVE_RATE, LIVE_SECONDS, WARM_UP_SECONDS = 1000, 60, 240
seeds = count(time.time_ns())


def recent_calls(number: int, minutes: int) -> list[Call]:
    now = timezone.now()
    return list(chain.from_iterable(traffic.calls(number, now - timedelta(minutes=minutes), now, next(seeds))))


def batches(calls: list[Call], size: int) -> Iterator[list[Call]]:
    return (calls[first : first + size] for first in range(0, len(calls), size))


def as_json(calls: list[Call]) -> bytes:
    return msgspec.json.encode([traffic.as_record(call) for call in calls])


def empty_baseline_table() -> None:
    with connection.cursor() as cursor:
        cursor.execute(
            "DROP TABLE IF EXISTS bench_baseline; CREATE TABLE bench_baseline (LIKE ingest_call INCLUDING ALL)"
        )


def copy_rate(rounds: int = ROUNDS) -> float:
    """Rows a second, from ready-made tuples into an empty table with the same columns and indexes."""
    columns, rows = table.rows_of(1, recent_calls(100_000, 600))
    columns, rows = ["project_id", *columns], [(1, *row) for row in rows]

    def copy() -> None:
        with (
            connection.cursor() as wrapper,
            wrapper.cursor.copy(f"COPY bench_baseline ({', '.join(columns)}) FROM STDIN (FORMAT BINARY)") as stream,
        ):
            stream.set_types([sql.column_types(StoredCall)[name] for name in columns])
            for row in rows:
                stream.write_row(row)

    rates = []
    for _ in range(rounds):
        empty_baseline_table()
        rates.append(len(rows) / rig.timed(copy))
    return median(rates)


def batch_rate(port: int, project: Project, otlp: bool = False) -> float:
    key, rates = ApiKey.issue(project, "write"), []
    for _ in range(ROUNDS):
        calls = recent_calls(20_000 if otlp else 60_000, 600)
        if otlp:
            bodies = [*map(traffic.as_otlp, batches(calls, 500))]
            rates.append(len(calls) / rig.post_all(port, "/v1/traces", key, bodies, "application/x-protobuf"))
        else:
            rates.append(len(calls) / rig.post_all(port, "/api/v1/usage", key, [*map(as_json, batches(calls, 1000))]))
        rig.settle(project)
    return median(rates)


def single_rate(port: int, path: str, key: str) -> float:
    rates = []
    for _ in range(ROUNDS):
        bodies = [msgspec.json.encode(traffic.as_record(call)) for call in recent_calls(6000, 10)]
        rates.append(len(bodies) / rig.post_all(port, path, key, bodies))
    return median(rates)


def bare_view_rate() -> float:
    empty_baseline_table()
    with rig.serving("bench.bare", "wsgi") as port:
        return single_rate(port, "/insert", "")


def rates_with_no_worker(module: str) -> tuple[float, float]:
    """Single records and batches, in calls a second, into the web app of that module."""
    project = Project.named(module)
    key = ApiKey.issue(project, "write")
    with rig.serving(module) as port:
        singles = single_rate(port, "/api/v1/usage", key)
        bodies = [*map(as_json, batches(recent_calls(60_000, 600), 1000))]
        in_batches = 60_000 / rig.post_all(port, "/api/v1/usage", key, bodies)
    Pending.objects.filter(project=project).delete()
    return singles, in_batches


def visible_after(port: int, project: Project, late: bool) -> float:
    """The 95th percentile, in seconds. A `late` call is sent when it ends, up to 14 seconds after its timestamp."""
    start = timezone.now() + timedelta(seconds=30)
    span = start - timedelta(seconds=WARM_UP_SECONDS), start + timedelta(seconds=LIVE_SECONDS)
    # Sessions are cut off at the end, so more must begin than the rate alone would need.
    made = traffic.calls(int(LIVE_RATE * (WARM_UP_SECONDS + LIVE_SECONDS) * 1.9), *span, next(seeds))
    calls = sorted(
        chain.from_iterable(made),
        key=lambda call: call.started_at + timedelta(milliseconds=late * (call.duration_ms or 0)),
    )
    live, earlier = calls[-LIVE_RATE * LIVE_SECONDS :], calls[: -LIVE_RATE * LIVE_SECONDS]
    for batch in batches(earlier, 5000):
        store(project.pk, batch)
    bodies = [*map(as_json, batches(live, LIVE_RATE // 10))]
    rig.settle(project)
    time.sleep(max((start - timezone.now()).total_seconds(), 0))

    headers = {"Authorization": f"Bearer {ApiKey.issue(project, 'all')}"}
    http = httpx2.Client(base_url=f"http://127.0.0.1:{port}/api/v1", headers=headers, trust_env=False, timeout=60)
    before, began = http.get("/summary").json()["calls"], time.monotonic()

    def send() -> list[float]:
        sent = []
        for number, body in enumerate(bodies):
            time.sleep(max(began + number / 10 - time.monotonic(), 0))
            sent.append(time.monotonic())
            http.post("/usage", content=body).raise_for_status()
        return sent

    seen: list[float] = []
    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(send)
        while len(seen) < len(bodies) and time.monotonic() < began + 10 * LIVE_SECONDS:
            counted = (http.get("/summary").json()["calls"] - before) * 10 // LIVE_RATE
            seen += [time.monotonic()] * (counted - len(seen))
            time.sleep(0.1)
    return quantiles((shown - sent for sent, shown in zip(sending.result(), seen, strict=True)), n=20)[-1]


def import_seconds(folder: Path) -> tuple[float, float]:
    """Importing into a new project, and only parsing the same lines."""

    def parse() -> None:
        for file in importing.files_in((folder,)):
            for line in file.read_bytes().splitlines():
                json.loads(line)

    def run() -> None:
        sink = importing.local(Project.named(f"logs {next(seeds)}"))
        importing.import_changes((folder,), sink, Options(), {})

    return median(rig.timed(run) for _ in range(ROUNDS)), median(rig.timed(parse) for _ in range(ROUNDS))
