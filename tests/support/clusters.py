"""Copies of one migrated PostgreSQL cluster. A copy takes a moment, where initdb and the migrations take seconds."""

import shutil

from cachemeter.launcher import locks
from tests.support.servers import Server

NOT_DURABLE = "fsync = off\nfull_page_writes = off\n"


def create_once(cluster, scratch):
    """The first process of a run to get here makes it for all."""
    with locks.exclusive(cluster.with_suffix(".lock")):
        if not cluster.exists():
            first = Server(scratch / "first")
            result = first.run("manage", "migrate", "--skip-checks")
            assert result.returncode == 0, result.stderr
            shutil.move(first.home / "postgres", cluster)
    return cluster


def copy_into(home, cluster, durable=False):
    """Returns the data directory. A test that kills PostgreSQL or fills its disk needs it `durable`."""
    shutil.copytree(cluster, home / "postgres")
    if not durable:
        with (home / "postgres/postgresql.conf").open("a") as configuration:
            configuration.write(NOT_DURABLE)
    return home
