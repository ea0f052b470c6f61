"""The five services of a deployment, on loopback. Whoever kills one starts it again, as Compose would."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Protocol

import psutil
import psycopg

from cachemeter.launcher.postgres import Postgres

NAMES = ("web", "worker", "beat", "redis", "postgres")
CACHEMETER = (sys.executable, "-P", "-m", "cachemeter")


class Service(Protocol):
    def ensure_running(self) -> None: ...

    def processes(self) -> list[psutil.Process]:
        """The main process first."""

    def kill(self) -> None: ...


def family_of(pid: int) -> list[psutil.Process]:
    try:
        main = psutil.Process(pid)
        return [main, *main.children(recursive=True)]
    except psutil.NoSuchProcess:
        return []


def kill_each(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def kill_one_child(service: Service, random: Random) -> bool:
    """As the kernel does when memory runs out. The service has to replace the child by itself."""
    children = service.processes()[1:]
    share = random.random()  # drawn in any case, so that the seed alone decides what follows
    if children:
        kill_each([children[int(share * len(children))]])
    return bool(children)


class Program:
    def __init__(self, command: list[str], environment: dict[str, str], log: Path) -> None:
        self.command, self.environment, self.log = command, environment, log
        self.process: subprocess.Popen[bytes] | None = None

    def ensure_running(self) -> None:
        if self.process and self.process.poll() is None:
            return
        self.kill()
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                self.command, env=self.environment, cwd=self.log.parent, stdout=log, stderr=log, process_group=0
            )

    def processes(self) -> list[psutil.Process]:
        return family_of(self.process.pid) if self.process else []

    def kill(self) -> None:
        if self.process is None:
            return
        kill_each(self.processes())
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self.process = None


class Database(Postgres):
    """The launcher's PostgreSQL, but the other services know it only by its URL, and so cannot start it."""

    def __init__(self, home: Path, sockets: Path) -> None:
        super().__init__()
        self.home, self.cluster, self.sockets = home, home / "postgres", sockets
        self.url = f"postgresql://cachemeter@/postgres?host={sockets}"

    def processes(self) -> list[psutil.Process]:
        if not self.is_running():
            return []
        return family_of(int((self.cluster / "postmaster.pid").read_text().split()[0]))

    def kill(self) -> None:
        victims = self.processes()
        kill_each(victims)
        psutil.wait_procs(victims[:1], timeout=0.2)

    def count(self, table: str) -> int:
        with psycopg.connect(self.url) as connection:
            [(rows,)] = connection.execute(f"SELECT count(*) FROM {table}")
        return int(rows)


@dataclass
class Deployment:
    url: str
    key: str
    database: Database
    services: dict[str, Service]

    def ensure_running(self) -> None:
        for name in reversed(NAMES):
            self.services[name].ensure_running()


def free_ports(count: int) -> list[str]:
    """Below the range of outgoing connections, one of which could take the port while its service is down."""
    ports: list[str] = []
    for port in Random().sample(range(20_000, 32_000), 100):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            ports.append(str(port))
        if len(ports) == count:
            break
    return ports


@contextmanager
def deployment(folder: Path) -> Iterator[Deployment]:
    web_port, redis_port = free_ports(2)
    with ExitStack() as cleanup:
        sockets = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="cachemeter-sockets-", dir="/tmp"))
        database = Database(folder, Path(sockets))
        environment = {name: value for name, value in os.environ.items() if not name.startswith("CACHEMETER_")}
        environment |= {
            "CACHEMETER_DATA_DIR": str(folder / "data"),
            "DATABASE_URL": database.url,
            "DJANGO_SETTINGS_MODULE": "cachemeter.settings",
            "REDIS_URL": f"redis://127.0.0.1:{redis_port}/0",
        }
        commands = {
            "web": [*CACHEMETER, "web", "--port", web_port],
            "worker": [*CACHEMETER, "worker"],
            "beat": [*CACHEMETER, "beat"],
            "redis": ["redis-server", "--bind", "127.0.0.1", "--port", redis_port, "--save", ""],
        }
        services: dict[str, Service] = {"postgres": database}
        for name, command in commands.items():
            services[name] = Program(command, environment, folder / f"{name}.log")
        for service in services.values():
            cleanup.callback(service.kill)

        database.ensure_running()
        create_key = [*CACHEMETER, "key", "create", "kills", "--scope", "all"]
        key = subprocess.check_output(create_key, env=environment, text=True).strip()
        running = Deployment(f"http://127.0.0.1:{web_port}", key, database, services)
        running.ensure_running()
        yield running
