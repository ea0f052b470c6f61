"""A conversation's entries form a tree. Only its tips are kept, the latest first, each with the prefixes above it.

Branches, subagents with no id, an id that is used again and a skewed clock are all further tips.
"""

from datetime import timedelta

from msgspec.structs import replace

from analysis.lineage import PAUSE, Step
from analysis.outcomes.kinds import Basis, Outcome, Verdict
from analysis.outcomes.memory import CacheEntry, Doubt, Memory
from analysis.outcomes.schemes import others_after, peer_of
from analysis.outcomes.turn import Comparison, Turn
from ingest.telemetry import is_side_call, names_only_a_kind

MOST_TIPS = 8
MOST_DOUBTS = 8
# A tip is forgotten once its conversation has gone on without it for this long.
GIVEN_UP_AFTER = timedelta(hours=13)
# Shares of a tip's prompt. A little shorter is an edit, as when thinking is dropped. Much shorter is a compaction.
EDITED_ABOVE, COMPACTED_BELOW = 0.95, 0.7
# Between the two, a prompt up to this many times the thread's first has too little history to be an edit.
NEW_THREAD_UP_TO = 1.5
# Of two tips as near in size as this, the later is the likelier.
ABOUT_AS_LARGE = 0.9


def tips_of(thread: CacheEntry) -> list[CacheEntry]:
    return [thread, *thread.branches]


def find(turn: Turn, thread: CacheEntry) -> Comparison | None:
    """The tip that the call read, else the one that it should have read. None if it starts a thread of its own."""
    seen = turn.seen
    is_pooled = names_only_a_kind(turn.call)
    has_one_tip = not thread.branches and not is_pooled
    if has_one_tip and seen.read >= thread.last.cached and seen.model == thread.last.model:
        return carrying_on(turn, thread)
    tips = tips_of(thread)
    for tip in tips:
        if was_read(turn, tip) and not was_left_behind(turn, tip):
            return carrying_on(turn, tip)

    open_tips = [tip for tip in tips if not tip.closed]
    if turn.is_compacted:
        return carrying_on(turn, open_tips[0])
    candidates = [tip for tip in open_tips if could_extend(turn, tip)]
    if is_pooled:
        candidates = [tip for tip in candidates if has_lost_history(turn, tip)]
    if candidates:
        largest = max(tip.last.prompt for tip in candidates)
        return carrying_on(turn, next(tip for tip in candidates if tip.last.prompt >= largest * ABOUT_AS_LARGE))
    for tip in tips:
        if reads_inside(turn, tip):
            return Comparison(Basis.THREAD, tip, seen.read, continues=False)
    if is_pooled:
        return None
    main = max(open_tips, key=lambda tip: tip.last.prompt)
    return carrying_on(turn, main) if looks_compacted(turn, main) else None


def carrying_on(turn: Turn, tip: CacheEntry) -> Comparison:
    expected = min(tip.last.prompt, turn.seen.prompt) if turn.automatic else tip.last.cached
    return Comparison(Basis.THREAD, tip, expected, peer=peer_of(turn.seen, tip))


def was_read(turn: Turn, tip: CacheEntry) -> bool:
    """A read names its entry by its size."""
    return turn.seen.model == tip.last.model and abs(turn.seen.read - tip.last.cached) <= turn.rounding


def was_left_behind(turn: Turn, tip: CacheEntry) -> bool:
    """The thread went on from this tip with another model, host or prompt, and has now come back to it.

    A branch would not fit between the two in size, except by chance.
    """
    shortest = tip.last.prompt * EDITED_ABOVE
    return any(doubt.has_other_cause and shortest <= doubt.prompt <= turn.seen.prompt for doubt in tip.doubts)


def reads_inside(turn: Turn, tip: CacheEntry) -> bool:
    """The call read some of the tip's history, and not only a prefix that any thread could share."""
    return turn.seen.model == tip.last.model and turn.seen.read + turn.rounding >= tip.first_prompt > 0


def could_extend(turn: Turn, tip: CacheEntry) -> bool:
    seen, last = turn.seen, tip.last
    if tip.busy_until and seen.at < tip.busy_until and seen.read >= last.read:
        return False  # a sibling: the tip's call had yet to answer
    if seen.prompt >= last.prompt:
        return True
    if reads_inside(turn, tip):
        return False  # it went back, and took another turn
    if seen.prompt >= last.prompt * EDITED_ABOVE:
        return True
    return seen.prompt >= last.prompt * COMPACTED_BELOW and seen.prompt > tip.first_prompt * NEW_THREAD_UP_TO


def has_lost_history(turn: Turn, tip: CacheEntry) -> bool:
    """Where all subagents of a kind share a thread, a call that read no tip is most likely another's. Not this one."""
    is_too_long_to_be_new = turn.seen.prompt > tip.first_prompt * NEW_THREAD_UP_TO
    is_alike = turn.seen.model == tip.last.model and not is_side_call(turn.call)
    return is_alike and is_too_long_to_be_new and not reads_inside(turn, tip)


def looks_compacted(turn: Turn, tip: CacheEntry) -> bool:
    seen = turn.seen
    starts_again = min(seen.prompt, tip.first_prompt) >= max(seen.prompt, tip.first_prompt) * ABOUT_AS_LARGE
    return seen.model == tip.last.model and seen.prompt < tip.last.prompt * COMPACTED_BELOW and not starts_again


def grow(
    turn: Turn, thread: CacheEntry | None, comparison: Comparison | None, verdict: Verdict, memory: Memory
) -> CacheEntry:
    """The thread with this call's entry as its latest tip."""
    seen = turn.seen
    parent = comparison.entry if comparison and comparison.basis == Basis.THREAD else None
    unread = None
    if parent and parent.last.model == seen.model:
        unread = memory.credit(parent.unread, seen.read)
    extended = parent if comparison and comparison.continues else None
    first_prompt = seen.cached
    if parent:
        first_prompt = parent.first_prompt or parent.last.cached  # release 0.2.0 stored none
    tip = CacheEntry(
        turn.after(parent),
        turn.written() or unread,
        busy_until=turn.answers_at,
        rewrites=int(verdict.outcome != Outcome.HIT),
        clock=turn.clock_after(extended) if turn.call.kind else None,
        bases=turn.bases,
        first_prompt=first_prompt,
        remedy=verdict.remedy,
        parent=parent_after(turn, extended, verdict) if extended and turn.lineage else None,
        other_schemes=others_after(seen, extended),
    )
    if thread is None:
        return tip
    if extended is thread and not (thread.branches or thread.doubts or verdict.missed_tokens):
        return tip

    others = []
    for other in tips_of(thread):
        if other is extended and not verdict.missed_tokens:
            clear_doubts(turn, other, memory)
        elif other is extended:
            others.append(doubted(turn, other, verdict, memory))
        elif other is parent:
            others.append(replace(other, unread=unread, bases=turn.bases))
        elif extended and extended is not thread and other.last.prompt < extended.last.prompt * COMPACTED_BELOW:
            others.append(replace(other, closed=True))  # side work, from which the thread has come back
        else:
            others.append(other)
    return replace(tip, branches=worth_keeping(turn, thread, others))


def parent_wanted(turn: Turn, tip: CacheEntry, verdict: Verdict) -> Step | None:
    """The entry before the tip, if the call read just that, or missed it because it had expired."""
    parent = tip.parent
    if parent is None or parent.tokens >= tip.last.cached or parent.tokens > turn.seen.cached:
        return None
    if turn.seen.read == parent.tokens:
        return parent
    is_a_guess = verdict.outcome == Outcome.PREFIX_CHANGED and not verdict.confirmed
    has_expired = parent.idle > tip.last.ttl and turn.seen.read < parent.tokens
    return parent if is_a_guess and has_expired else None


def parent_after(turn: Turn, tip: CacheEntry, verdict: Verdict) -> Step | None:
    pause = turn.seconds_since(tip)
    if parent := parent_wanted(turn, tip, verdict):
        return Step(parent.tokens, max(parent.idle, pause))
    if pause > PAUSE and verdict.outcome in (Outcome.HIT, Outcome.TTL_EXPIRED):
        return Step(tip.last.cached, pause if verdict.missed_tokens else min(pause, tip.last.ttl))
    return None


def doubted(turn: Turn, tip: CacheEntry, verdict: Verdict, memory: Memory) -> CacheEntry:
    """A tip that was missed stays, in case the miss turns out to have been a branch."""
    if verdict.outcome != Outcome.COMPACTED:
        for earlier in tip.doubts:
            memory.clear(earlier)  # an open tip's are guesses at compaction, and the thread has come back to it
        tip = replace(tip, doubts=())
    has_other_cause = verdict.confirmed or turn.automatic or turn.is_routed
    doubt = Doubt(turn.seen.pk, turn.position.at, turn.position.rank, turn.seen.prompt, has_other_cause)
    # After a compaction that is only a guess, this may still be the main thread.
    closed = verdict.outcome != Outcome.COMPACTED or verdict.confirmed
    return replace(tip, doubts=(*tip.doubts, doubt)[-MOST_DOUBTS:], closed=closed)


def clear_doubts(turn: Turn, tip: CacheEntry, memory: Memory) -> None:
    if was_read(turn, tip):
        for doubt in tip.doubts:
            memory.clear(doubt)


def worth_keeping(turn: Turn, latest: CacheEntry, tips: list[CacheEntry]) -> tuple[CacheEntry, ...]:
    kept = []
    for tip in tips:
        has_expired = turn.seen.at > tip.last.at + timedelta(seconds=tip.last.ttl)
        was_given_up = latest.last.at > tip.last.at + GIVEN_UP_AFTER
        if not (tip.closed and has_expired) and not was_given_up:
            kept.append(replace(tip, branches=()))
    while len(kept) >= MOST_TIPS:
        # The oldest goes, unless it is the largest, which may be a main thread that waits for its subagents.
        largest = max(kept, key=lambda tip: (not tip.closed, tip.last.prompt))
        del kept[-2 if kept[-1] is largest else -1]
    return tuple(kept)
