"""Faults on one machine, under load. `under_load` counts acknowledged calls against stored ones."""

import os
import subprocess
from contextlib import contextmanager, suppress

import psutil
import pytest

from tests.support.load import under_load
from tests.support.servers import Server, SharedServer, eventually


@pytest.fixture(scope="module")
def fragile(migrated_home):
    with SharedServer(migrated_home("faults", durable=True)) as running:
        yield running


def kill(process):
    for victim in (process, *process.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            victim.kill()


def test_the_web_server_is_killed(fragile):
    with under_load(fragile, fragile.key("web")):
        kill(fragile.child("web"))
        eventually(lambda: "The web process ended" in fragile.log.read_text())


def test_the_worker_is_killed_in_mid_rollup(fragile):
    with under_load(fragile, fragile.key("worker")), fragile.database() as holder, fragile.database() as watcher:
        # Conversations are written after the rollups, so a step that waits here is half done.
        holder.execute("BEGIN; LOCK analysis_conversation")
        waiting = "SELECT count(*) FROM pg_locks WHERE relation = 'analysis_conversation'::regclass AND NOT granted"
        eventually(lambda: watcher.execute(waiting).fetchone()[0])
        kill(fragile.child("worker"))
        holder.execute("ROLLBACK")


def test_postgres_is_killed(fragile):
    web = fragile.child("web")
    with under_load(fragile, fragile.key("postgres")):
        kill(killed := fragile.postgres())
        eventually(fragile.is_healthy)
    assert fragile.postgres() != killed and web.is_running()


@contextmanager
def small_disk(folder):
    folder.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=200m", "tmpfs", folder], capture_output=True).returncode:
        pytest.skip("only root may mount a small disk")
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def test_the_disk_fills_up(scratch, migrated_home):
    home = scratch / "full"
    with (
        small_disk(home),
        Server(migrated_home("full", durable=True)) as server,
        under_load(server, server.key("full")) as load,
    ):
        with (home / "filler").open("wb", buffering=0) as filler, pytest.raises(OSError, match="No space"):
            while True:
                os.write(filler.fileno(), bytes(1 << 16))
        eventually(lambda: load.refusals)
        (home / "filler").unlink()
