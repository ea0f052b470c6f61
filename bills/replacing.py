"""Which lines count, when several exports of one report speak of the same day.

The later export replaces the earlier, for the time and the workspaces that it covers. docs/bills.md has the rules.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from bills.lines import COUNTS, DAY, DETAILS, midnight
from bills.models import Export, Line


class Size(NamedTuple):
    usd: Decimal
    tokens: int


def size_of(lines: Iterable[Line]) -> Size:
    usd, tokens = Decimal(0), 0
    for line in lines:
        usd += line.usd
        tokens += sum(getattr(line, name) for name in COUNTS)
    return Size(usd, tokens)


@dataclass(eq=False)
class Part:
    """What one export says of one day."""

    export: Export
    lines: list[Line]

    @cached_property
    def span(self) -> tuple[datetime, datetime]:
        """Exports leave out idle buckets, so each speaks for all the time from its first row to its last."""
        start = midnight(self.lines[0].day)
        if self.export.is_whole:
            return start, start + DAY
        return max(start, self.export.start), min(start + DAY, self.export.end)

    @cached_property
    def dimensions(self) -> set[str]:
        return {name for line in self.lines for name in line.group or ()}

    @cached_property
    def row_keys(self) -> set[tuple[object, ...]]:
        return {row_key(line) for line in self.lines}

    def continues(self, earlier: "Part") -> bool:
        """Whether they may be pages of one answer, over which a day's rows are scattered."""
        first, second = earlier.export, self.export
        if second.is_whole or second.snapshot is None:
            return False
        return first.snapshot == second.snapshot and (first.has_more or second.has_more)

    def speaks_for(self, line: Line, earlier: "Part") -> bool:
        """An export may have been filtered, so it says nothing of a workspace that it never names."""
        if self.continues(earlier):
            return False
        if self.export.is_whole or not name_workspaces_alike(self.export, earlier.export):
            return True
        return line.workspace in self.export.workspaces

    def repeats(self, line: Line, earlier: "Part") -> bool:
        if self.dimensions == earlier.dimensions:
            return row_key(line) in self.row_keys
        return any(share_usage(line, other) for other in self.lines)


def current_lines(parts: list[Part]) -> list[Line]:
    """`parts` are in the order of their import."""
    heard: list[Part] = []
    for part in parts:
        if not only_blurs(heard, part):
            heard.append(part)
    return latest_lines(heard)


def only_blurs(earlier: list[Part], part: Part) -> bool:
    """Whether it gives the same totals in less detail, such as with no models."""
    stated = details_in(part.lines)
    if part.export.is_whole or not any(stated < details_in(other.lines) for other in earlier):
        return False
    before, after = latest_lines(earlier), latest_lines([*earlier, part])
    old, new = size_of(before), size_of(after)
    is_same = round(old.usd, 2) == round(new.usd, 2) and (old.usd or old.tokens == new.tokens)
    return bool(is_same) and details_in(after) < details_in(before)


def details_in(lines: list[Line]) -> set[str]:
    return {name for name in DETAILS if any(getattr(line, name) not in ("", None) for line in lines)}


def latest_lines(parts: list[Part]) -> list[Line]:
    standing: dict[Part, list[Line]] = {}
    for part in reversed(parts):
        later = list(standing)
        buckets = defaultdict(list)
        for line in part.lines:
            if not is_restated(line, part, later):
                buckets[line.start, line.end].append(line)
        standing[part] = []
        for bucket in buckets.values():
            standing[part] += settle_overlap(bucket, part, {other: standing[other] for other in later})
    return [line for lines in standing.values() for line in lines]


def is_restated(line: Line, part: Part, later: list[Part]) -> bool:
    if any(other.continues(part) and other.repeats(line, part) for other in later):
        return True
    covered_to = line.start
    for start, end in sorted(other.span for other in later if other.speaks_for(line, part)):
        if start <= covered_to:
            covered_to = max(covered_to, end)
    return covered_to >= line.end


def settle_overlap(bucket: list[Line], part: Part, later: dict[Part, list[Line]]) -> list[Line]:
    """A bucket that later exports cover only in part, as some hours do a day, stands until they add up to as much.

    Returns the lines of the bucket that stand. Those that lose against it are taken out of `later`.
    """
    start, end = bucket[0].start, bucket[0].end
    contested: dict[int, Line] = {}
    rivals: dict[Part, set[int]] = {}
    rival_lines = []
    for other, its_lines in later.items():
        if other.span[0] >= end or other.span[1] <= start:
            continue
        spoken_for = [line for line in bucket if other.speaks_for(line, part)]
        contested |= {line.number: line for line in spoken_for}
        overlapping = [line for line in its_lines if spoken_for and line.start < end and line.end > start]
        if name_workspaces_alike(other.export, part.export):
            workspaces = {line.workspace for line in spoken_for}
            overlapping = [line for line in overlapping if line.workspace in workspaces]
        rivals[other] = {line.number for line in overlapping}
        rival_lines += overlapping
    if not rival_lines:
        return bucket
    if size_of(rival_lines) >= size_of(contested.values()):
        return [line for line in bucket if line.number not in contested]
    for other, numbers in rivals.items():
        later[other][:] = [line for line in later[other] if line.number not in numbers]
    return bucket


def name_workspaces_alike(one: Export, other: Export) -> bool:
    return bool(one.workspace_column) and one.workspace_column == other.workspace_column


def row_key(line: Line) -> tuple[object, ...]:
    return line.start, frozenset((line.group or {}).items())


def share_usage(one: Line, other: Line) -> bool:
    """For two rows of one snapshot. A null in a group means either "all" or "none", and only a total can be "all"."""
    coarse, fine = sorted((one, other), key=lambda line: len(line.group or ()))
    coarse_group, fine_group = coarse.group or {}, fine.group or {}
    if one.start != other.start or any(fine_group.get(name, value) != value for name, value in coarse_group.items()):
        return False
    if coarse_group.keys() < fine_group.keys():
        return size_of([coarse]) >= size_of([fine])
    return True
