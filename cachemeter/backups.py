"""`cachemeter backup` and `restore`, with PostgreSQL's own programs."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

from click import ClickException, echo
from django.conf import settings
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from cachemeter import distribution, startup
from cachemeter.contents import Contents
from cachemeter.launcher import binaries

Command = list[str | Path]

# So that a backup can be restored under any account.
NO_OWNERS = ("--no-owner", "--no-privileges")
# The tables of every release.
OUR_TABLES = "^(projects|ingest|analysis|bills|dashboard|django|auth|axes)_"
OTHER_CONNECTIONS = """
    SELECT FROM pg_stat_activity
    WHERE datname = current_database() AND application_name = 'cachemeter' AND pid <> pg_backend_pid()
"""
TABLES = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"
ANY_DATA = "SELECT FROM projects_project UNION ALL SELECT FROM projects_user LIMIT 1"
DROP_OURS = f"""
    DO $$ DECLARE name text; BEGIN
        DROP FUNCTION IF EXISTS ingest_add_if_new;
        FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = current_schema() AND tablename ~ '{OUR_TABLES}'
        LOOP EXECUTE format('DROP TABLE %I CASCADE', name); END LOOP;
    END $$
"""


def programs() -> Path:
    """The oldest that can read this server, since a newer one writes commands that the server does not know."""
    with startup.connect() as probe:
        wanted = probe.info.server_version // 10_000
    # Installed ones come first, because the bundled ones cannot use TLS.
    for folders in (binaries.installed, binaries.bundled):
        versions = [(binaries.major_version(folder, "pg_dump"), folder) for folder in folders()]
        if usable := [entry for entry in versions if entry[0] >= wanted]:
            return min(usable)[1]
    raise ClickException(f"This needs pg_dump {wanted} or later. Install PostgreSQL's client programs.")


def target() -> tuple[list[str], dict[str, str]]:
    """A program's options and environment. The password goes in the latter, where other accounts cannot list it."""
    options = conninfo_to_dict(settings.DATABASE_DSN)
    password = {"PGPASSWORD": str(options.pop("password"))} if "password" in options else {}
    return [f"--dbname={make_conninfo('', **options)}", "--no-password"], {**os.environ, **password}


def backup(path: Path) -> Contents:
    if path.exists() and not path.is_file():
        raise ClickException(f"{path} is not an ordinary file.")
    folder, (database, environment) = programs(), target()
    with startup.connect() as reader:
        # The dump and its summary see the same moment.
        reader.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        reader.execute("SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0")
        [(snapshot,)] = reader.execute("SELECT pg_export_snapshot()")
        contents = Contents.read(reader)
        if not contents.projects and holds_projects(path, folder):
            raise ClickException(f"This database has no projects, but {path} has. It was left as it is.")
        command: Command = [folder / "pg_dump", *database, "--format=custom", *NO_OWNERS, f"--snapshot={snapshot}"]
        if distribution.has_citus(reader):
            command.append("--extension=plpgsql")  # leaves Citus out, so that any PostgreSQL can restore it
        if distribution.distributed_tables(reader) and reader.execute(OTHER_CONNECTIONS).fetchall():
            echo(
                "Cachemeter is running, and Citus has no snapshot of all nodes: figures may not match calls.", err=True
            )
        dump(command, environment, path)
    return contents


def dump(command: Command, environment: dict[str, str], path: Path) -> None:
    """After any failure, the old file is as it was."""
    try:
        # Only its owner can read it, since it holds password hashes and webhook URLs.
        with tempfile.TemporaryDirectory(dir=path.parent) as folder, Path(folder, "draft").open("wb") as draft:
            os.fchmod(draft.fileno(), 0o600)
            result = subprocess.run(command, env=environment, stdout=draft, stderr=subprocess.PIPE, text=True)
            if result.returncode:
                raise ClickException(f"The backup failed: {result.stderr.strip()}")
            os.fsync(draft)
            Path(draft.name).replace(path)
    except OSError as error:
        raise ClickException(f"Cannot write {path}: {error.strerror}") from error


def holds_projects(path: Path, programs: Path) -> bool:
    command: Command = [programs / "pg_restore", "--data-only", "--table=projects_project", "--file=-", path]
    script = subprocess.run(command, capture_output=True).stdout
    return re.search(rb"FROM stdin;\n\d", script) is not None


def restore(path: Path, replace: bool) -> None:
    """In one transaction: a damaged file leaves the database as it was."""
    folder, (database, environment) = programs(), target()
    listing = subprocess.run([folder / "pg_restore", "--list", path], capture_output=True, text=True)
    if "ingest_call" not in listing.stdout:
        raise ClickException(
            f"{path} is not a backup of Cachemeter that this machine can read. {listing.stderr.strip()}"
        )
    check_is_free(replace)
    unpack: Command = [folder / "pg_restore", "--single-transaction", *NO_OWNERS, "--file=-", path]
    steps = ["-c", "BEGIN", "-c", DROP_OURS, "--file=-"]
    apply: Command = [folder / "psql", *database, "-X", "--set=ON_ERROR_STOP=1", *steps]
    with subprocess.Popen(unpack, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as script:
        result = subprocess.run(apply, stdin=script.stdout, env=environment, capture_output=True, text=True)
        assert script.stdout and script.stderr
        script.stdout.close()
        problem = script.stderr.read().strip()
    if result.returncode or script.returncode:
        raise ClickException(f"Nothing was restored: {problem or result.stderr.strip().splitlines()[-1]}")
    startup.migrate()


def check_is_free(replace: bool) -> None:
    with startup.connect() as probe:
        if probe.execute(OTHER_CONNECTIONS).fetchall():
            raise ClickException("Cachemeter is running on this database. Stop it first.")
        tables = {name for (name,) in probe.execute(TABLES)}
        if tables and "ingest_call" not in tables:
            raise ClickException("This database has another program's tables. Cachemeter needs one of its own.")
        if tables and not replace and probe.execute(ANY_DATA).fetchall():
            raise ClickException("This database has projects or accounts. To replace them all, add --replace.")
