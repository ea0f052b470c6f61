"""Calls whose fingerprints have different schemes share a cache, but their hashes say nothing about each other.

So they are matched by their counts, and an entry keeps the latest call of each other scheme for that scheme's next.
"""

from analysis.outcomes.memory import CacheEntry, Seen

MOST_OTHERS = 3


def is_across(seen: Seen, entry: CacheEntry) -> bool:
    return entry.last.scheme != seen.scheme


def is_recent(earlier: Seen, seen: Seen) -> bool:
    return (seen.at - earlier.at).total_seconds() <= earlier.ttl


def peer_of(seen: Seen, entry: CacheEntry) -> Seen | None:
    """The latest call of this one's scheme, if calls of other schemes have come since, and all within its TTL."""
    for other in entry.other_schemes:
        if other.scheme == seen.scheme and is_recent(other, seen):
            return other
    return None


def others_after(seen: Seen, entry: CacheEntry | None) -> tuple[Seen, ...]:
    """The `other_schemes` of the entry that this call makes of `entry`."""
    if entry is None or not (entry.other_schemes or is_across(seen, entry)):
        return ()
    others = []
    for other in (entry.last, *entry.other_schemes):
        if other.segments and other.scheme != seen.scheme and is_recent(other, seen):
            others.append(other)
    return tuple(others[:MOST_OTHERS])
