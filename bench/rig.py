"""The processes under test, all on loopback, and the clients that load them."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

import httpx2

from cachemeter.launcher import children
from cachemeter.web_server import WEB_THREADS
from pipeline import jobs
from projects.models import Project

CLIENTS = 4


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
    wait_for(lambda: not jobs.is_pending(project), every=0.25)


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
def serving(module: str) -> Iterator[int]:
    """Serves that module's WSGI application as the product's is served. Gives the port."""
    port = free_port()
    options = f"--interface wsgi --port {port} --blocking-threads {WEB_THREADS} --no-log".split()
    command = [sys.executable, "-m", "granian", *options, f"{module}:application"]
    environment = {name: value for name, value in os.environ.items() if name != "DJANGO_SETTINGS_MODULE"}
    with subprocess.Popen(command, env=environment) as server:
        try:
            wait_for(lambda: answers(port), 60)
            yield port
        finally:
            server.terminate()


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
