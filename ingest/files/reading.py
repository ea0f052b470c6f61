"""What the file readers share."""

import hashlib
import sqlite3
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from typing import IO, Any, NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from ingest.call import DEFAULT_APP, FROM_FOLDER, FROM_OPTION, NEVER_STORED, Call
from ingest.merge import encode
from ingest.values import EPOCH, Rejected, parse_json

MAX_LINE = 64 * 1024 * 1024
Lines = Iterable[tuple[int, bytes]]
T = TypeVar("T")

# Fields that release 0.2.0 did not have.
NEVER_READ: dict[str, Any] = dict.fromkeys(
    ("user", "coding_agent", "host", "source", "undated", "search_context", *NEVER_STORED)
)
COUNT_REPEAT = "INSERT INTO seen VALUES (?, 1) ON CONFLICT (digest) DO UPDATE SET n = n + 1 RETURNING n"


@dataclass(frozen=True)
class Options:
    app: str | None = None
    date_order: str | None = None
    zone: tzinfo = UTC
    growing: bool = False
    now: datetime = field(default_factory=lambda: datetime.now(UTC))


class Found(NamedTuple):
    """A call, or why there is none. In a JSON document `place` counts records, elsewhere lines."""

    place: int
    result: Call | Rejected
    unit: str = "line"


class NotUsage(Rejected):
    """The file holds something else."""


class Unfinished(Rejected):
    def __init__(self) -> None:
        super().__init__("the last line is half written")


class Recent(OrderedDict[str, T]):
    """Remembers only the latest entries, so that memory stays flat in a file of any length."""

    LIMIT = 5000

    def put(self, key: str, value: T) -> T | None:
        """Returns the value that fell out, if any."""
        self[key] = value
        return self.popitem(last=False)[1] if len(self) > self.LIMIT else None


def numbered_lines(stream: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    number = 0
    while chunk := stream.readline(MAX_LINE):
        if len(chunk) == MAX_LINE:
            raise Rejected(f"line {number + 1:,} is over {MAX_LINE >> 20} MB long")
        for line in chunk.splitlines(keepends=True) if b"\r" in chunk else (chunk,):
            number += 1
            if not line.isspace():
                yield number, line


def parse_line(line: bytes, decoder: "msgspec.json.Decoder[T]") -> T:
    try:
        return decoder.decode(line)
    except (ValueError, RecursionError):
        try:
            converted: T = msgspec.convert(parse_json(line), decoder.type)
        except msgspec.ValidationError as error:
            raise Rejected(str(error)) from None
        except Rejected:
            if not line.endswith((b"\n", b"\r")):
                raise Unfinished from None
            raise
        return converted


def completed(found: Iterable[Found], options: Options) -> Iterator[Found]:
    """Gives each call without an id one made from its content, so that an import can be repeated,
    and then the default app, so that choosing one later changes no id.

    Identical rows are different calls, so they are numbered, in a temporary table on disk. A row with
    no time says too little about itself, so its id also depends on the rows before it.
    """
    history = hashlib.blake2b(digest_size=16)
    with closing(sqlite3.connect("")) as scratch:
        scratch.execute("CREATE TABLE seen (digest TEXT PRIMARY KEY, n INTEGER) WITHOUT ROWID")
        for item in found:
            if isinstance(call := item.result, Call) and not call.id and not call.request_id:
                released = as_released(call)
                is_undated = released.started_at is options.now
                content = encode(replace(released, started_at=EPOCH) if is_undated else released)
                if is_undated and not call.once_refused:
                    history.update(content)
                    call.id = f"row:{history.hexdigest()}"
                else:
                    # A row that was once refused stays out of the history, or the rows after it would get new ids.
                    before = history.digest() if is_undated else b""
                    digest = hashlib.blake2b(before + content, digest_size=16).hexdigest()
                    call.id = f"row:{digest}:{scratch.execute(COUNT_REPEAT, [digest]).fetchone()[0]}"
            if isinstance(call, Call) and options.app and call.app == DEFAULT_APP:
                call.app, call.app_from = options.app, FROM_OPTION
            yield item


def with_app_origin(found: Iterable[Found], options: Options) -> Iterator[Found]:
    """For an agent's log, which names no app of its own."""
    for item in found:
        if isinstance(item.result, Call):
            item.result.app_from = FROM_OPTION if options.app else FROM_FOLDER
        yield item


def as_released(call: Call) -> Call:
    """The call as release 0.2.0 read it: a file that it imported must keep its ids."""
    return replace(call, **(call.misread or {}) | NEVER_READ)


def folder_name(path: str | None) -> str | None:
    """The last part of a working directory, from any system."""
    return path.replace("\\", "/").rstrip("/").rpartition("/")[2] if path else None
