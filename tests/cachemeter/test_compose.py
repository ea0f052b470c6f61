"""No image is built here. The file is validated, and its commands run against real PostgreSQL and Redis."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

from cachemeter import paths
from tests.support.api import record
from tests.support.load import under_load
from tests.support.servers import Server, administer, eventually, free_port, need

PUBLIC_URL = "https://meter.example.com"


def services_in(*files):
    has_plugin = (
        shutil.which("docker") and not subprocess.run(["docker", "compose", "version"], capture_output=True).returncode
    )
    compose = ["docker", "compose"] if has_plugin else [need("docker-compose")]
    output = subprocess.check_output(
        [*compose, *(f"--file={name}" for name in files), "config", "--format", "json"],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"CACHEMETER_PUBLIC_URL": PUBLIC_URL},
    )
    return json.loads(output)["services"]


def test_the_citus_override_gives_each_node_a_volume_of_its_own():
    services = services_in("docker-compose.yml", "docker-compose.citus.yml")
    nodes = [services[name] for name in ("postgres", "node1", "node2")]
    assert [volume["source"] for node in nodes for volume in node["volumes"]] == ["coordinator", "node1", "node2"]
    assert all("shared_preload_libraries=citus" in node["command"] for node in nodes)
    assert "@postgres/" in services["web"]["environment"]["DATABASE_URL"]


def sign_up_through_a_proxy(server):
    """With the headers that a proxy sends on after it has ended TLS."""
    path = re.search(f"{PUBLIC_URL}(/welcome/\\S+)", server.log.read_text())[1]
    headers = {"Host": "meter.example.com", "Origin": PUBLIC_URL, "X-Forwarded-Proto": "https"}
    insecure = server.http.get(path, headers=headers | {"X-Forwarded-Proto": "http"})
    assert (insecure.status_code, insecure.headers["Location"]) == (301, PUBLIC_URL + path)
    page = server.http.get(path)  # some proxies send none of them
    assert "Secure" in page.headers["Set-Cookie"] and "default-src 'self'" in page.headers["Content-Security-Policy"]
    token = page.cookies["cachemeter_csrf"]
    form = {"username": "owner", "password1": "a long pass phrase", "password2": "a long pass phrase"}
    done = server.http.post(
        path, data=form, headers=headers | {"Cookie": f"cachemeter_csrf={token}", "X-CSRFToken": token}
    )
    assert done.status_code == 302 and "Strict-Transport-Security" in done.headers


def test_the_services_commands_work_together(scratch, db):
    services = services_in("docker-compose.yml")
    assert services.keys() == {"postgres", "redis", "web", "worker", "beat"}
    assert all(service["healthcheck"]["test"] for service in services.values())
    administer("CREATE DATABASE compose")
    redis_port = free_port()
    redis = [need("redis-server"), "--bind", "127.0.0.1", "--port", str(redis_port), "--save", ""]
    server = Server(
        scratch / "compose",
        **services["web"]["environment"]
        | {
            "DATABASE_URL": f"postgresql://cachemeter:hunter2@/compose?host={paths.socket_dir()}",
            "REDIS_URL": f"redis://127.0.0.1:{redis_port}/0",
        },
    )

    def start(name):
        on_loopback = {"0.0.0.0": "127.0.0.1", "8000": str(server.port)}
        return server.spawn(*(on_loopback.get(word, word) for word in services[name]["command"][1:]))

    running = [subprocess.Popen(redis, stdout=subprocess.DEVNULL), start("web")]
    try:
        eventually(server.is_healthy)
        assert server.run("alive", "worker").returncode == 1
        running += [start("worker"), start("beat")]
        key = server.key("compose")
        server.post(key, record(read=100_000, fresh=0))
        assert server.get(key)["cost_usd"] == "0.03"
        for name in ("worker", "beat"):
            assert server.run(*services[name]["healthcheck"]["test"][2:]).returncode == 0
        assert server.run("manage", "check", "--deploy", "--fail-level", "WARNING").returncode == 0
        sign_up_through_a_proxy(server)
        assert not (server.home / "postgres").exists() and not (server.home / "queue").exists()

        with under_load(server, server.key("database away")) as load:
            administer(
                "ALTER DATABASE compose ALLOW_CONNECTIONS false",
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = 'compose'",
            )
            eventually(lambda: load.refusals)
            administer("ALTER DATABASE compose ALLOW_CONNECTIONS true")
        assert not any(secret in server.log.read_text() for secret in ("hunter2", key, load.key, "pass phrase"))
    finally:
        for process in reversed(running):
            process.terminate()
            process.wait(60)
