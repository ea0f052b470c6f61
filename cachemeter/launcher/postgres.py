"""The private PostgreSQL in the data directory, reachable only through a Unix socket."""

import os
import pwd
import shutil
import stat
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import psutil
from click import ClickException

from cachemeter import paths
from cachemeter.launcher import binaries, locks

SETTINGS = """
listen_addresses = ''
shared_buffers = 256MB
max_wal_size = 2GB
random_page_cost = 1.1
jit = off
log_checkpoints = off
"""
START_ATTEMPTS = 5


def unprivileged_account() -> pwd.struct_passwd:
    try:
        return pwd.getpwnam("postgres")
    except KeyError:
        return pwd.getpwnam("nobody")


class Postgres:
    def __init__(self) -> None:
        self.home = paths.data_dir()
        self.cluster = self.home / "postgres"
        self.sockets = paths.socket_dir()
        self.as_root = os.geteuid() == 0

    @contextmanager
    def in_use(self) -> Iterator["Postgres"]:
        """Keeps the server up. Commands can overlap: the last one to finish stops it."""
        self.home.mkdir(parents=True, exist_ok=True)
        with (self.home / "postgres.users").open("a") as users:
            locks.share(users)
            try:
                self.ensure_running()
                yield self
            finally:
                with locks.exclusive(self.home / "postgres.lock"):
                    if locks.try_exclusive(users) and self.is_running():
                        self.run(self.programs / "pg_ctl", "stop", "-D", self.cluster, "-m", "fast")

    def ensure_running(self) -> None:
        with locks.exclusive(self.home / "postgres.lock"):
            if self.is_running():
                return
            if self.as_root:
                self.check_reachable()
            if not self.cluster.exists():
                self.create()
            self.start()

    def is_running(self) -> bool:
        # After a crash the recorded process id can be a zombie's, or have gone to another program.
        try:
            process = psutil.Process(int((self.cluster / "postmaster.pid").read_text().split()[0]))
            return process.status() != psutil.STATUS_ZOMBIE and str(self.cluster) in process.cmdline()
        except (OSError, ValueError, IndexError, psutil.Error):
            return False

    @cached_property
    def owner(self) -> tuple[int, int]:
        if not self.as_root:
            return os.geteuid(), os.getegid()
        if self.cluster.exists() and (existing := self.cluster.stat()).st_uid != 0:
            return existing.st_uid, existing.st_gid
        account = unprivileged_account()
        return account.pw_uid, account.pw_gid

    @cached_property
    def programs(self) -> Path:
        version_file = self.cluster / "PG_VERSION"
        version = int(version_file.read_text()) if version_file.exists() else None
        installed = [folder for folder in binaries.installed() if self.can_enter(folder)]
        folder = binaries.find([*installed, *binaries.bundled()], version)
        if self.can_enter(folder):
            return folder
        return binaries.copy_bundled(folder, self.home / f"postgres-{binaries.major_version(folder)}-programs")

    def can_enter(self, folder: Path) -> bool:
        return self.run("test", "-x", folder).returncode == 0

    def check_reachable(self) -> None:
        self.home.chmod(self.home.stat().st_mode | stat.S_IXGRP | stat.S_IXOTH)
        for folder in reversed(self.home.parents):
            if not self.can_enter(folder):
                raise ClickException(
                    f"PostgreSQL cannot run as root, and other accounts cannot enter {folder}. "
                    "Set CACHEMETER_DATA_DIR to a folder outside it, such as /var/lib/cachemeter."
                )

    def create(self) -> None:
        # Built aside, so that an interrupted first start leaves no half-made cluster.
        draft = self.home / "postgres-draft"
        shutil.rmtree(draft, ignore_errors=True)
        self.make_private(draft)
        options = ("--username=cachemeter", "--auth=trust", "--encoding=UTF8", "--no-locale")
        result = self.run(self.programs / "initdb", "-D", draft, *options)
        if result.returncode:
            raise ClickException(f"PostgreSQL could not create its database:\n{result.stderr}")
        with (draft / "postgresql.conf").open("a") as configuration:
            configuration.write(SETTINGS)
        draft.rename(self.cluster)

    def start(self) -> None:
        if self.as_root and self.cluster.stat().st_uid == 0:  # a copy that root made
            for path in (self.cluster, *self.cluster.rglob("*")):
                os.chown(path, *self.owner)
        self.make_private(self.sockets)
        log = self.cluster / "server.log"
        # The connections of a killed server take a moment to end, and block a new one until they do.
        for _ in range(START_ATTEMPTS):
            for stale in (self.cluster / "postmaster.pid", *self.sockets.iterdir()):
                stale.unlink(missing_ok=True)
            options = ("-D", self.cluster, "-l", log, "-o", f"-k {self.sockets}", "-t", "600")
            result = self.run(self.programs / "pg_ctl", "start", *options)
            if result.returncode == 0 or self.is_running():
                return
            time.sleep(1)
        raise ClickException(f"PostgreSQL did not start. See {log}\n{result.stderr}")

    def make_private(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, exist_ok=True)
        # Whoever can reach the socket is trusted, so a folder that another user planted is refused.
        if folder.is_symlink() or folder.stat().st_uid not in (os.geteuid(), self.owner[0]):
            raise ClickException(f"{folder} belongs to another user. Remove it and start again.")
        folder.chmod(0o700)
        os.chown(folder, *self.owner)

    def run(self, *command: str | Path) -> subprocess.CompletedProcess[str]:
        user, group = self.owner
        return subprocess.run(
            command,
            user=user if self.as_root else None,
            group=group if self.as_root else None,
            extra_groups=[] if self.as_root else None,
            cwd="/",
            env={"PATH": os.defpath, "LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            start_new_session=True,
        )
