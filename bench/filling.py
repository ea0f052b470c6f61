"""Fills a project with a year of calls through the web server, a million at a time, and says how fast that went."""

import time
from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from itertools import chain
from statistics import mean

import msgspec
from django.db import connection

from bench import ingest, neighbour, rig, traffic
from bench.results import Figure, Results
from ingest.models import StoredCall
from projects.models import ApiKey, Project

YEAR = timedelta(days=365)
SLICE = 1_000_000

TABLE_SIZES = """
    SELECT relname, pg_total_relation_size(relid) FROM pg_stat_user_tables
    WHERE relname ~ '^(ingest|analysis)_' ORDER BY 2 DESC
"""


class Slice(msgspec.Struct):
    calls: int
    seconds_to_store: float
    seconds_to_chart: float
    # Taken for each slice, since a shared machine's speed drifts.
    copy_rate: float
    neighbour_waits: list[float]


def fill(results: Results, project: Project, size: int) -> Iterator[Figure]:
    before = results.of(f"{project.name}: disk before", table_sizes, dict[str, int])
    count = -(-size // SLICE)
    slices = []
    for number in range(count):
        send = partial(send_slice, project, size // count, number, count)
        slices.append(results.of(f"{project.name}: slice {number + 1}", send, Slice))

    calls = sum(part.calls for part in slices)
    copy_rate = mean(part.copy_rate for part in slices)
    yield Figure("Calls", calls, "")
    yield Figure("Stored, against COPY", calls / sum(part.seconds_to_store for part in slices), "/s", copy_rate)
    last = slices[-1]
    yield Figure("The last million stored, against COPY", last.calls / last.seconds_to_store, "/s", last.copy_rate)
    charted = calls / sum(part.seconds_to_chart for part in slices)
    yield Figure("Stored and charted, against COPY", charted, "/s", copy_rate)
    yield from neighbour.figures(list(chain.from_iterable(part.neighbour_waits for part in slices)))
    yield from disk_per_call(before, calls)


def send_slice(project: Project, size: int, number: int, count: int) -> Slice:
    """Timed from the first POST to new processes, until the overview has all the calls."""
    length = YEAR / count
    start = project.created_at - YEAR + number * length
    bodies: list[bytes] = []
    for chunk in traffic.calls(size, start, start + length, seed=size * count + number):
        bodies += map(ingest.as_json, ingest.batches(chunk, 1000))
    key = ApiKey.issue(project, "write")
    in_slice = StoredCall.objects.filter(project=project, started_at__gte=start)
    from_a_cut_run = in_slice.count()
    with rig.running("web", "worker", "beat") as server, neighbour.sending(server.port) as waits:
        browser = rig.signed_in(server.port, project)
        began = time.perf_counter()
        stored = rig.post_all(server.port, "/api/v1/usage", key, bodies)
        rig.settle(project)
        rig.get(browser, "?range=all")
        charted = time.perf_counter() - began
    calls = in_slice.count()
    # A slice that was cut off is sent again. Its time is scaled up from the calls that were still missing.
    scale = calls / max(calls - from_a_cut_run, 1)
    return Slice(calls, stored * scale, charted * scale, ingest.copy_rate(rounds=1), waits)


def table_sizes() -> dict[str, int]:
    """After an ordinary vacuum, which frees dead rows for reuse but does not pack tables."""
    with connection.cursor() as cursor:
        cursor.execute("VACUUM ANALYZE")
        cursor.execute(TABLE_SIZES)
        return dict(cursor.fetchall())


def disk_per_call(before: dict[str, int], calls: int) -> Iterator[Figure]:
    grown = {table: (size - before[table]) / calls for table, size in table_sizes().items()}
    yield Figure("Disk for a call", sum(grown.values()), "B")
    for table, share in grown.items():
        if share >= 2:
            yield Figure(f"Of which `{table}`", share, "B")
