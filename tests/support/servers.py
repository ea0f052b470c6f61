"""Real processes for end-to-end tests, all on loopback."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx2
import psutil
import psycopg
import pytest
from django.db import connection

CACHEMETER = (sys.executable, "-P", "-m", "cachemeter")
# How long a mock server takes to notice that it should stop.
POLL_SECONDS = 0.02


def need(*names):
    """The path of a program. Without it a test skips, except in CI."""
    if not (found := next(filter(None, map(shutil.which, names)), None)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not installed")
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(condition, seconds=90):
    deadline, pause = time.monotonic() + seconds, 0.005
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(pause)
        pause = min(pause * 2, 0.25)  # asking often would take the processor from the work that is waited for
    return result


def administer(*statements):
    """On the PostgreSQL of the tests' own database."""
    with psycopg.connect(**connection.get_connection_params(), autocommit=True) as admin:
        for statement in statements:
            admin.execute(statement)


@contextmanager
def started(process):
    try:
        yield process
    finally:
        process.terminate()
        process.wait(60)


class Server:
    def __init__(self, home, *flags, program=CACHEMETER, **environment):
        self.home, self.flags, self.program = home, flags, program
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.log = home.with_suffix(".log")
        self.environment = {**os.environ, "CACHEMETER_DATA_DIR": str(home), **environment}
        self.environment.pop("DJANGO_SETTINGS_MODULE", None)
        self.http = httpx2.Client(base_url=self.url, trust_env=False, timeout=60)

    def spawn(self, *arguments, program=None):
        command = [*(program or self.program), *arguments]
        with self.log.open("a") as log:
            return subprocess.Popen(command, env=self.environment, cwd="/", stdout=log, stderr=log)

    def run(self, *arguments):
        command = [*self.program, *map(str, arguments)]
        return subprocess.run(command, env=self.environment, cwd="/", capture_output=True, text=True, timeout=120)

    def __enter__(self):
        self.log.write_text("")
        self.process = self.spawn("serve", "--port", str(self.port), *self.flags)
        eventually(lambda: "is running at" in self.log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()
        self.welcome_url = next(iter(re.findall(r"http\S+/welcome/\S+", self.log.read_text())), None)
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait(60)

    def child(self, name):
        return next(child for child in psutil.Process(self.process.pid).children() if name in child.cmdline())

    def postgres(self):
        return psutil.Process(int((self.home / "postgres/postmaster.pid").read_text().split()[0]))

    def database(self):
        if url := self.environment.get("DATABASE_URL"):
            return psycopg.connect(url, autocommit=True)
        sockets = (self.home / "postgres/postmaster.pid").read_text().splitlines()[4]
        return psycopg.connect(host=sockets, user="cachemeter", dbname="postgres", autocommit=True)

    def is_healthy(self):
        try:
            return self.http.get("/healthz").status_code == 200
        except httpx2.TransportError:
            return False

    def key(self, project):
        result = self.run("key", "create", project, "--scope", "all")
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    def post(self, key, records):
        return self.http.post("/api/v1/usage", json=records, headers={"Authorization": f"Bearer {key}"})

    def get(self, key, route="summary"):
        """Waits for the worker."""

        def settled():
            answer = self.http.get(f"/api/v1/{route}", headers={"Authorization": f"Bearer {key}"}).json()
            return answer.get("pending") is False and answer

        return eventually(settled)


ISSUE_KEYS = """
import json, sys
from projects.models import ApiKey, Project
for line in sys.stdin:
    print(ApiKey.issue(Project.named(json.loads(line)), "all"), flush=True)
"""


class SharedServer(Server):
    """For many tests. One process issues all their keys, since each `key create` would load Django again."""

    def __enter__(self):
        command = [*self.program, "manage", "shell", "-v0", "-c", ISSUE_KEYS]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        super().__enter__()
        self.issuer = subprocess.Popen(command, env=self.environment, cwd="/", text=True, **pipes)
        return self

    def __exit__(self, *_):
        try:
            self.issuer.communicate(timeout=60)
        finally:
            super().__exit__()

    def key(self, project):
        print(json.dumps(project), file=self.issuer.stdin, flush=True)
        key = self.issuer.stdout.readline().strip()
        assert key, "the process that issues keys has ended"
        return key


@contextmanager
def mock_provider(answer, received=None):
    """Answers every request with `answer`, as JSON, and adds its body to `received`. Yields its URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if received is not None:
                received.append(sent)
            body = json.dumps(answer).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=[POLL_SECONDS], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{http.server_port}"
        finally:
            http.shutdown()


ANTHROPIC_ANSWER = {
    "id": "msg_mock",
    "type": "message",
    "role": "assistant",
    "model": "claude-sonnet-4-6",
    "content": [{"type": "text", "text": "a private reply"}],
    "stop_reason": "end_turn",
    "usage": {
        "input_tokens": 20,
        "cache_read_input_tokens": 9000,
        "cache_creation_input_tokens": 400,
        "output_tokens": 7,
    },
}
