import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.api import record
from tests.support.servers import Server, eventually

ROOT = Path(__file__).parents[2]


def all_processes(server):
    postgres = server.postgres()
    launcher = psutil.Process(server.process.pid)
    return [launcher, *launcher.children(recursive=True)], [postgres, *postgres.children()]


def have_ended(processes):
    def is_running(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return not any(map(is_running, processes))


def test_kill_and_recover_then_stop(scratch):
    server = Server(scratch / "killed")
    key = server.key("made before the first start")
    with server:
        assert server.post(key, record(id="a")).status_code == 200
        assert "already running" in server.run("serve", "--port", "1").stderr
        ours, database = all_processes(server)
        server.process.kill()
        eventually(lambda: have_ended(ours))
        for process in database:
            with suppress(psutil.NoSuchProcess):
                process.kill()

    with server:
        assert server.post(key, [record(id="a"), record(id="b")]).json()["duplicates"] == 1
        assert server.get(key)["calls"] == 2
        ours, database = all_processes(server)
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(60) == 0
        eventually(lambda: have_ended(ours + database))


def test_the_wheel_serves_the_demo_outside_the_checkout(scratch):
    """Installed with its own dependencies only, at the locked versions."""
    uv, home = ROOT / ".tools/bin/uv", scratch / "installed"
    for arguments in (
        ["build", "--wheel", "--out-dir", scratch],
        ["export", "--frozen", "--no-dev", "--no-emit-project", "--no-hashes", "-o", scratch / "locked.txt"],
        ["venv", "--python", ROOT / ".venv/bin/python", home],
    ):
        subprocess.run([uv, "--quiet", *arguments], cwd=ROOT, check=True)
    [wheel] = scratch.glob("*.whl")
    subprocess.run(
        [uv, "--quiet", "pip", "install", "--python", home, "-c", "locked.txt", wheel], cwd=scratch, check=True
    )

    # Without cached bytecode, each of its processes would compile every dependency again.
    with Server(scratch / "wheel", "--demo", program=[home / "bin/cachemeter"], PYTHONDONTWRITEBYTECODE="") as server:
        assert "Create the first account" in server.http.get(server.welcome_url).text
        for path in ("dashboard/pages.css", "plotly/plotly.min.js", "django_htmx/htmx-2.min.js"):
            assert server.http.get(f"/static/{path}").status_code == 200
        assert server.get(server.key("Demo (simulated)"))["calls"] > 10_000
