"""Two web servers and two workers, on one Redis and one PostgreSQL behind PgBouncer in transaction mode."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from itertools import chain
from random import Random
from types import SimpleNamespace

import msgspec
import psycopg
import pytest
import redis

from bench import traffic
from cachemeter import paths
from cachemeter.launcher.postgres import unprivileged_account
from cachemeter.queues import BACKLOG, LIVE
from tests.support.api import record
from tests.support.load import under_load
from tests.support.servers import Server, administer, eventually, free_port, need, started

PGBOUNCER = """
[databases]
* = host={sockets}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = trust
auth_file = {users}
pool_mode = transaction
default_pool_size = 16
server_login_retry = 1
log_connections = 0
log_disconnections = 0
"""
END = datetime(2026, 11, 10, tzinfo=UTC)
# With blocks of a quarter of the size, a quarter of the calls make as many steps to share.
WITH_SMALL_BLOCKS = """
from cachemeter import cli, startup
startup.load_django()
from pipeline import blocks
blocks.BLOCK_CALLS //= 4
cli.main(["worker"])
"""


@pytest.fixture(scope="module")
def cluster(scratch, django_db_setup):
    administer("CREATE DATABASE many")
    port, redis_port = free_port(), free_port()
    (users := scratch / "users").write_text('"cachemeter" ""\n')
    (settings := scratch / "pgbouncer.ini").write_text(
        PGBOUNCER.format(sockets=paths.socket_dir(), port=port, users=users)
    )
    as_user = ["--user", unprivileged_account().pw_name] if os.geteuid() == 0 else []
    shared = {
        "DATABASE_URL": f"postgresql://cachemeter@127.0.0.1:{port}/many",
        "REDIS_URL": f"redis://127.0.0.1:{redis_port}/0",
    }
    machines = [Server(scratch / f"machine {n}", **shared) for n in range(2)]
    redis_command = [need("redis-server"), "--bind", "127.0.0.1", "--port", str(redis_port), "--save", ""]
    with ExitStack() as stack:

        def start(command):
            return stack.enter_context(started(subprocess.Popen(command, stdout=subprocess.DEVNULL)))

        start([need("pgbouncer", "/usr/sbin/pgbouncer"), "--quiet", *as_user, settings])
        broker = SimpleNamespace(process=start(redis_command), start=lambda: start(redis_command))
        for machine in machines:
            stack.enter_context(started(machine.spawn("web", "--port", str(machine.port))))
        eventually(lambda: all(machine.is_healthy() for machine in machines))
        worker_command = (sys.executable, "-P", "-c", WITH_SMALL_BLOCKS)
        workers = [stack.enter_context(started(machine.spawn(program=worker_command))) for machine in machines]
        stack.enter_context(started(machines[0].spawn("beat")))
        yield SimpleNamespace(machines=machines, workers=workers, broker=broker, **shared)


@contextmanager
def sql(cluster):
    with psycopg.connect(cluster.DATABASE_URL, autocommit=True, prepare_threshold=None) as connection:
        yield connection


def simulated(count):
    calls = chain.from_iterable(traffic.calls(count, END - timedelta(days=2), END, seed=1))
    return msgspec.to_builtins([traffic.as_record(call) for call in calls])


def test_overlapping_batches_give_the_figures_of_one_process(cluster, api):
    records, random = simulated(4400), Random(1)
    early_versions = [sent | {"duration_ms": None, "tags": None} for sent in records[::40]]
    batches = [records[first : first + 600] for first in range(0, len(records), 400)] + [early_versions]
    batches += [random.sample(records, 300) for _ in range(6)] + [[sent] for sent in records[::200]]
    random.shuffle(batches)
    key = cluster.machines[0].key("overlap")
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda n: cluster.machines[n % 2].post(key, batches[n]), range(len(batches))))

    assert {reply.status_code for reply in replies} == {200}
    assert sum(reply.json()["accepted"] for reply in replies) == len(records)
    api.send(*records)
    for route, query in (
        ("summary", {}),
        ("series", {"interval": "hour"}),
        ("series", {"tag": "team", "tag_value": "search"}),
    ):
        address = f"{route}?{'&'.join(map('='.join, query.items()))}"
        assert cluster.machines[1].get(key, address) == api.get(route, **query)
    assert not any("Traceback" in machine.log.read_text() for machine in cluster.machines)


def test_a_rebuild_is_shared_and_holds_up_no_fresh_calls(cluster):
    server = cluster.machines[0]
    # About 30 blocks. A step takes eight at most, so there is a step for each of the four processes.
    large, other, records = server.key("large"), server.key("other"), simulated(15_000)
    for first in range(0, len(records), 10_000):
        server.post(large, records[first : first + 10_000])
    before = server.get(large)
    with sql(cluster) as holder, sql(cluster) as watcher:
        [project] = watcher.execute("SELECT id FROM projects_project WHERE name = 'large'").fetchone()
        # Each step locks this row last, so holding it keeps every step of the rebuild in flight.
        holder.execute(f"BEGIN; SELECT FROM analysis_progress WHERE project_id = {project} FOR SHARE")
        watcher.execute(
            f"INSERT INTO analysis_discount (project_id, provider, model, percent) VALUES ({project}, '', '', 100)"
        )
        watcher.execute(
            "INSERT INTO ingest_pending (project_id, first_at, first_rank, last_at, last_rank, background) "
            f"SELECT project_id, start, rank, start, rank, true FROM analysis_block WHERE project_id = {project}"
        )
        steps = (
            "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query LIKE '%progress%FOR UPDATE'"
        )
        eventually(lambda: watcher.execute(steps).fetchone()[0] == len(cluster.workers) * BACKLOG.processes)
        # Dated now, since an older call would wait for one of those processes.
        server.post(other, record(timestamp=datetime.now(UTC).isoformat()))
        assert server.get(other)["calls"] == 1
        holder.execute("ROLLBACK")
    after = server.get(large)
    assert (after["cost_usd"], after["tokens"]) == ("0", before["tokens"])


def test_workers_listen_again_after_redis_was_away_as_their_tasks_ended(cluster):
    server = cluster.machines[0]
    key = server.key("away at the end")
    sweeping = len(cluster.workers) * (LIVE.processes + BACKLOG.processes)
    blocked = "SELECT count(*) FROM pg_locks WHERE relation = 'ingest_pending'::regclass AND NOT granted"
    with sql(cluster) as holder, sql(cluster) as watcher:
        # Every sweep reads this table, so each process is in the middle of a task when Redis goes.
        holder.execute("BEGIN; LOCK TABLE ingest_pending")
        eventually(lambda: watcher.execute(blocked).fetchone()[0] >= sweeping)
        cluster.broker.process.kill()
        cluster.broker.process.wait()
        holder.execute("ROLLBACK")
    time.sleep(1)  # for those tasks to end
    cluster.broker.process = cluster.broker.start()

    server.post(key, record())
    assert server.get(key)["calls"] == 1


def test_redis_is_flushed_and_then_away(cluster):
    server = cluster.machines[0]
    with under_load(server, server.key("redis")) as load:
        with redis.from_url(cluster.REDIS_URL) as client:
            client.flushall()
        load.goes_on()
        cluster.broker.process.kill()
        cluster.broker.process.wait()
        load.goes_on()
        cluster.broker.start()
    assert not load.refusals
