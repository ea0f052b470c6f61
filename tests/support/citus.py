"""A Citus coordinator and two worker nodes on loopback. CITUS_BIN names the programs of a PostgreSQL that has Citus."""

import os
import secrets
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import psycopg

from cachemeter.launcher.postgres import unprivileged_account
from tests.support.servers import Server, eventually, free_port

PROGRAMS = os.environ.get("CITUS_BIN")
SHARDS = 4
SETTINGS = """
shared_preload_libraries = 'citus'
listen_addresses = '127.0.0.1'
unix_socket_directories = ''
wal_level = logical
citus.recover_2pc_interval = 2s
citus.max_background_task_executors = 1
random_page_cost = 1.1
jit = off
# What was written survives the kill of a process without it.
fsync = off
"""


class Node:
    def __init__(self, folder, password):
        self.folder, self.password, self.port = folder, password, free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.account = {}
        folder.mkdir()
        (folder / "password").write_text(password)
        if os.geteuid() == 0:
            account = unprivileged_account()
            self.account = {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
            os.chown(folder, account.pw_uid, account.pw_gid)
        self.run("initdb", "-U", "cachemeter", "--auth=password", "--pwfile=password", "-EUTF8", "--no-locale", "-N")
        with (folder / "data/postgresql.conf").open("a") as configuration:
            configuration.write(f"{SETTINGS}port = {self.port}\n")

    def run(self, program, *arguments, check=True):
        # Nodes connect to each other with this password, and libpq looks for certificates in HOME.
        environment = {"PATH": os.defpath, "HOME": str(self.folder), "PGDATA": "data", "PGPASSWORD": self.password}
        command = [Path(PROGRAMS, program), *arguments]
        result = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, **self.account)
        assert not (check and result.returncode), result.stderr
        return result.returncode == 0

    def start(self):
        # The connections of a killed server take a moment to end, and block a new one until they do.
        eventually(lambda: self.run("pg_ctl", "start", "-l", "log", check=False), seconds=30)

    def stop(self):
        self.run("pg_ctl", "stop", "-m", "immediate", check=False)

    def kill(self):
        pid_file = self.folder / "data/postmaster.pid"
        postmaster = psutil.Process(int(pid_file.read_text().split()[0]))
        postmaster.suspend()  # or it could start a process that is not in the list
        for process in (*postmaster.children(), postmaster):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        pid_file.unlink()

    def url(self, database):
        return f"postgresql://cachemeter:{self.password}@{self.address}/{database}"

    def connect(self, database):
        return psycopg.connect(self.url(database), autocommit=True)


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        password = secrets.token_hex()
        self.nodes = [Node(folder / name, password) for name in ("coordinator", "first", "second")]
        self.coordinator, *self.workers = self.nodes
        self.addresses = [worker.address for worker in self.workers]

    @contextmanager
    def running(self):
        with ExitStack() as started:
            for node in self.nodes:
                started.callback(node.stop)
                node.start()
            yield self

    def server(self, database, kind=Server):
        """Not yet started, on a new database that is not yet distributed."""
        for node in self.nodes:
            with node.connect("postgres") as admin:
                admin.execute(f"CREATE DATABASE {database}")
            with node.connect(database) as admin:
                admin.execute("CREATE EXTENSION citus")
        return kind(self.folder / database, DATABASE_URL=self.coordinator.url(database))

    def distributed_server(self, database, kind=Server):
        server = self.server(database, kind)
        result = server.run("distribute", *self.addresses, "--shards", SHARDS)
        assert result.returncode == 0, result.stderr
        return server
