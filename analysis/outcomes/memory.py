"""All that the rules remember of earlier calls: one small Trace for each thread and shared prefix.

Traces are stored by position, so a new field goes last and has a default.
"""

from collections.abc import Callable, Iterable
from datetime import datetime

from msgspec import Struct

from ingest.call import Segment
from ingest.values import EPOCH

Key = tuple[str | int | None, ...]


class Seen(Struct, array_like=True, omit_defaults=True, frozen=True, gc=False):
    """A call, as far as the next one needs to know it."""

    pk: int
    at: datetime
    model: str
    prompt: int
    read: int
    write: int
    # Seconds, of its own write; for a call that wrote nothing, of the latest write before it.
    ttl: int
    segments: list[Segment] | None = None
    # Of a call made only for the cache: when the entry would have expired without such calls.
    lapses_at: datetime | None = None

    @property
    def cached(self) -> int:
        return self.read + self.write

    @property
    def fixed_segments(self) -> list[Segment]:
        return [segment for segment in self.segments or () if segment.name != "history"]


class Unread(Struct, array_like=True, frozen=True, gc=False):
    """The stretch of a prompt that a call wrote and nothing has read so far."""

    pk: int
    at: datetime
    start: int
    end: int


class Trace(Struct, array_like=True, omit_defaults=True, frozen=True, gc=False):
    last: Seen
    unread: Unread | None = None
    # A call has read exactly this much and written nothing, so the size is a whole prefix.
    proven: bool = False
    # While calls that wrote this prefix had not begun to answer.
    busy_from: datetime | None = None
    busy_until: datetime | None = None
    # Misses in a row that neither the TTL nor parallel calls explain.
    rewrites: int = 0
    # For an app: recent cached sizes (reads, if its cache is automatic), and a prefix that its calls
    # read and then add to.
    sizes: tuple[int, ...] = ()
    extended: int = 0
    # For an app: its calls since `unread` and `extended` were set.
    unread_age: int = 0
    extended_age: int = 0


Loader = Callable[[list[Key]], dict[Key, Trace]]


class Memory:
    """Traces by key. It notes which were looked at, since those are what the results depend on."""

    def __init__(self, load: Loader = lambda keys: {}) -> None:
        self.load = load
        self.traces: dict[Key, Trace | None] = {}
        # The time of the call that is being judged, and of the last call that looked at each key.
        self.now = EPOCH
        self.touched: dict[Key, datetime] = {}
        # Which earlier writes were read: when, the write, and how far into the prompt.
        self.claims: list[tuple[datetime, Unread, int]] = []

    def prefetch(self, keys: Iterable[Key]) -> None:
        wanted = [key for key in set(keys) if key not in self.traces]
        self.traces |= dict.fromkeys(wanted) | self.load(wanted)

    def get(self, key: Key) -> Trace | None:
        if key not in self.traces:
            self.traces[key] = self.load([key]).get(key)
        self.touched[key] = self.now
        return self.traces[key]

    def put(self, key: Key, trace: Trace) -> None:
        self.touched[key] = self.now
        self.traces[key] = trace

    def claim(self, unread: Unread | None, read: int) -> Unread | None:
        """Credits a write with a read of the prompt's first `read` tokens. Returns what is still unread."""
        if unread is None or read <= unread.start:
            return unread
        self.claims.append((self.now, unread, read))
        return Unread(unread.pk, unread.at, read, unread.end) if read < unread.end else None
