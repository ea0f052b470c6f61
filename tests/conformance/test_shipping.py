"""The wheel that the server offers, installed and run as Set-up and the manual say."""

import getpass
import html
import os
import plistlib
import re
import shlex
import subprocess
import sys
import zipfile
from configparser import ConfigParser
from decimal import Decimal

import pytest

from tests.conformance.apps.manual import snippet
from tests.conformance.building import ROOT, built
from tests.support.servers import eventually, need, started
from tests.support.shipping import environment_in, turn, write

UV = ROOT / ".tools/bin/uv"
MANUAL = "docs/shipping.md"


@pytest.fixture
def key(server, request):
    return server.key(request.node.name)


@pytest.fixture
def laptop(tmp_path):
    """The environment of a developer who has uv, and one call in their logs."""
    write(tmp_path / ".claude/projects/shop/s.jsonl", *turn(1))
    path = os.pathsep.join((str(UV.parent), os.defpath))
    caches = {"XDG_CACHE_HOME": str(tmp_path / ".cache"), "UV_CACHE_DIR": str(tmp_path / ".cache/uv")}
    return environment_in(tmp_path, PATH=path, USER="ann", UV_PYTHON=sys.executable, **caches)


def shell(script, environment):
    done = subprocess.run(
        ["sh", "-ec", script], env=environment, cwd=environment["HOME"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def on_set_up(api, browser_client, server, key, name):
    page = browser_client.get(f"/projects/{api.project.pk}/setup/").text
    command = html.unescape(re.search(rf'<pre id="{name}"[^>]*>(.*?)</pre>', page)[1])
    return command.replace("http://testserver", server.url).replace("YOUR_KEY", key)


@pytest.mark.parametrize("installer", ["uvx", "pipx"])
def test_set_ups_command(api, browser_client, server, key, laptop, installer):
    if installer == "pipx":
        laptop["PATH"] = f"{built('pipx') / 'bin'}{os.pathsep}{laptop['PATH']}"
    assert "1 new" in shell(on_set_up(api, browser_client, server, key, installer), laptop)
    assert [call["user"] for call in server.get(key, "calls")["results"]] == ["ann"]


def test_one_command_sends_the_real_logs(server, key, laptop, shared):
    command = snippet(MANUAL, "uvx --from").replace("http://127.0.0.1:8000", server.url).replace("YOUR_KEY", key)
    command = f"{command.strip()} {shlex.quote(str(shared / 'data/claude-code'))}"
    assert "12,271 new, 0 duplicates, 0 rejected" in shell(command, laptop)
    assert "Read 0 files: 0 new, 0 duplicates" in shell(command, laptop)
    summary = server.get(key)
    tokens = [summary["tokens"][name] for name in ("fresh", "read", "write", "output")]
    assert tokens == [658_258, 1_776_343_146, 46_087_704, 4_915_352]
    assert Decimal(summary["cost_usd"]) == Decimal("1421.4182378")


def test_the_recipes_for_log_in(server, key, laptop, tmp_path):
    shell(snippet(MANUAL, "uv tool install"), laptop | {"CACHEMETER_URL": server.url, "CACHEMETER_KEY": key})
    unit = tmp_path / "cachemeter-ship.service"
    unit.write_text(snippet(MANUAL, "[Service]").replace("%h", str(tmp_path)))
    checked = subprocess.run([need("systemd-analyze"), "verify", "--man=no", unit], capture_output=True, text=True)
    assert checked.returncode == 0 and unit.name not in checked.stderr, checked.stderr

    parser = ConfigParser(interpolation=None)
    parser.read(unit)
    start = parser["Service"]["ExecStart"].replace("%u", getpass.getuser())
    as_systemd = ["sh", "-c", f"set -a; . {parser['Service']['EnvironmentFile']}; exec {start}"]
    as_launchd = plistlib.loads(snippet(MANUAL, "<plist").encode())["ProgramArguments"]
    (tmp_path / "Library/Logs").mkdir(parents=True)
    for number, command in enumerate((as_systemd, as_launchd), 2):
        with started(subprocess.Popen(command, env=laptop)) as watcher:
            write(tmp_path / ".claude/projects/shop/s.jsonl", *turn(number), mode="a")
            eventually(lambda calls=number: server.get(key)["calls"] == calls, seconds=20)
        assert watcher.returncode == 0
    assert {call["user"] for call in server.get(key, "calls")["results"]} == {getpass.getuser()}


def test_the_servers_wheel_offers_the_same_client_as_a_real_build(server, tmp_path):
    subprocess.run([UV, "build", "--quiet", "--wheel", "--all-packages", "-o", tmp_path], cwd=ROOT, check=True)
    [client], [servers] = tmp_path.glob("cachemeter_client-*.whl"), tmp_path.glob("cachemeter-*.whl")
    subprocess.run([UV, "pip", "install", "-q", "--no-deps", "--target", tmp_path / "site", servers], check=True)
    program = """
import sys
sys.path.insert(0, "site")
from cachemeter import startup
startup.load_django()
from dashboard import client_wheel
assert client_wheel.PACKAGE.parent.name == "site"
sys.stdout.buffer.write(client_wheel.wheel())
"""
    offered = tmp_path / "offered.whl"
    offered.write_bytes(subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, env=server.environment))

    def sources(wheel):
        with zipfile.ZipFile(wheel) as archive:
            return {name: archive.read(name) if name.endswith(".py") else None for name in archive.namelist()}

    assert sources(offered) == sources(client)
    assert server.http.get(f"/client/{client.name}").content == offered.read_bytes()
    assert server.http.get("/client/other.whl").status_code == 404
