"""How far each file has been sent, in one SQLite file for each server and key.

A bookmark is written whole, and only after the server has answered. So when two shippers run at once, the worst that
one can do is to put back an older bookmark, and some records are sent again.
"""

import hashlib
import json
import os
import sqlite3
import sys
from dataclasses import dataclass, field
from pathlib import Path

from cachemeter_client.logs.lines import encoded
from cachemeter_client.logs.shape import Json, folder_from

# Raise it when a bookmark or a reader's memory changes shape, or a reader's results change: all is then sent again.
VERSION = 1
BUSY_SECONDS = 30
SCHEMA = "CREATE TABLE IF NOT EXISTS bookmark (path BLOB PRIMARY KEY, stamp TEXT NOT NULL, fields BLOB NOT NULL)"


@dataclass
class Bookmark:
    # Changes whenever the file does.
    stamp: str = ""
    # Of a line log whose reader can carry on: where it stopped, a digest of the bytes there, and what it knew.
    reader: str | None = None
    offset: int = 0
    line: int = 0
    fingerprint: str = ""
    memory: Json = field(default_factory=dict)
    # Of any other file: a digest of each record that it gave.
    sent: list[str] = field(default_factory=list)


def file_for(url: str, key: str) -> Path:
    """A key belongs to one project."""
    if sys.platform == "win32":
        folder = folder_from("LOCALAPPDATA", "~/AppData/Local")
    else:
        folder = folder_from("XDG_STATE_HOME", "~/.local/state")
    digest = hashlib.sha256(f"{VERSION} {url} {key}".encode()).hexdigest()
    return folder / "cachemeter" / f"{digest[:24]}.bookmarks"


class Bookmarks:
    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database
        database.execute(SCHEMA)

    @classmethod
    def blank(cls) -> "Bookmarks":
        return cls(sqlite3.connect(":memory:"))

    @classmethod
    def kept_in(cls, file: Path) -> "Bookmarks":
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        return cls(sqlite3.connect(file, timeout=BUSY_SECONDS))

    @classmethod
    def copied_from(cls, file: Path) -> "Bookmarks":
        """For a dry run, which must leave the file as it is."""
        copy = sqlite3.connect(":memory:")
        if file.exists():
            original = sqlite3.connect(f"{file.resolve().as_uri()}?mode=ro", uri=True, timeout=BUSY_SECONDS)
            original.backup(copy)
            original.close()
        return cls(copy)

    def stamps(self) -> dict[bytes, str]:
        return dict(self.database.execute("SELECT path, stamp FROM bookmark"))

    def of(self, path: Path) -> Bookmark:
        row = self.database.execute("SELECT fields FROM bookmark WHERE path = ?", [key_of(path)]).fetchone()
        return Bookmark(**json.loads(row[0])) if row else Bookmark()

    def save(self, moved: dict[Path, Bookmark]) -> None:
        rows = [(key_of(path), bookmark.stamp, encoded(vars(bookmark))) for path, bookmark in moved.items()]
        with self.database:
            self.database.executemany("INSERT OR REPLACE INTO bookmark VALUES (?, ?, ?)", rows)

    def forget(self, paths: list[Path]) -> None:
        with self.database:
            self.database.executemany("DELETE FROM bookmark WHERE path = ?", [(key_of(path),) for path in paths])


def key_of(path: Path) -> bytes:
    """Bytes, since a file's name need not be valid text."""
    return os.fsencode(path.absolute())
