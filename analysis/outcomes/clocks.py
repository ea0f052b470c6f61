"""Finds a call's lineage, and renews the prefixes on it."""

from msgspec.structs import replace

from analysis.lineage import NEVER, PAUSE, SMALLEST_TAIL, Lineage, Step
from analysis.outcomes.changes import first_difference
from analysis.outcomes.keys import fingerprint_key, root_key, size_key
from analysis.outcomes.kinds import Basis, Outcome, Verdict
from analysis.outcomes.memory import CacheEntry, Key, Memory
from analysis.outcomes.starts import known_starts
from analysis.outcomes.threads import parent_wanted
from analysis.outcomes.turn import Comparison, Turn

# Stands for a prefix that a thread may share, but that no call has yet read by itself.
UNKNOWN_BASE = 0
MOST_BASES = 3
RECOVERABLE = (Outcome.TTL_EXPIRED, Outcome.PARALLEL_START)


def bases_of(turn: Turn, comparison: Comparison | None, verdict: Verdict, memory: Memory) -> tuple[int, ...]:
    """The sizes of the prefixes above the call's own entry that other calls may use too, smallest first."""
    seen = turn.seen
    if comparison and comparison.basis == Basis.THREAD:
        tip = comparison.entry
        is_fixed = caches_only_a_prefix(turn, tip)
        if comparison.continues and not verdict.missed_tokens and not is_fixed:
            return tip.bases
        has_changed = bool(verdict.missed_tokens) and verdict.outcome not in RECOVERABLE
        above = [] if seen.model != tip.last.model else tip.bases
        sizes = {size for size in above if size <= seen.read or (not has_changed and comparison.continues)}
        if is_fixed and not has_changed:
            sizes.add(seen.cached)
    else:
        named = memory.get(size_key(turn, seen.read)) if seen.read else None
        sizes = set(named.bases[:1]) if named else set()
        if verdict.missed_tokens:
            sizes.add(seen.read + verdict.missed_tokens)
    ordered = sorted({*sizes, seen.read} - {UNKNOWN_BASE})
    if len(ordered) > MOST_BASES:
        del ordered[1:-2]
    return tuple(ordered) or (UNKNOWN_BASE,)


def caches_only_a_prefix(turn: Turn, tip: CacheEntry) -> bool:
    """Its marker stays put as its history goes on, so its tip is the same entry that other threads use."""
    return turn.seen.cached == tip.last.cached and turn.seen.prompt - turn.seen.cached >= SMALLEST_TAIL


def lineage_of(turn: Turn, comparison: Comparison | None, verdict: Verdict, memory: Memory) -> Lineage | None:
    """None for the usual call, which reads the whole of a prompt that was just used, and would under any policy."""
    if comparison and comparison.basis == Basis.THREAD:
        return lineage_in_thread(turn, comparison, verdict, memory)
    return lineage_on_prefix(turn, comparison, verdict, memory)


def lineage_in_thread(turn: Turn, comparison: Comparison, verdict: Verdict, memory: Memory) -> Lineage | None:
    seen, tip = turn.seen, comparison.entry
    pause = turn.seconds_since(tip)
    if pause <= PAUSE and comparison.continues and tip.last.prompt - seen.read < SMALLEST_TAIL:
        return None
    own = Step(seen.read + verdict.missed_tokens, idle_seconds(turn, tip, not verdict.missed_tokens, is_shared=False))
    steps, stranded, continued = [own], 0, Step(tip.last.cached, pause)
    if caches_only_a_prefix(turn, tip) and (shared := memory.get(size_key(turn, seen.cached))):
        idle = idle_seconds(turn, shared, not verdict.missed_tokens, is_shared=True)
        if not verdict.missed_tokens or not turn.is_within_life(shared):
            steps = [Step(own.tokens, pause), Step(own.tokens, min(idle, own.idle))]
            continued = Step(seen.cached, turn.seconds_since(shared))
    elif parent := parent_wanted(turn, tip, verdict):
        # Only the last turn has changed. What is left was alive only if the tip's own call could read it.
        stranded = parent.tokens if parent.tokens > seen.read else 0
        steps = [Step(parent.tokens, max(parent.idle, own.idle))]
    steps += steps_above(turn, memory, steps[0].tokens, pause if turn.is_within_life(tip) else 0)
    if not comparison.continues:
        return Lineage(steps, ttl=tip.last.ttl)
    repeated = tip.last.prompt if seen.prompt > tip.last.prompt else 0
    return Lineage(steps, continued, repeated, tip.last.ttl, stranded)


def lineage_on_prefix(turn: Turn, comparison: Comparison | None, verdict: Verdict, memory: Memory) -> Lineage | None:
    seen = turn.seen
    tokens = seen.read + verdict.missed_tokens
    entry = entry_named(turn, memory)
    if comparison and (verdict.missed_tokens or comparison.basis == Basis.FINGERPRINT):
        entry = comparison.entry
    if not tokens:
        return lineage_of_a_cold_start(turn, memory)
    idle = pause = ttl = 0  # with no entry, calls that we have not seen wrote the prefix
    if entry:
        idle = idle_seconds(turn, entry, not verdict.missed_tokens, is_shared=True)
        pause, ttl = turn.seconds_since(entry), entry.last.ttl
    if verdict.outcome == Outcome.PARALLEL_START and idle <= ttl:
        idle = NEVER  # the first of these calls found no entry at all
    starts_a_thread = turn.has_thread and seen.cached > tokens
    if verdict.outcome == Outcome.HIT and idle <= PAUSE and not starts_a_thread:
        return None
    steps = [Step(tokens, idle), *steps_above(turn, memory, tokens, 0)]
    return Lineage(steps, ttl=ttl) if starts_a_thread else Lineage(steps, Step(tokens, pause), ttl=ttl)


def lineage_of_a_cold_start(turn: Turn, memory: Memory) -> Lineage:
    """While the app has shown no shared prefix, it may yet have one that is never warm enough to be read."""
    root = None if known_starts(turn, memory) else memory.get(root_key(turn))
    if root is None:
        return Lineage([])
    return Lineage([Step(UNKNOWN_BASE, idle_seconds(turn, root, was_read=False, is_shared=True))], ttl=root.last.ttl)


def entry_named(turn: Turn, memory: Memory) -> CacheEntry | None:
    """What a thread's first call read. A prefix that is new to us was written as the start of a longer prompt."""
    if not turn.seen.read:
        return None
    return memory.get(size_key(turn, turn.seen.read)) or memory.get(root_key(turn))


def steps_above(turn: Turn, memory: Memory, below: int, idle_if_new: int) -> list[Step]:
    """A prefix that was alive and yet was not read is no part of this prompt."""
    steps = []
    for size in reversed(turn.bases):
        entry = memory.get(size_key(turn, size)) if 0 < size < below else None
        was_read = size <= turn.seen.read
        if entry and (was_read or not turn.is_within_life(entry)):
            steps.append(Step(size, idle_seconds(turn, entry, was_read, is_shared=True)))
        elif not entry and was_read and 0 < size < below:
            steps.append(Step(size, idle_if_new))
    return steps


def idle_seconds(turn: Turn, entry: CacheEntry, was_read: bool, is_shared: bool) -> int:
    if was_read and not turn.is_within_life(entry):
        # Unseen calls keep a shared prefix warm. A thread was only lucky, since a TTL is a floor.
        return 0 if is_shared else entry.last.ttl
    if is_shared and entry.clock and turn.finds_waking(entry):
        return min(entry.clock.slept, entry.last.ttl) if was_read else entry.clock.slept
    return turn.seconds_since(entry)


def renew(turn: Turn, memory: Memory) -> None:
    """Restarts the clock of each prefix that the call read or wrote again."""
    seen = turn.seen
    for size in turn.bases:
        key = size_key(turn, size) if size else root_key(turn)
        entry = memory.get(key)
        clock = turn.clock_after(entry)
        if entry is None:
            memory.put(key, CacheEntry(turn.seen_up_to(size), clock=clock))
            continue
        last, was_written = entry.last, seen.write and not 0 < size <= seen.read
        if last.at.day != seen.at.day:  # or a late call that made the entry would matter for ever
            last = replace(turn.seen_up_to(size), ttl=last.ttl)
        if was_written and last.ttl != seen.ttl:
            last = replace(last, ttl=seen.ttl)
        memory.put(key, replace(entry, last=last, clock=clock))
    fingerprint = fingerprint_key(turn)
    if fingerprint and (entry := memory.get(fingerprint)):
        memory.put(fingerprint, replace(entry, clock=turn.clock_after(entry)))


def keys_if_cached(turn: Turn) -> tuple[Key | None, Key | None, Key]:
    """Of the thread's previous call, of this one, and of the prefix. They are apart from those of real entries."""
    previous_key, next_key = (key and ("not cached", *key) for key in turn.thread_keys)
    prefix_key = fingerprint_key(turn) or (turn.call.app, turn.seen.model)
    return previous_key, next_key, ("not cached", *prefix_key)


def lineage_if_cached(turn: Turn, memory: Memory) -> Lineage:
    """For a call with no markers. Its last step is the app's fixed prefix, whose size the replay assumes."""
    seen, steps = turn.seen, []
    previous_key, next_key, key = keys_if_cached(turn)
    earlier = memory.get(previous_key) if previous_key else None
    repeated = None
    if earlier:
        repeated = earlier.last.prompt if repeats(turn, earlier) else 0
        steps.append(Step(repeated, turn.seconds_since(earlier)))
    if next_key:
        memory.put(next_key, CacheEntry(seen))

    prefix = memory.get(key)
    memory.put(key, CacheEntry(seen, clock=turn.clock_after(prefix)))
    if prefix is None:
        return Lineage([*steps, Step(0, NEVER)], Step(0, NEVER), repeated)
    steps.append(Step(0, idle_seconds(turn, prefix, was_read=False, is_shared=True)))
    return Lineage(steps, Step(0, turn.seconds_since(prefix)), repeated)


def repeats(turn: Turn, earlier: CacheEntry) -> bool:
    seen, last = turn.seen, earlier.last
    has_grown = seen.model == last.model and seen.prompt > last.prompt
    return has_grown and not first_difference(last, seen, in_thread=True)
