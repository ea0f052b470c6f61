"""Opens an agent's SQLite database so that it cannot be changed."""

import sqlite3
from pathlib import Path

MAGIC = b"SQLite format 3\0"
# The header's two version bytes, and their values with and without a write-ahead log.
VERSIONS = slice(18, 20)
WAL_MODE, PLAIN_MODE = b"\2\2", b"\1\1"
BUSY_SECONDS = 5


def wal_of(path: Path) -> Path:
    """Where a database in WAL mode has its newest rows."""
    return path.with_name(path.name + "-wal")


def open_read_only(path: Path) -> sqlite3.Connection:
    path = path.resolve()
    with path.open("rb") as file:
        is_wal_mode = file.read(VERSIONS.stop)[VERSIONS] == WAL_MODE
    address = f"{path.as_uri()}?mode=ro"
    if is_wal_mode and not wal_of(path).exists():
        address += "&immutable=1"  # nobody has it open, and SQLite would leave two files beside it
    return sqlite3.connect(address, uri=True, timeout=BUSY_SECONDS)


def tables_in(database: sqlite3.Connection) -> set[str]:
    """Also shuts off the file's views, since one can be a query that never ends."""
    database.execute("PRAGMA query_only = ON")
    database.execute("PRAGMA trusted_schema = OFF")
    schema = database.execute("SELECT type, name FROM sqlite_master").fetchall()
    views = {str(name).lower() for kind, name in schema if kind == "view"}

    def authorize(action: int, first: str | None, second: str | None, file: str | None, view: str | None) -> int:
        return sqlite3.SQLITE_DENY if view and view.lower() in views else sqlite3.SQLITE_OK

    database.set_authorizer(authorize)
    return {name for kind, name in schema if kind == "table"}
