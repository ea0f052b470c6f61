"""What every command does first: load Django, and make sure of a migrated database."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import django
import psycopg
from click import ClickException
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import connection, connections

from cachemeter import distribution, paths
from cachemeter.launcher.postgres import Postgres

MIGRATION_LOCK = 0x636163_68656D


def load_django() -> None:
    # Batches hold many small objects that are not garbage, which the default would scan again and again.
    gc.set_threshold(50_000)
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "cachemeter.settings")
    try:
        django.setup()
    except ImproperlyConfigured as error:
        raise ClickException(str(error)) from error
    except OSError as error:
        raise ClickException(f"Cannot use the data directory (CACHEMETER_DATA_DIR): {error}") from error
    gc.freeze()  # what is loaded by now stays, so the collector need not look at it again


@contextmanager
def database(migrated: bool = True) -> Iterator[Postgres | None]:
    """Yields the private server, or None when DATABASE_URL names another."""
    load_django()
    with nullcontext() if settings.DATABASE_URL else Postgres().in_use() as postgres:
        try:
            if migrated:
                migrate()
            yield postgres
        finally:
            connections.close_all()
            connection.close_pool()  # type: ignore[attr-defined]


@contextmanager
def existing_database(migrated: bool = True) -> Iterator[None]:
    """For a command that has no use for a new database, and would make one only because of a mistyped setting."""
    if lacks_private_database():  # before Django loads, which would make the folder
        raise no_database()
    with database(migrated=False):
        with connect() as probe:
            if not probe.execute("SELECT FROM pg_tables WHERE tablename = 'ingest_call'").fetchall():
                raise no_database()
        if migrated:
            migrate()
        yield


def lacks_private_database() -> bool:
    if os.environ.get("DATABASE_URL", "").strip():
        return False
    try:
        return not Postgres().cluster.exists()
    except OSError:
        return False  # loading Django then says why the folder cannot be used


def no_database() -> ClickException:
    place = "at DATABASE_URL" if os.environ.get("DATABASE_URL") else f"in {paths.data_dir()}"
    return ClickException(f"There is no Cachemeter database {place}. Check CACHEMETER_DATA_DIR and DATABASE_URL.")


def connect() -> psycopg.Connection:
    """A connection outside the pool reports why it failed, where the pool would only time out."""
    try:
        return psycopg.connect(**connection.get_connection_params())
    except psycopg.OperationalError as error:
        raise ClickException(f"Cannot reach the database (DATABASE_URL): {error}") from error


def migrate() -> None:
    with connect() as guard:
        guard.execute("SELECT pg_advisory_xact_lock(%s)", [MIGRATION_LOCK])
        call_command("migrate", verbosity=0, skip_checks=True)
        distribution.follow_migrations(guard)


def announce(host: str, port: int) -> None:
    from projects.accounts import first_account_path  # needs Django loaded

    shown = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
    url = settings.PUBLIC_URL or f"http://{shown}:{port}"
    path = first_account_path()
    link = f"\nCreate the first account with this one-time link:\n\n    {url}{path}\n" if path else ""
    print(f"Cachemeter is running at {url}{link}", flush=True)
