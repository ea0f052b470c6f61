"""The files to read: those under the given paths, or else where each agent keeps its logs."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from cachemeter_client.logs import READERS
from cachemeter_client.logs.databases import wal_of
from cachemeter_client.logs.shape import Place

SUFFIXES = (".jsonl", ".ndjson", ".json", ".db", ".sqlite", ".sqlite3")
COMPRESSED = (".gz", ".zst")
# Claude Code's notes on subagents, which its reader opens by itself.
SIDE_FILES = ".meta.json"


def agents_places() -> list[Place]:
    return [place for reader in READERS for place in reader.places()]


def files_under(paths: list[Path]) -> list[Path]:
    found = []
    if not paths:
        for place in agents_places():
            found += matches(place)
    for path in paths:
        if path.is_dir():
            found += filter(is_candidate, matches(Place(path, "**/*")))
        else:
            found.append(path)
    return list(dict.fromkeys(found))


def matches(place: Place) -> list[Path]:
    return sorted(files_in(place))


def files_in(place: Place) -> Iterator[Path]:
    with suppress(OSError):  # a folder was removed meanwhile
        for path in place.folder.glob(place.pattern):
            # "._" files are the resource forks that macOS leaves on other disks.
            if not path.name.startswith("._") and os.path.isfile(path):  # noqa: PTH113 (Path.is_file can raise)
                yield path


def is_candidate(path: Path) -> bool:
    name = path.name.lower()
    for suffix in COMPRESSED:
        name = name.removesuffix(suffix)
    return name.endswith(SUFFIXES) and not name.endswith(SIDE_FILES)


def stamp_of(path: Path) -> str:
    """Changes whenever the file does. A database's newest rows are in a second file."""
    parts = []
    for file in (path,) if path.suffix == ".jsonl" else (path, wal_of(path.resolve())):
        with suppress(OSError):
            status = file.stat()
            parts.append(f"{status.st_ino} {status.st_size} {status.st_mtime_ns}")
    return ", ".join(parts)
