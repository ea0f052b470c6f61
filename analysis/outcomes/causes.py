"""Whether a call missed, given what it is compared with, and why."""

from datetime import timedelta

from analysis.outcomes.changes import DIAGNOSED, first_difference
from analysis.outcomes.kinds import COLD_START, HIT, SMALLEST_MISS, Basis, Outcome, Verdict
from analysis.outcomes.remedies import remedy_for
from analysis.outcomes.threads import COMPACTED_BELOW
from analysis.outcomes.turn import Comparison, Turn
from ingest.call import Reported

# Calls that overlap for longer than this, or keep missing one after another, have another problem.
LONGEST_PARALLEL_START = timedelta(seconds=90)
REWRITES_THAT_RULE_OUT_PARALLEL = 2


def paid_again(turn: Turn) -> int:
    """The most that the call can have missed: what it wrote, or all it did not read if writes are unknown."""
    knows_writes = turn.call.reported == Reported.READS_AND_WRITES
    return turn.seen.write if knows_writes else turn.seen.prompt - turn.seen.read


def shortfall(turn: Turn, expected: int) -> int:
    """Tokens that should have been read, or 0 if the call is no miss."""
    missed = min(expected - turn.seen.read, paid_again(turn))
    return missed if missed >= SMALLEST_MISS and missed > turn.rounding else 0


def compare(turn: Turn, comparison: Comparison) -> Verdict:
    basis, entry, expected = comparison.basis, comparison.entry, comparison.expected
    if not (missed := shortfall(turn, expected)):
        return HIT if turn.seen.read or turn.seen.model == entry.last.model else COLD_START
    outcome, confirmed, changed = cause(turn, comparison)
    # A match by size is with one call, so an expiry is told from that call.
    since = entry.last.at if basis == Basis.SIZE and outcome == Outcome.TTL_EXPIRED else entry.renewed_at
    previous, peer = entry.last, comparison.peer
    is_a_guess = not confirmed and outcome in (Outcome.PREFIX_CHANGED, Outcome.UNEXPLAINED)
    if is_a_guess and peer and (changed := first_difference(peer, turn.seen, in_thread=False)):
        outcome, confirmed, previous, since = Outcome.PREFIX_CHANGED, True, peer, peer.at
    gap = (turn.seen.at - since).total_seconds()
    remedy = remedy_for(turn, comparison, outcome, changed)
    return Verdict(outcome, confirmed, missed, changed, basis, expected, previous.pk, gap, entry.last.ttl, remedy)


def cause(turn: Turn, comparison: Comparison) -> tuple[Outcome, bool, str | None]:
    call, seen, last = turn.call, turn.seen, comparison.entry.last
    in_thread = comparison.basis == Basis.THREAD
    is_alive = turn.is_within_life(comparison.entry)
    if seen.model != last.model:
        return Outcome.MODEL_SWITCHED, True, None
    if turn.is_compacted or (in_thread and seen.prompt < last.prompt * COMPACTED_BELOW):
        return Outcome.COMPACTED, turn.is_compacted, None
    # Fingerprints come first: they tell memory from the system prompt, which a provider cannot.
    changed = first_difference(last, seen, in_thread) or DIAGNOSED.get(call.miss_reason or "")
    if changed:
        return Outcome.PREFIX_CHANGED, True, changed
    # A router lets go of a host once its cache has expired, so there the expiry is the cause.
    if is_alive and seen.host and last.host and seen.host != last.host:
        return Outcome.PREFIX_CHANGED, True, "host"
    if is_alive and seen.mode != last.mode:
        return Outcome.PREFIX_CHANGED, True, "settings"
    if not in_thread and started_in_parallel(turn, comparison):
        return Outcome.PARALLEL_START, False, None
    if not is_alive:
        return Outcome.TTL_EXPIRED, False, None
    return Outcome.UNEXPLAINED if turn.automatic else Outcome.PREFIX_CHANGED, False, None


def started_in_parallel(turn: Turn, comparison: Comparison) -> bool:
    entry, seen = comparison.entry, turn.seen
    if comparison.basis == Basis.SHARED:
        return turn.finds_waking(entry)
    if entry.busy_from is None or entry.busy_until is None or entry.rewrites >= REWRITES_THAT_RULE_OUT_PARALLEL:
        return False
    same_prefix = comparison.basis != Basis.SIZE or entry.last.cached == seen.cached
    return same_prefix and seen.at < min(entry.busy_until, entry.busy_from + LONGEST_PARALLEL_START)


def without_comparison(turn: Turn) -> Verdict:
    """The provider may have compared the call with one that we never saw, or cannot match."""
    call, seen = turn.call, turn.seen
    missed = min(call.missed_tokens or 0, paid_again(turn))
    if missed >= SMALLEST_MISS and call.miss_reason in DIAGNOSED and not call.compacted:
        if call.miss_reason == "model_changed":
            return Verdict(Outcome.MODEL_SWITCHED, True, missed, basis=Basis.PROVIDER)
        return Verdict(Outcome.PREFIX_CHANGED, True, missed, DIAGNOSED[call.miss_reason], Basis.PROVIDER)
    return HIT if seen.read else COLD_START
