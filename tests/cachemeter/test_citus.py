"""On a coordinator and two worker nodes. These skip without Citus, in CI too: see docs/citus.md."""

import json
import re
from datetime import timedelta
from decimal import Decimal
from random import Random

import psycopg
import pytest
from django.db import connection

from cachemeter import distribution
from ingest import sql
from pipeline import jobs, retention
from pricing.models import Discount
from projects.models import Project
from tests.support.api import START, record
from tests.support.load import under_load
from tests.support.servers import Server, eventually
from tests.support.traffic import tangled_records

pytestmark = pytest.mark.usefixtures("citus_cluster")

SHARD_OF_PROJECT = """
    SELECT shardid, nodeport FROM pg_dist_shard_placement WHERE shardid =
        get_shard_id_for_distribution_column('ingest_call', (SELECT id FROM projects_project WHERE name = %s))
"""
MOVE = "SELECT citus_move_shard_placement(%s, '127.0.0.1', %s, '127.0.0.1', %s)"


@pytest.fixture(scope="module")
def spread(citus_cluster):
    with citus_cluster.distributed_server("spread") as running:
        yield running


def placement(server, cluster, project):
    """The project's shard, the node that has it, and the other node."""
    with server.database() as database:
        [(shard, port)] = database.execute(SHARD_OF_PROJECT, [project])
    return shard, *sorted(cluster.workers, key=lambda worker: worker.port != port)


def test_a_database_in_use_is_distributed_and_its_backup_needs_no_citus(citus_cluster, scratch):
    with citus_cluster.server("existing") as server:
        key = server.key("old")
        server.post(key, list(tangled_records(Random(1))))
        before = server.get(key), server.get(key, "calls")
        assert "no worker nodes" in server.run("distribute").stderr
        with under_load(server, server.key("busy")):
            result = server.run("distribute", *citus_cluster.addresses, "--shards", 4)
            assert result.stdout.count(": 2\n") == 2, result.stderr
        assert (server.get(key), server.get(key, "calls")) == before
        assert "already distributed" in server.run("distribute").stdout
        saved = scratch / "from citus"
        result = server.run("backup", saved)
        assert "old: " in result.stdout and "no snapshot of all nodes" in result.stderr

    with citus_cluster.coordinator.connect("postgres") as admin:
        admin.execute("CREATE DATABASE plain")
    plain = Server(scratch / "plain", DATABASE_URL=citus_cluster.coordinator.url("plain"))
    for target in (plain, server):
        result = target.run("restore", saved, "--replace")
        assert result.returncode == 0, result.stderr
        with target, target.database() as database:
            assert (target.get(key), target.get(key, "calls")) == before
            assert distribution.has_citus(database) == (target is server)


def test_a_projects_statements_go_to_one_node(api, browser_client, monkeypatch):
    tables = re.compile("|".join(distribution.large_tables()))
    nodes_by_statement, execute = {}, psycopg.Cursor.execute

    def explain_first(cursor, statement, parameters=None, **options):
        text = statement.decode() if isinstance(statement, bytes) else str(statement)
        if tables.search(text) and "pg_get_serial_sequence" not in text and text not in nodes_by_statement:
            last = psycopg.ClientCursor(connection.connection).mogrify(text, parameters).rpartition(";\n")[2]
            [(plan,)] = execute(psycopg.ClientCursor(connection.connection), f"EXPLAIN (FORMAT JSON) {last}")
            plan = json.dumps(plan)
            nodes_by_statement[text] = set(re.findall(r"port=(\d+)", plan))
            assert set(re.findall(r'"Task Count": (\d+)', plan)) <= {"1"}, text
        return execute(cursor, statement, parameters, **options)

    monkeypatch.setattr(psycopg.Cursor, "execute", explain_first)
    api.send(*tangled_records(Random(1))).send(record(id="one")).send(record(id="two")).send(record(id="two", output=1))
    for route in ("summary", "series", "calls"):
        api.get(route)
    api.get("conversations", app="a")
    Discount.objects.create(project=api.project, percent=Decimal(5))
    jobs.reprice(api.project)
    api.get("summary")
    for page in ("", "explore/", "users/", "misses/", "calls/", "conversations/", "advisor/", "reports/2026-11/"):
        assert browser_client.get(f"/projects/{api.project.pk}/{page}?range=all").status_code == 200
    Project.objects.update(retention_days=2)
    for _ in range(12):
        retention.advance(api.project.pk, START + timedelta(days=3))
        jobs.catch_up(api.project.pk)
    [(_, port)] = sql.fetch(SHARD_OF_PROJECT, [api.project.name])
    assert len(nodes_by_statement) > 100
    strays = [text for text, nodes in nodes_by_statement.items() if nodes - {str(port)}]
    assert not strays, "\n\n".join(strays)


def test_moving_a_shard_under_load(spread, citus_cluster):
    with under_load(spread, spread.key("moved")) as load, spread.database() as database:
        for _ in range(2):
            shard, source, target = placement(spread, citus_cluster, "moved")
            database.execute(MOVE, [shard, source.port, target.port])
            assert placement(spread, citus_cluster, "moved")[1] is target
            load.goes_on()


def test_killing_a_worker_node_under_load(spread, citus_cluster):
    keys = {}
    for name in map(str, range(20)):
        key = spread.key(name)
        keys[placement(spread, citus_cluster, name)[1]] = key
        if len(keys) == 2:
            break
    victim, survivor = citus_cluster.workers
    with under_load(spread, keys[victim]) as load:
        victim.kill()
        try:
            eventually(lambda: load.refusals)
            assert spread.post(keys[survivor], record()).json()["accepted"] == 1
            assert spread.get(keys[survivor])["calls"] == 1
        finally:
            victim.start()
