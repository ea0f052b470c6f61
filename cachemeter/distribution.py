"""Spreads the large tables over the worker nodes of Citus, each project on one. See docs/citus.md."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import psycopg
from click import ClickException
from django.apps import apps
from django.db.models import ForeignKey, Model
from psycopg.errors import LockNotAvailable
from psycopg.sql import SQL, Identifier

DEFAULT_SHARDS = 32
DISTRIBUTION_LOCK = 0x636974_7573
# Each try is shorter than PostgreSQL's deadlock_timeout, so that it is never a sender that has to give way.
LOCK_TRIES, LOCK_WAIT = 120, "500ms"

IS_INSTALLED = "SELECT FROM pg_extension WHERE extname = 'citus'"
IS_LOADED = "SELECT FROM pg_settings WHERE name = 'citus.version'"
WORKERS = """
    SELECT nodename, nodeport, (SELECT count(*) FROM pg_dist_placement JOIN pg_dist_shard USING (shardid)
        WHERE groupid = node.groupid AND logicalrelid = 'ingest_call'::regclass)
    FROM pg_dist_node node WHERE groupid <> 0 AND isactive AND noderole = 'primary' AND shouldhaveshards ORDER BY nodeid
"""
DISTRIBUTED = "SELECT logicalrelid::text FROM pg_dist_partition WHERE partmethod = 'h'"
# The others are placed with this one, so that a project's rows of all tables share a node.
FIRST_TABLE = "ingest_call"


class Node(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{host}:{self.port}"


def is_kept_by_project(model: type[Model]) -> bool:
    """Its primary key begins with the project, and no constraint ties it to the coordinator's table of projects."""
    first = model._meta.pk_fields[0]
    if not isinstance(first, ForeignKey) or first.name != "project":
        return False
    return not first.db_constraint  # type: ignore[attr-defined]


def large_tables() -> list[str]:
    names = {model._meta.db_table for model in apps.get_models() if is_kept_by_project(model)}
    return [FIRST_TABLE, *sorted(names - {FIRST_TABLE})]


@contextmanager
def explained(failure: str) -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        raise ClickException(f"{failure}: {error}") from error


def has_citus(database: psycopg.Connection) -> bool:
    return bool(database.execute(IS_INSTALLED).fetchall())


def distributed_tables(database: psycopg.Connection) -> set[str]:
    if not has_citus(database):
        return set()
    return {name for (name,) in database.execute(DISTRIBUTED)}


def shards_by_worker(database: psycopg.Connection) -> dict[Node, int]:
    return {Node(host, port): shards for host, port, shards in database.execute(WORKERS)}


def add_workers(database: psycopg.Connection, workers: list[Node]) -> None:
    if not database.execute(IS_LOADED).fetchall():
        raise ClickException(
            "This PostgreSQL has not loaded Citus. Install it, add it to shared_preload_libraries, and restart."
        )
    with explained("Cannot create the citus extension"):
        database.execute("CREATE EXTENSION IF NOT EXISTS citus")
    for worker in workers:
        with explained(f"Cannot add {worker}, which needs a database of the same name with the citus extension"):
            database.execute("SELECT citus_add_node(%s, %s)", worker)
    if not shards_by_worker(database):
        raise ClickException("Citus has no worker nodes. Name them: cachemeter distribute HOST[:PORT]...")


def distribute(database: psycopg.Connection, shards: int = DEFAULT_SHARDS) -> list[str]:
    """In one transaction, so that all the tables move or none. Returns those that it moved."""
    with explained("Nothing was distributed"), database.transaction():
        database.execute("SELECT pg_advisory_xact_lock(%s)", [DISTRIBUTION_LOCK])
        done = distributed_tables(database)
        tables = [name for name in large_tables() if name not in done]
        if tables:
            lock(database, tables)
        for name in tables:
            if name == FIRST_TABLE:
                database.execute("SELECT create_distributed_table(%s, 'project_id', shard_count => %s)", [name, shards])
            else:
                statement = "SELECT create_distributed_table(%s, 'project_id', colocate_with => %s)"
                database.execute(statement, [name, FIRST_TABLE])
            database.execute("SELECT truncate_local_data_after_distributing_table(%s)", [name])
    return tables


def lock(database: psycopg.Connection, tables: list[str]) -> None:
    """All at once, since a running server takes them in any order."""
    statement = SQL("LOCK {}").format(SQL(", ").join(map(Identifier, tables)))
    for _ in range(LOCK_TRIES):
        try:
            with database.transaction():
                database.execute("SELECT set_config('lock_timeout', %s, true)", [LOCK_WAIT])
                database.execute(statement)
                database.execute("SET LOCAL lock_timeout TO DEFAULT")
                return
        except LockNotAvailable:
            time.sleep(0.1)
    raise ClickException("Nothing was distributed: the tables are in use. Stop Cachemeter and any backup, and retry.")


def follow_migrations(database: psycopg.Connection) -> None:
    """A large table that a later release adds joins the others."""
    done = distributed_tables(database)
    if FIRST_TABLE in done and not done.issuperset(large_tables()):
        distribute(database)
