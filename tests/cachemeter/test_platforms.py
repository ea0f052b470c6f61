"""Wherever `./run` goes ahead, the lock file has a wheel for everything. Elsewhere it says what to install.

The other machines are simulated: nothing is run on them, and nothing is downloaded.
"""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from functools import cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import pytest
from packaging import tags
from packaging.requirements import Requirement
from packaging.utils import parse_wheel_filename

from tests.support.servers import Server

ROOT = Path(__file__).parents[2]
LOCK = (ROOT / "uv.lock").read_text()
PYTHON_MINORS = sorted({int(minor) for minor in re.findall(r"python3\.(\d+)", (ROOT / "run").read_text())})


class Machine(NamedTuple):
    system: str
    processor: str
    libc: str = ""
    version: str = ""

    def simulation(self):
        return (
            "import platform\n"
            f"platform.system = lambda: {self.system!r}\n"
            f"platform.machine = lambda: {self.processor!r}\n"
            f"platform.libc_ver = lambda: {(self.libc, self.version)!r}\n"
            f"platform.mac_ver = lambda: {(self.version, (), self.processor)!r}\n"
        )

    def wheel_platforms(self):
        major, minor = map(int, self.version.split("."))
        if self.system == "Darwin":
            return list(tags.mac_platforms((major, minor), self.processor))
        family = "manylinux" if self.libc == "glibc" else "musllinux"
        names = [f"{family}_{major}_{older}" for older in range(minor + 1)]
        if self.libc == "glibc":
            names += ["manylinux1", "manylinux2014"]
        return [f"{name}_{self.processor}" for name in names]


DEBIAN = Machine("Linux", "x86_64", "glibc", "2.28")
ALPINE = Machine("Linux", "x86_64", "", "1.2")
OLDEST_SUPPORTED = [
    Machine("Darwin", "arm64", version="11.0"),
    Machine("Darwin", "x86_64", version="11.0"),
    DEBIAN,
    Machine("Linux", "aarch64", "glibc", "2.28"),
    ALPINE,
    Machine("Linux", "aarch64", "musl", "1.2"),
]


def write_script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


@pytest.fixture
def run_on(tmp_path):
    """Runs a copy of `./run` up to the point where it installs. Its output is then uv's arguments."""
    for name in ("run", "cachemeter/launcher/platforms.py"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    write_script(tmp_path / "bin/python3", f'exec "{sys.executable}" "$@"')
    (tmp_path / "bin/dirname").symlink_to(shutil.which("dirname"))

    def run(simulation, *arguments, has_uv=True):
        (tmp_path / "sitecustomize.py").write_text(simulation)
        if has_uv:
            write_script(tmp_path / ".tools/bin/python", 'exec python3 "$@"')
            write_script(tmp_path / ".tools/bin/uv", 'echo "$@"; exit 1')
        environment = {"PATH": str(tmp_path / "bin"), "PYTHONPATH": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}
        result = subprocess.run([tmp_path / "run", *arguments], env=environment, capture_output=True, text=True)
        assert result.returncode == 1 and (tmp_path / ".tools").exists() == has_uv
        return result.stderr

    return run


@cache
def requirements(*options):
    export = [ROOT / ".tools/bin/uv", "export", "--frozen", "--offline", "--no-emit-workspace", "--no-hashes"]
    lines = subprocess.check_output([*export, "--no-header", "--no-annotate", *options], cwd=ROOT, text=True)
    return [Requirement(line) for line in lines.splitlines()]


@cache
def locked_wheel_tags():
    found = {}
    for package in tomllib.loads(LOCK)["package"]:
        found[package["name"], package["version"]] = of_package = set()
        for wheel in package.get("wheels", []):
            of_package |= parse_wheel_filename(wheel["url"].rpartition("/")[2])[3]
    return found


def without_a_wheel(machine, minor, group):
    python, platforms = (3, minor), machine.wheel_platforms()
    usable = {*tags.cpython_tags(python, [f"cp3{minor}"], platforms), *tags.compatible_tags(python, None, platforms)}
    markers = {
        "sys_platform": machine.system.lower(),
        "platform_system": machine.system,
        "platform_machine": machine.processor,
        "python_version": f"3.{minor}",
        "python_full_version": f"3.{minor}.0",
    }
    missing = set()
    for requirement in requirements(group):
        [pin] = requirement.specifier
        is_needed = requirement.marker is None or requirement.marker.evaluate(markers)
        if is_needed and not usable & locked_wheel_tags()[requirement.name, pin.version]:
            missing.add(requirement.name)
    return missing


@pytest.mark.parametrize("machine", OLDEST_SUPPORTED, ids="-".join)
def test_everything_that_is_installed_has_a_wheel(run_on, machine):
    uv_arguments = run_on(machine.simulation())
    assert uv_arguments.startswith("sync ")
    left_out = set(re.findall(r"--no-install-package=(\S+)", uv_arguments))
    for minor in PYTHON_MINORS:
        assert without_a_wheel(machine, minor, "--no-dev") == left_out, f"Python 3.{minor}"


@pytest.mark.parametrize("machine", OLDEST_SUPPORTED, ids="-".join)
def test_the_tests_tools_have_wheels_or_are_refused(run_on, machine):
    if run_on(machine.simulation(), "test").startswith("sync "):
        for minor in PYTHON_MINORS:
            assert without_a_wheel(machine, minor, "--all-groups") == set(), f"Python 3.{minor}"
    else:
        assert "playwright" in without_a_wheel(machine, PYTHON_MINORS[0], "--all-groups")


def test_the_lock_file_names_only_pypi():
    hosts = {urlsplit(url).netloc for url in re.findall(r'(?:url|registry) = "([^"]+)"', LOCK)}
    assert hosts == {"pypi.org", "files.pythonhosted.org"}


@pytest.mark.parametrize(
    ("simulation", "advice"),
    [
        (Machine("Linux", "x86_64", "glibc", "2.26").simulation(), "glibc 2.28 or later, and this is 2.26. Upgrade"),
        (Machine("Darwin", "x86_64", version="10.15.7").simulation(), "macOS 11 or later, and this is 10.15.7"),
        (Machine("Linux", "armv7l", "glibc", "2.36").simulation(), "not built for armv7l. Use 64-bit Linux"),
        (Machine("FreeBSD", "amd64").simulation(), "not on FreeBSD. Use one of those"),
        (DEBIAN.simulation() + "import sys; sys.maxsize = 2**31 - 1", "Install a 64-bit one"),
        ("import sys; sys.version_info = (3, 10, 0)", "Python 3.11 to 3.15"),
        (f"import sys; sys.version_info = (3, {PYTHON_MINORS[-1] + 1}, 0)", "Python 3.11 to 3.15"),
        ("import sys; sys.abiflags = 't'", "not free-threaded"),
        ("import sys; sys.implementation.name = 'pypy'", "not PyPy"),
    ],
    ids=["glibc", "macOS", "processor", "system", "32 bits", "old Python", "new Python", "free-threaded", "PyPy"],
)
def test_other_machines_are_told_what_they_need_before_anything_is_installed(run_on, simulation, advice):
    [message] = run_on(simulation, has_uv=False).splitlines()
    assert advice in message


WITH_NO_POSTGRES = """
from cachemeter import cli
from cachemeter.launcher import binaries
binaries.INSTALLED, binaries.WHEEL_PACKAGE = (), "not_installed"
cli.main()
"""


def test_with_no_bundled_postgres_it_says_how_to_install_one(scratch):
    server = Server(scratch / "musl", program=[sys.executable, "-P", "-c", WITH_NO_POSTGRES], PATH=os.devnull)
    result = server.run("serve", "--port", server.port)
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert "`apk add postgresql17` on Alpine" in result.stderr and "or set DATABASE_URL" in result.stderr
