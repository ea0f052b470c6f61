"""The processes under test, all on loopback, and the clients that load them."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from statistics import median

import httpx2
import psutil
from django.conf import settings
from django.test import Client

from cachemeter.launcher import children
from pipeline import jobs
from projects.models import Project, User

CLIENTS = 4
ENOUGH_SECONDS = 2


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def wait_for(condition: Callable[[], object], seconds: float = 300, every: float = 0.05) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"still waiting after {seconds} s")
        time.sleep(every)


def settle(project: Project) -> None:
    wait_for(lambda: not jobs.is_pending(project), 3600, every=0.25)


def answers(port: int) -> bool:
    try:
        httpx2.get(f"http://127.0.0.1:{port}/healthz", trust_env=False)
    except httpx2.TransportError:
        return False
    return True


@dataclass
class Rig:
    port: int
    children: list[children.Child]


@contextmanager
def running(*processes: str) -> Iterator[Rig]:
    """Starts any of web, worker and beat, each as a process."""
    port = free_port()
    started = [children.Child(name, *(("--port", str(port)) if name == "web" else ())) for name in processes]
    try:
        wait_for(lambda: "web" not in processes or answers(port), 60)
        yield Rig(port, started)
    finally:
        children.stop(started)


@contextmanager
def serving(module: str, interface: str = "asginl") -> Iterator[int]:
    """Serves that module's application, and gives the port."""
    port = free_port()
    threads = 8 if interface == "wsgi" else 1
    options = f"--interface {interface} --port {port} --blocking-threads {threads} --no-log".split()
    command = [sys.executable, "-m", "granian", *options, f"{module}:application"]
    environment = {name: value for name, value in os.environ.items() if name != "DJANGO_SETTINGS_MODULE"}
    with subprocess.Popen(command, env=environment) as server:
        try:
            wait_for(lambda: answers(port), 60)
            yield port
        finally:
            server.terminate()


def signed_in(port: int, project: Project) -> httpx2.Client:
    client = Client()
    client.force_login(User.objects.get_or_create(username="bench", is_superuser=True)[0])
    cookies = {settings.SESSION_COOKIE_NAME: client.session.session_key or ""}
    address = f"http://127.0.0.1:{port}/projects/{project.pk}/"
    return httpx2.Client(base_url=address, cookies=cookies, trust_env=False, timeout=600)


def get(client: httpx2.Client, path: str) -> None:
    client.get(path).raise_for_status()


def median_seconds(work: Callable[[], object], rounds: int) -> float:
    """Work that takes seconds varies little, and is not repeated."""
    times = [timed(work)]
    while len(times) < rounds and sum(times) < ENOUGH_SECONDS:
        times.append(timed(work))
    return median(times)


def memory_of(root: psutil.Process) -> int:
    """Bytes of PSS, with its children's."""
    total = 0
    for process in (root, *root.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += process.memory_full_info().pss
    return total


def post_all(port: int, path: str, key: str, bodies: list[bytes], content_type: str = "application/json") -> float:
    """Seconds to have them all acknowledged. Plain sockets, so that the clients take little from the server."""
    head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {key}\r\nContent-Type: {content_type}\r\n"

    def send(share: list[bytes]) -> None:
        with socket.create_connection(("127.0.0.1", port)) as link, link.makefile("rb") as replies:
            for body in share:
                link.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
                status, length = replies.readline(), 0
                while (line := replies.readline().lower()) != b"\r\n":
                    length = int(line[15:]) if line.startswith(b"content-length:") else length
                reply = replies.read(length)
                if b" 200 " not in status or b'"index"' in reply or (content_type.endswith("protobuf") and reply):
                    raise RuntimeError(f"{status!r}: {reply[:300]!r}")

    with ThreadPoolExecutor(CLIENTS) as pool:
        return timed(lambda: list(pool.map(send, [bodies[n::CLIENTS] for n in range(CLIENTS)])))
