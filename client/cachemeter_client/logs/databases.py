"""Opens an agent's SQLite database so that it cannot be changed."""

import os
import sqlite3
from pathlib import Path

MAGIC = b"SQLite format 3\0"
# The header's two version bytes, and their values with and without a write-ahead log.
VERSIONS = slice(18, 20)
WAL_MODE, PLAIN_MODE = b"\2\2", b"\1\1"
BUSY_SECONDS = 5
WAL_HEADER_BYTES = 32
LOCKLESS_VFS = "win32-none" if os.name == "nt" else "unix-none"


def wal_of(path: Path) -> Path:
    """Where a database in WAL mode has its newest rows."""
    return path.with_name(path.name + "-wal")


def open_read_only(path: Path) -> sqlite3.Connection:
    """The agent may close the database just as we open it, and take its side files away. Then we look again."""
    database = open_as_found(path.resolve())
    try:
        database.execute("PRAGMA schema_version")
    except (sqlite3.Error, UnicodeDecodeError):  # a lasting error comes back when the tables are read
        database.close()
        return open_as_found(path.resolve())
    return database


def open_as_found(path: Path) -> sqlite3.Connection:
    with path.open("rb") as file:
        is_wal_mode = file.read(VERSIONS.stop)[VERSIONS] == WAL_MODE
    # By default even a reader creates or rewrites the write-ahead log's index, the "-shm" file.
    wal = wal_of(path)
    if not is_wal_mode:
        return connect(path)
    if wal.exists() and path.with_name(path.name + "-shm").exists():
        return connect(path, "readonly_shm=1")
    # Nobody has it open, so no locks are needed.
    if not wal.exists() or wal.stat().st_size <= WAL_HEADER_BYTES:
        return connect(path, "immutable=1")
    database = connect(path, f"vfs={LOCKLESS_VFS}")
    database.execute("PRAGMA locking_mode = EXCLUSIVE")  # keeps the index in memory
    return database


def connect(path: Path, *options: str) -> sqlite3.Connection:
    query = "&".join(("mode=ro", *options))
    return sqlite3.connect(f"{path.as_uri()}?{query}", uri=True, timeout=BUSY_SECONDS)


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
