"""What a call is compared with when no earlier call of its thread is known."""

from statistics import median_low

from msgspec.structs import replace

from analysis.outcomes import starts
from analysis.outcomes.causes import shortfall
from analysis.outcomes.keys import NEAR, app_key, fingerprint_key, near_keys, size_key
from analysis.outcomes.kinds import Basis
from analysis.outcomes.memory import CacheEntry, Memory, Seen
from analysis.outcomes.schemes import is_across, peer_of
from analysis.outcomes.turn import Comparison, Turn

# Where sizes vary from call to call, one near match is chance, and this many are not.
CONVINCING_REPEATS = 3
# The sizes in fingerprints are estimates.
ESTIMATE_ERROR = 0.1
# A prompt whose size differs by more than this is another prompt, even if the two share their tools.
LARGEST_EDIT = 0.25
# Tokens that may follow a marker on the last message.
AT_THE_END = 16


def find(turn: Turn, memory: Memory) -> Comparison | None:
    key = fingerprint_key(turn)
    same = memory.get(key) if key else None
    app = memory.get(app_key(turn))
    if turn.automatic:
        return by_usual_read(turn, same, app)
    if same:
        return by_known_fingerprint(turn, memory, same, app)
    if app is None or not turn.seen.write:
        return None
    found = by_size(turn, memory, app)
    counted = by_counts(turn, memory, found)
    return by_new_fingerprint(turn, app, found, counted) if key else counted


def by_counts(turn: Turn, memory: Memory, found: Comparison | None) -> Comparison | None:
    """As for a call with no fingerprints. `found` is its match by size."""
    if found and (found.entry.proven or not turn.has_thread):
        return found
    if turn.has_thread and turn.seen.read and turn.seen.prompt - turn.seen.cached <= AT_THE_END:
        found = None  # it read a prefix and cached its own first message, whose size may well recur
    return starts.by_shared_prefix(turn, memory) or found


def by_known_fingerprint(turn: Turn, memory: Memory, same: CacheEntry, app: CacheEntry | None) -> Comparison | None:
    """Calls of another scheme may have used the prefix since, which only the counts can show."""
    seen = turn.seen
    comparison = Comparison(Basis.FINGERPRINT, same, fixed_part(turn, same))
    if app is None or not (app.other_schemes or is_across(seen, app)):
        return comparison
    if not shortfall(turn, comparison.expected):
        read = memory.get(size_key(turn, seen.read))
        return None if seen.read and read and read.renewed_at > same.renewed_at else comparison
    counted = by_counts(turn, memory, by_size(turn, memory, app))
    if counted and is_across(seen, counted.entry) and counted.entry.renewed_at > same.renewed_at:
        return counted
    return comparison


def by_new_fingerprint(
    turn: Turn, app: CacheEntry, found: Comparison | None, counted: Comparison | None
) -> Comparison | None:
    """It is a changed prompt if it has the size of a known one, or resembles the last. Or only its scheme is new."""
    seen, peer = turn.seen, peer_of(turn.seen, app)
    if peer and abs(peer.cached - seen.cached) > NEAR and not resembles(seen, peer):
        peer = None
    if counted and is_across(seen, counted.entry):
        return replace(counted, peer=peer)
    earlier = found.entry if found else app
    if peer and is_across(seen, earlier):
        earlier = CacheEntry(peer)
    elif is_across(seen, earlier) or not app.last.segments or not (found or resembles(seen, app.last)):
        return counted
    return Comparison(Basis.FINGERPRINT, earlier, fixed_part(turn, earlier))


def resembles(seen: Seen, earlier: Seen) -> bool:
    sizes = [sum(part.tokens or 0 for part in one.fixed_segments) or one.cached for one in (seen, earlier)]
    shares_a_part = {part.hash for part in seen.fixed_segments} & {part.hash for part in earlier.fixed_segments}
    return max(sizes) - min(sizes) <= (max(sizes) * LARGEST_EDIT if shares_a_part else NEAR)


def by_size(turn: Turn, memory: Memory, app: CacheEntry) -> Comparison | None:
    size = turn.seen.cached
    entries = [memory.get(key) for key in near_keys(turn)]
    near = [entry for entry in entries if entry and abs(entry.last.cached - size) <= NEAR]
    if not near:
        return None
    entry = max(near, key=lambda entry: (entry.last.at, entry.last.cached == size))
    repeats = [abs(earlier - size) <= NEAR for earlier in app.sizes]
    convincing = any(entry.proven for entry in near) or sum(repeats) >= CONVINCING_REPEATS
    if not convincing and not 0 < app.extended < size:
        # A conversation's first message is often cached too, which makes near matches more common.
        convincing = entry.last.cached == size or any(repeats[-1:] if turn.call.conversation else repeats)
    return Comparison(Basis.SIZE, entry, entry.last.cached) if convincing else None


def by_usual_read(turn: Turn, same: CacheEntry | None, app: CacheEntry | None) -> Comparison | None:
    fitting = [size for size in (same.sizes if same else ()) if size <= turn.seen.prompt]
    expected = median_low(fitting) if fitting else 0
    if app and not expected:
        expected = starts.usual_read(turn, app)
    if not expected:
        return None
    if same and not (app and is_on_prefix_across_schemes(turn, app, expected)):
        return Comparison(Basis.FINGERPRINT, same, expected)
    if app is None:
        return None
    return Comparison(Basis.USUAL, app, expected, peer=peer_of(turn.seen, app))


def is_on_prefix_across_schemes(turn: Turn, app: CacheEntry, size: int) -> bool:
    """On an automatic cache: the app's last call has another scheme, and read a prefix of this size or could have."""
    last = app.last
    if not is_across(turn.seen, app):
        return False
    return abs(last.read - size) <= turn.rounding if last.read else last.prompt >= size


def fixed_part(turn: Turn, earlier: CacheEntry) -> int:
    """How much of the earlier call's cached prompt this one shares: not its history."""
    seen, history = turn.seen, turn.history
    both = min(earlier.last.cached, seen.cached)
    estimate = sum(segment.tokens or 0 for segment in seen.fixed_segments)
    if estimate and history and history.tokens:
        estimate = estimate * seen.prompt // (estimate + history.tokens)
    same_size = abs(earlier.last.cached - seen.cached) <= NEAR
    if same_size and not (history and 0 < estimate * (1 + ESTIMATE_ERROR) < both):
        return earlier.last.cached
    known = earlier.sizes[-1] if earlier.sizes else 0  # what the fingerprint was last read as
    if known and known <= both and (not estimate or abs(known - estimate) <= estimate * ESTIMATE_ERROR):
        return known
    if seen.read and seen.read >= estimate * (1 - ESTIMATE_ERROR):
        return seen.read
    return min(both, estimate or both)
