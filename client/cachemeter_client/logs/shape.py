"""What every reader is made of. The package's `__init__` explains it."""

import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

Json = dict[str, Any]
Lines = Iterable[tuple[int, bytes]]
Sample = TypeVar("Sample")
Content = TypeVar("Content")


class Problem(ValueError):
    """Why something cannot be read. It never quotes the log, which holds prompts."""


class Unfinished(Problem):
    def __init__(self) -> None:
        super().__init__("the last line is half written")


class Refused(Problem):
    """The file is sound, but is not one that gives single calls."""


class NoCalls(Refused):
    """An agent's log in which no model has answered."""


class Found(NamedTuple):
    """A record, or why there is none. In a line log `place` counts lines, elsewhere records."""

    place: int
    result: Json | Problem


@dataclass
class Log:
    """The file that is being read. An upload has no path."""

    path: Path | None = None
    memory: Json = field(default_factory=dict)


class Place(NamedTuple):
    """A folder in which an agent keeps logs, and their glob pattern. The folder need not exist."""

    folder: Path
    pattern: str


@dataclass(frozen=True)
class Form(Generic[Sample, Content]):
    claims: Callable[[Sample], bool]
    read: Callable[[Content, Log], Iterator[Found]]


@dataclass(frozen=True)
class Reader:
    name: str
    title: str
    places: Callable[[], list[Place]]
    lines: Form[Json, Lines] | None = None
    document: Form[Json, Json] | None = None
    database: Form[set[str], sqlite3.Connection] | None = None
    # Whether `lines` can carry on in mid-file, from what it left in `log.memory`.
    resumes: bool = False


def folder_from(variable: str, default: str) -> Path:
    """The folder that an environment variable names, or else `default`, which may start with `~`."""
    return Path(os.environ.get(variable) or default).expanduser()


def dig(value: Any, *keys: str) -> Any:
    """The value at a path, or None."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
