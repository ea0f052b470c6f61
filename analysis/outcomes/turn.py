"""A call as the rules see it, and what it can be compared with."""

import math
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from analysis.lineage import PAUSE, Lineage
from analysis.outcomes.kinds import FAILED, SMALLEST_MISS, Basis, Outcome, Verdict
from analysis.outcomes.memory import CacheEntry, Clock, Key, Seen, Unread
from ingest.call import TTL_SECONDS, Call, Reported, Segment
from ingest.positions import FIRST_RANK, Position
from pricing.book import NO_MODEL, Model

# No model begins to answer much sooner, so this stands in when a call has no timing.
QUICKEST_ANSWER_MS = 500
# Tiers that are served apart from the standard one. A batch shares its cache.
MODES = ("fast", "ultrafast", "priority", "flex")


class Comparison(Struct, gc=False):
    basis: Basis
    entry: CacheEntry
    expected: int
    # False for a branch that leaves from the middle of the entry.
    continues: bool = True
    # If the entry's fingerprints have another scheme: an earlier call whose own can be compared.
    peer: Seen | None = None


def shortest_ttl(call: Call, model: Model) -> int:
    """With several TTLs in one prompt, the shortest is the first to be missed."""
    unstated = TTL_SECONDS[call.ttl] if call.ttl else model.cache.ttl
    own = call.own or call
    if not own.split:
        return TTL_SECONDS[call.write_ttl] if call.write_ttl and own is call else unstated
    stated = [TTL_SECONDS[ttl] for ttl in own.split]
    return min(*stated, unstated) if own.write > sum(own.split.values()) else min(stated)


def segments_to_keep(call: Call) -> list[Segment] | None:
    """Without what only says where a change was, which would make cache entries several times as large."""
    if not call.segments or not call.scheme:
        return call.segments
    return [replace(segment, scheme=None, blocks=None, names=None) for segment in call.segments]


class Turn:
    __slots__ = (
        *("automatic", "bases", "cache", "call", "lineage", "model"),
        *("position", "rescued", "seen", "settled", "thread_keys"),
    )

    def __init__(self, call: Call, model: Model, rank: str = FIRST_RANK) -> None:
        own = call.own or call
        read, write, prompt = own.read, own.write, own.fresh + own.read + own.write
        self.call, self.model, self.cache = call, model, model.cache
        self.position = Position(call.started_at, rank)
        self.automatic = model.cache.is_automatic_for(call)
        # The rules fill these in. `rescued` is the tokens that it could read only thanks to a warm-up or a ping.
        self.rescued = 0
        self.bases: tuple[int, ...] = ()
        self.lineage: Lineage | None = None
        self.seen = Seen(
            call.pk or 0,
            call.started_at,
            model.family,
            prompt,
            read,
            prompt - read if self.automatic else write,  # an automatic cache keeps the whole prompt, for nothing
            shortest_ttl(call, model),
            segments_to_keep(call),
            None,
            call.host or call.region,
            call.tier if call.tier in MODES else None,
            call.scheme,
        )
        # The outcome, if it needs no other call.
        self.settled = None if (read or write) and call.reported else self.outside_the_cache()
        self.thread_keys = self.find_thread()

    @classmethod
    def of_faulty(cls, call: Call, rank: str) -> "Turn":
        """Keeps the call's counts and labels, but nothing that could be priced or compared."""
        bare = replace(call, own=None, parts=None, split=None, write_ttl=None, ttl=None, segments=None)
        turn = cls(bare, NO_MODEL, rank)
        turn.settled = FAILED
        return turn

    def outside_the_cache(self) -> Verdict | None:
        if self.call.reported == Reported.NOTHING:
            return Verdict(Outcome.UNKNOWN)
        if self.seen.prompt < self.cache.minimum:
            return Verdict(Outcome.TOO_SHORT, confirmed=True, expected=self.cache.minimum)
        if self.automatic:
            return None
        return Verdict(Outcome.UNKNOWN if self.call.reported == Reported.READS else Outcome.NOT_CACHED)

    @property
    def answers_at(self) -> datetime:
        call = self.call
        return call.started_at + timedelta(milliseconds=call.first_token_ms or call.duration_ms or QUICKEST_ANSWER_MS)

    @property
    def rounding(self) -> int:
        """How far a read can be from the size of the entry that it names."""
        return SMALLEST_MISS + self.cache.step - 1 if self.automatic else 0

    @property
    def is_compacted(self) -> bool:
        return bool(self.call.compacted) or self.call.miss_reason == "context_compacted"

    @property
    def is_routed(self) -> bool:
        """Any of several hosts may have served it, and it does not say which."""
        return self.model.provider == "openrouter" and not self.call.host

    @property
    def has_thread(self) -> bool:
        return self.thread_keys[1] is not None

    @property
    def history(self) -> Segment | None:
        return next((segment for segment in self.call.segments or () if segment.name == "history"), None)

    def find_thread(self) -> tuple[Key | None, Key | None]:
        """Where the thread's previous call is remembered, and where this one will be."""
        call = self.call
        if call.conversation:
            key = "thread", call.conversation, call.agent
            return key, key
        if call.segments and (history := self.history):
            grew = history.extends and history.extends != history.hash
            previous = self.in_scheme("history", call.app, history.extends) if grew else None
            return previous, self.in_scheme("history", call.app, history.hash)
        return None, None

    def in_scheme(self, *key: str | None) -> Key:
        """For a key that has hashes in it."""
        return (*key, self.seen.scheme) if self.seen.scheme else key

    def after(self, earlier: CacheEntry | None) -> Seen:
        """A read renews the TTL that the latest write chose."""
        if earlier and not self.seen.write and not self.automatic and earlier.last.ttl != self.seen.ttl:
            return replace(self.seen, ttl=earlier.last.ttl)
        return self.seen

    def seen_up_to(self, size: int) -> Seen:
        """As a call that read just that prefix."""
        return replace(self.seen, prompt=size, read=size, write=0, segments=None)

    def seconds_since(self, entry: CacheEntry) -> int:
        return math.ceil((self.seen.at - entry.used_at).total_seconds())

    def is_within_life(self, entry: CacheEntry) -> bool:
        return (self.seen.at - entry.renewed_at).total_seconds() <= entry.last.ttl

    def finds_waking(self, entry: CacheEntry) -> bool:
        return bool(entry.clock and entry.clock.waking_until and self.seen.at < entry.clock.waking_until)

    def clock_after(self, entry: CacheEntry | None) -> Clock:
        at = self.seen.at
        if entry is None:
            return Clock(at)
        if self.call.kind == "keep_warm":
            return Clock(entry.used_at)
        if entry.clock and self.finds_waking(entry):
            return replace(entry.clock, used_at=at)
        pause = self.seconds_since(entry)
        return Clock(at, pause, self.answers_at) if pause > PAUSE else Clock(at)

    def note_warming(self, earlier: CacheEntry | None) -> None:
        """`earlier` is the entry that this call read."""
        last, seen = earlier.last if earlier else None, self.seen
        if self.call.kind:
            renewed = last and not seen.write and (last.lapses_at or last.at + timedelta(seconds=last.ttl))
            self.seen = replace(seen, lapses_at=renewed or seen.at)
        elif last and last.lapses_at and seen.at > last.lapses_at:
            self.rescued = min(seen.read, last.cached)

    def written(self) -> Unread | None:
        seen = self.seen
        if self.automatic or not seen.write:
            return None
        return Unread(seen.pk, seen.at, seen.read, seen.cached, self.position.rank)
