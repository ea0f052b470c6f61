"""All that the rules remember of earlier calls: one small CacheEntry for each thread and shared prefix.

An entry is stored as a list of its values, so a new field goes last and has a default.
"""

from collections.abc import Callable, Iterable
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from analysis.lineage import Step
from ingest.call import Segment
from ingest.positions import FIRST_RANK, Position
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
    # Each host, region and priced mode has a cache of its own.
    host: str | None = None
    mode: str | None = None
    # Of its segments, which do not repeat it here.
    scheme: str | None = None

    @property
    def cached(self) -> int:
        return self.read + self.write

    @property
    def fixed_segments(self) -> list[Segment]:
        return [segment for segment in self.segments or () if segment.name != "history"]


class Unread(Struct, array_like=True, omit_defaults=True, frozen=True, gc=False):
    """The stretch of a prompt that a call wrote and nothing has read so far."""

    pk: int
    at: datetime
    start: int
    end: int
    rank: str = FIRST_RANK


class Clock(Struct, array_like=True, omit_defaults=True, frozen=True, gc=False):
    """An entry's use by the app's real calls. Its pings are left out, because each policy sends its own."""

    used_at: datetime
    # After a pause: its seconds, and when the call that ended it began to answer. Until then it has not ended.
    slept: int = 0
    waking_until: datetime | None = None


class Doubt(Struct, array_like=True, frozen=True, gc=False):
    """A call that missed a tip. If a later call reads that tip, this one was a branch, and lost nothing."""

    pk: int
    at: datetime
    rank: str
    prompt: int
    has_other_cause: bool


class Start(NamedTuple):
    """A thread's first call: the prefix that it shared with others, or 0, and its own size."""

    prefix: int
    size: int


class CacheEntry(Struct, array_like=True, omit_defaults=True, frozen=True, gc=False):
    last: Seen
    unread: Unread | None = None
    # A call has read exactly this much and written nothing, so the size is a whole prefix.
    proven: bool = False
    # While calls that wrote this prefix had not begun to answer.
    busy_from: datetime | None = None
    busy_until: datetime | None = None
    # Misses in a row that neither the TTL nor parallel calls explain. For a thread's tip, 1 if its call was no hit.
    rewrites: int = 0
    # For an app: recent cached sizes (for a fingerprint, its reads), and a prefix that its calls
    # read and then add to.
    sizes: tuple[int, ...] = ()
    extended: int = 0
    # For an app: its calls since `unread` and `extended` were set.
    unread_age: int = 0
    extended_age: int = 0

    clock: Clock | None = None
    # Sizes of the prefixes above it in the tree, smallest first.
    bases: tuple[int, ...] = ()
    # For a thread's tip: what the thread first cached, the fix for its latest miss, and the calls that missed it.
    first_prompt: int = 0
    remedy: str | None = None
    doubts: tuple[Doubt, ...] = ()
    # The entry that it extended after a pause, and the pause. Writing the tip does not write that entry again.
    parent: Step | None = None
    # It can still be read, but is no longer expected to be.
    closed: bool = False
    # For a thread's latest tip: the others.
    branches: "tuple[CacheEntry, ...]" = ()
    # For an app: its latest first calls, and how many in a row have fallen short on an automatic cache.
    starts: tuple[Start, ...] = ()
    shortfalls: int = 0
    # For an app or a thread's tip: its recent calls with fingerprints of other schemes than the last one's.
    other_schemes: tuple[Seen, ...] = ()

    @property
    def renewed_at(self) -> datetime:
        """By any call, pings too."""
        return max(self.last.at, self.clock.used_at) if self.clock else self.last.at

    @property
    def used_at(self) -> datetime:
        return self.clock.used_at if self.clock and self.last.lapses_at else self.renewed_at


class Read(Struct, gc=False):
    """The call at `position` read an earlier write, up to `reach` tokens into the prompt."""

    position: Position
    write: Unread
    reach: int


def number_of_miss(pk: int) -> int:
    """Among reads, a call's number stands for its write, and this for its miss."""
    return -pk


Loader = Callable[[list[Key]], dict[Key, CacheEntry]]


class Memory:
    """Cache entries by key. It notes which were looked at, since those are what the results depend on."""

    def __init__(self, load: Loader) -> None:
        self.load = load
        self.entries: dict[Key, CacheEntry | None] = {}
        # The position of the call that is being judged, and of the last call that looked at each key.
        self.now = Position(EPOCH)
        self.touched: dict[Key, Position] = {}
        self.reads: list[Read] = []

    def prefetch(self, keys: Iterable[Key]) -> None:
        wanted = [key for key in set(keys) if key not in self.entries]
        self.entries |= dict.fromkeys(wanted) | self.load(wanted)

    def get(self, key: Key) -> CacheEntry | None:
        if key not in self.entries:
            self.entries[key] = self.load([key]).get(key)
        self.touched[key] = self.now
        return self.entries[key]

    def put(self, key: Key, entry: CacheEntry | None) -> None:
        self.touched[key] = self.now
        self.entries[key] = entry

    def credit(self, unread: Unread | None, read: int) -> Unread | None:
        """Credits a write with a read of the prompt's first `read` tokens. Returns what is still unread."""
        if unread is None or read <= unread.start:
            return unread
        self.reads.append(Read(self.now, unread, read))
        return replace(unread, start=read) if read < unread.end else None

    def clear(self, doubt: Doubt) -> None:
        """This goes back to the doubted call as a read does to a write."""
        self.reads.append(Read(self.now, Unread(number_of_miss(doubt.pk), doubt.at, 0, 1, doubt.rank), 1))
