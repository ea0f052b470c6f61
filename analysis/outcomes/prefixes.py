"""Remembers the shared prefixes that a call read or wrote, for analysis.outcomes.matching to find."""

from msgspec.structs import replace

from analysis.outcomes import starts
from analysis.outcomes.causes import REWRITES_THAT_RULE_OUT_PARALLEL
from analysis.outcomes.keys import app_key, fingerprint_key, near_keys, root_key, size_key, starts_key
from analysis.outcomes.kinds import Basis, Outcome, Verdict
from analysis.outcomes.memory import CacheEntry, Key, Memory, Unread
from analysis.outcomes.schemes import others_after
from analysis.outcomes.turn import Comparison, Turn

SIZES_KEPT = 8
# If an app remembered one write for ever, a late one would put all its later history out of date.
FORGET_AFTER_CALLS = 500


def likely_keys(turn: Turn) -> list[Key]:
    sizes = (
        [] if turn.automatic else [root_key(turn), starts_key(turn), size_key(turn, turn.seen.read), *near_keys(turn)]
    )
    return [app_key(turn), *sizes, *filter(None, [fingerprint_key(turn)])]


def remember(turn: Turn, memory: Memory, comparison: Comparison | None, verdict: Verdict) -> None:
    seen = turn.seen
    app = memory.get(app_key(turn))
    matched = comparison.entry if comparison else None
    is_hit = verdict.outcome == Outcome.HIT
    if key := fingerprint_key(turn):
        same = memory.get(key)
        unread = memory.credit(same.unread, seen.read) if same else None
        entry = next_entry(turn, same, verdict, unread)
        put(memory, key, replace(entry, sizes=with_size(same, seen.read if is_hit else 0)))
    if turn.automatic:
        entry = replace(next_entry(turn, app, verdict), other_schemes=others_after(seen, app))
        memory.put(app_key(turn), starts.with_automatic_call(turn, entry, app, verdict))
        return

    if seen.read:
        remember_read(turn, memory, app)
    if seen.write:
        entry = next_entry(turn, matched, verdict)
        proven = bool(matched and matched.proven and comparison and comparison.basis != Basis.SHARED)
        put(memory, size_key(turn, seen.cached), replace(entry, proven=proven, bases=turn.bases))
    unread = turn.written()
    extended = seen.read if is_hit and seen.write else 0
    unread_age = extended_age = 0
    if app and not unread and app.unread and app.unread_age < FORGET_AFTER_CALLS:
        unread, unread_age = app.unread, app.unread_age + 1
    if app and not extended and app.extended and app.extended_age < FORGET_AFTER_CALLS:
        extended, extended_age = app.extended, app.extended_age + 1
    sizes = with_size(app, seen.cached)
    entry = CacheEntry(
        turn.after(app),
        unread,
        sizes=sizes,
        extended=extended,
        unread_age=unread_age,
        extended_age=extended_age,
        other_schemes=others_after(seen, app),
    )
    memory.put(app_key(turn), entry)


def remember_read(turn: Turn, memory: Memory, app: CacheEntry | None) -> None:
    """The part that was read is a prefix in its own right, and its clock starts again."""
    seen = turn.seen
    key = size_key(turn, seen.read)
    known = memory.get(key)
    unread = memory.credit(known.unread, seen.read) if known else None
    if app and seen.write and not (known and known.unread):
        memory.credit(app.unread, seen.read)  # it was written together with another call's message
    last = replace(seen, write=0, ttl=known.last.ttl if known else seen.ttl)
    proven = not seen.write or bool(known and known.proven)
    put(memory, key, CacheEntry(last, unread, proven=proven, bases=known.bases if known else ()))


def keep_warm(turn: Turn, memory: Memory) -> None:
    """A call in a thread also renews the prefix that its fingerprints name."""
    if key := fingerprint_key(turn):
        same = memory.get(key)
        if same and turn.seen.read:
            put(memory, key, CacheEntry(turn.after(same), memory.credit(same.unread, turn.seen.read), sizes=same.sizes))
        else:
            put(memory, key, CacheEntry(turn.seen, turn.written(), sizes=same.sizes if same else ()))


def put(memory: Memory, key: Key, entry: CacheEntry) -> None:
    """Keeps the clock if analysis.outcomes.clocks has just moved it on, or if this call is only a ping."""
    before = memory.get(key)
    if before and before.clock and (before.clock.used_at == entry.last.at or entry.last.lapses_at):
        entry = replace(entry, clock=before.clock)
    memory.put(key, entry)


def with_size(entry: CacheEntry | None, size: int) -> tuple[int, ...]:
    sizes = entry.sizes if entry else ()
    return (*sizes, size)[-SIZES_KEPT:] if size else sizes


def next_entry(turn: Turn, before: CacheEntry | None, verdict: Verdict, unread: Unread | None = None) -> CacheEntry:
    entry = CacheEntry(turn.after(before), turn.written() or unread)
    if verdict.outcome == Outcome.HIT:
        return entry
    rewrites = before.rewrites if before and verdict.outcome != Outcome.TTL_EXPIRED else 0
    if verdict.outcome in (Outcome.PREFIX_CHANGED, Outcome.UNEXPLAINED):
        rewrites = min(rewrites + 1, REWRITES_THAT_RULE_OUT_PARALLEL)
    if before and before.busy_until and turn.seen.at < before.busy_until:
        busy_from, busy_until = before.busy_from, max(before.busy_until, turn.answers_at)
    else:
        busy_from, busy_until = turn.seen.at, turn.answers_at
    return replace(entry, busy_from=busy_from, busy_until=busy_until, rewrites=rewrites)
