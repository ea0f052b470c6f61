"""The tools that were added, removed, moved or edited."""

from bisect import bisect_left
from collections import Counter
from typing import NamedTuple

from analysis.places.place import Change, Place
from ingest.call import Segment
from ingest.segments import MAX_TOOLS

# A name's hash, and how many tools up to this one have had it.
Identity = tuple[str, int]


class Tool(NamedTuple):
    position: int
    hash: str
    name: str | None

    def place(self, change: Change, moved_from: int | None = None) -> Place:
        return Place(change, self.position, self.position, moved_from, self.name)


def tools_of(segment: Segment | None) -> dict[Identity, Tool]:
    if segment is None or not segment.blocks:
        return {}
    tools = {}
    uses: Counter[str] = Counter()
    for index, entry in enumerate(segment.blocks.split()):
        name_hash, digest = entry.split(":")
        uses[name_hash] += 1
        name = segment.names[index] if segment.names else None
        tools[name_hash, uses[name_hash]] = Tool(index + 1, digest, name or None)
    return tools


def changed_tools(before: Segment | None, now: Segment | None) -> list[Place]:
    """In prompt order."""
    earlier, later = tools_of(before), tools_of(now)
    places = [tool.place(Change.REMOVED) for tool in missing_from(later, earlier)]
    places += [tool.place(Change.ADDED) for tool in missing_from(earlier, later)]
    kept = [(earlier[identity], tool) for identity, tool in later.items() if identity in earlier]
    unmoved = longest_rising([old.position for old, _ in kept])
    for old, tool in kept:
        if old.position not in unmoved:
            places.append(tool.place(Change.MOVED, old.position))
        if old.hash != tool.hash:
            places.append(tool.place(Change.EDITED))
    return sorted(places, key=lambda place: place.position)


def missing_from(one: dict[Identity, Tool], other: dict[Identity, Tool]) -> list[Tool]:
    """If the list was cut short at its limit, tools after the last that it shares may only be out of sight."""
    missing = [tool for identity, tool in other.items() if identity not in one]
    if len(one) < MAX_TOOLS:
        return missing
    last_shared = max((tool.position for identity, tool in other.items() if identity in one), default=MAX_TOOLS)
    return [tool for tool in missing if tool.position <= last_shared]


def longest_rising(numbers: list[int]) -> set[int]:
    """The longest increasing subsequence. What is outside it is the fewest moves that explain an order."""
    ends: list[int] = []
    previous = {}
    for number in numbers:
        length = bisect_left(ends, number)
        previous[number] = ends[length - 1] if length else 0
        ends[length : length + 1] = [number]
    found, number = set(), max(ends, default=0)
    while number:
        found.add(number)
        number = previous[number]
    return found
