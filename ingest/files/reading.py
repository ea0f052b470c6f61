"""What the file readers share."""

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from cachemeter_client.logs import shape
from ingest.call import DEFAULT_APP, FROM_OPTION, MAX_TAGS, NEVER_STORED, Call
from ingest.files.gauge import Gauge
from ingest.merge import encode
from ingest.values import EPOCH, Rejected, parse_json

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
    user: str | None = None
    tags: dict[str, str] = field(default_factory=dict)
    now: datetime = field(default_factory=lambda: datetime.now(UTC))
    is_upload: bool = False
    # Set by `read_file` for an upload.
    gauge: Gauge | None = None


class Found(NamedTuple):
    """A call, or why there is none. In a JSON document `place` counts records, elsewhere lines."""

    place: int
    result: Call | Rejected
    unit: str = "line"


class NotUsage(Rejected):
    """The file holds something else."""


class NoCalls(NotUsage):
    """An agent's log in which no model has answered."""


class Unfinished(Rejected):
    def __init__(self) -> None:
        super().__init__("the last line is half written")


def as_rejection(problem: shape.Problem) -> Rejected:
    if isinstance(problem, shape.Unfinished):
        return Unfinished()
    if isinstance(problem, shape.NoCalls):
        return NoCalls(str(problem))
    if isinstance(problem, shape.Refused):
        return NotUsage(str(problem))
    return Rejected(str(problem))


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
    and then the chosen app, user and tags, so that choosing them later changes no id.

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
            yield item._replace(result=with_choices(call, options)) if isinstance(call, Call) else item


def with_choices(call: Call, options: Options) -> Call | Rejected:
    """What a row says of itself stands."""
    if options.app and call.app == DEFAULT_APP:
        call.app, call.app_from = options.app, FROM_OPTION
    call.user = call.user or options.user
    if options.tags:
        call.tags = dict(sorted((options.tags | (call.tags or {})).items()))
        if len(call.tags) > MAX_TAGS:
            return Rejected(f"with the chosen tags it would have {len(call.tags)}, and {MAX_TAGS} is the most")
    return call


def as_released(call: Call) -> Call:
    """The call as release 0.2.0 read it: a file that it imported must keep its ids."""
    return replace(call, **(call.misread or {}) | NEVER_READ)
