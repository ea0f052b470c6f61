"""The first system block or message that differs. A long list is hashed in runs, and a long block in pieces."""

from dataclasses import dataclass
from itertools import zip_longest

from analysis.places.place import Change, Place
from ingest.call import Segment

# The tokens of the shortest piece that is not its block's last.
SMALLEST_PIECE = 256
LONGEST_SHIFT = 24


@dataclass
class Run:
    """The items from `start` up to `end`, counted from 0, with a hash and a size for each piece."""

    start: int
    end: int
    from_token: int
    hashes: list[str]
    sizes: list[int]

    @property
    def to_token(self) -> int:
        return self.from_token + sum(self.sizes)

    @property
    def piece_size(self) -> int:
        return self.sizes[0] if len(self.sizes) > 1 else SMALLEST_PIECE


def runs_of(segment: Segment | None) -> list[Run]:
    if segment is None or not segment.blocks:
        return []
    runs: list[Run] = []
    start = from_token = 0
    for entry in segment.blocks.split():
        digest, size, *stated = entry.split(":")
        items = int(stated[0]) if stated else 1
        if items or not runs:
            runs.append(Run(start, start + items, from_token, [], []))
        runs[-1].hashes.append(digest)
        runs[-1].sizes.append(int(size))
        start, from_token = start + items, from_token + int(size)
    return runs


def length_of(runs: list[Run]) -> int:
    return runs[-1].end if runs else 0


def tokens_of(runs: list[Run]) -> int:
    return runs[-1].to_token if runs else 0


def first_changed(earlier: list[Run], later: list[Run]) -> Place | None:
    """Two runs can be compared only if they are of the same items. Near a list's end, not all are."""
    by_items = {(run.start, run.end): run for run in earlier}
    shared_length = min(length_of(earlier), length_of(later))
    unmatched: list[Run] = []
    since_a_match: list[Run] = []
    for run in later:
        old = by_items.get((run.start, run.end))
        if old and old.hashes == run.hashes:
            since_a_match = []
        elif old and not since_a_match and run.end - run.start == 1:
            return shift_at(run, earlier, later) or edit_in(old, run)
        elif old:
            return somewhere_in([*since_a_match, run])
        elif run.start < shared_length:
            unmatched.append(run)
            since_a_match.append(run)
    if unmatched:
        return somewhere_in(unmatched)
    if length_of(later) > shared_length:
        return whole_items(Change.ADDED, shared_length, length_of(later), tokens_of(earlier))
    if length_of(earlier) > shared_length:
        return whole_items(Change.REMOVED, shared_length, length_of(earlier), tokens_of(later))
    return None


def somewhere_in(runs: list[Run]) -> Place:
    first, last = runs[0], runs[-1]
    return Place(Change.EDITED, first.start + 1, last.end, from_token=first.from_token, to_token=last.to_token)


def whole_items(change: Change, start: int, end: int, token: int) -> Place:
    return Place(change, start + 1, end, from_token=token, to_token=token)


def edit_in(old: Run, run: Run) -> Place:
    if old.piece_size != run.piece_size:
        return somewhere_in([run])
    piece = next(index for index, (was, now) in enumerate(zip_longest(old.hashes, run.hashes)) if was != now)
    from_token = run.from_token + sum(run.sizes[:piece])
    to_token = run.from_token + sum(run.sizes[: piece + 1])
    return Place(Change.EDITED, run.end, run.end, from_token=from_token, to_token=to_token)


def shift_at(run: Run, earlier: list[Run], later: list[Run]) -> Place | None:
    """Items were removed or added here, if all that follow are the same but in other positions."""
    before, now = single_items(earlier, run.start), single_items(later, run.start)
    for shift in range(1, LONGEST_SHIFT + 1):
        if is_shifted(now, before, shift):
            return whole_items(Change.REMOVED, run.start, run.start + shift, run.from_token)
        if is_shifted(before, now, shift):
            return whole_items(Change.ADDED, run.start, run.start + shift, run.from_token)
    return None


def single_items(runs: list[Run], start: int) -> dict[int, list[str]]:
    return {run.start: run.hashes for run in runs if run.start >= start and run.end - run.start == 1}


def is_shifted(one: dict[int, list[str]], other: dict[int, list[str]], shift: int) -> bool:
    are_same = [hashes == other[index + shift] for index, hashes in one.items() if index + shift in other]
    return bool(are_same) and all(are_same)
