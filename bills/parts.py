"""What one answer of a provider says of one day. It may have been imported in several pages."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from bills.lines import COUNTS, DAY, midnight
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
    # In the order of their import.
    exports: list[Export]
    lines: list[Line]

    @property
    def is_whole(self) -> bool:
        return any(export.is_whole for export in self.exports)

    @cached_property
    def span(self) -> tuple[datetime, datetime]:
        """Exports leave out idle buckets, so each speaks for all the time from its first row to its last."""
        day_start = midnight(self.lines[0].day)
        if self.is_whole:
            return day_start, day_start + DAY
        start = min(export.start for export in self.exports)
        end = max(export.end for export in self.exports)
        return max(day_start, start), min(day_start + DAY, end)

    @cached_property
    def workspace_column(self) -> str:
        return max(export.workspace_column for export in self.exports)

    @cached_property
    def workspaces(self) -> set[str]:
        return {name for export in self.exports for name in export.workspaces}

    def names_workspaces_like(self, other: "Part") -> bool:
        return bool(self.workspace_column) and self.workspace_column == other.workspace_column

    def speaks_for(self, line: Line, earlier: "Part") -> bool:
        """An export may have been filtered, so it says nothing of a workspace that it never names."""
        if self.is_whole or not self.names_workspaces_like(earlier):
            return True
        return line.workspace in self.workspaces


def parts_of(lines_by_export: dict[Export, list[Line]]) -> list[Part]:
    """Oldest first. An answer is as late as its latest page, or what came between two would replace half of it."""
    answers: list[list[Export]] = []
    for export in lines_by_export:
        pages = []
        for earlier in [answer for answer in answers if is_page_of(export, answer)]:
            answers.remove(earlier)
            pages += earlier
        answers.append([*pages, export])
    return [joined(pages, lines_by_export) for pages in answers]


def is_page_of(export: Export, answer: list[Export]) -> bool:
    """Only where an answer is paged by rows, which scatters a day over its pages."""
    if export.is_whole or export.snapshot is None or export.snapshot != answer[0].snapshot:
        return False
    if export.has_more or answer[-1].has_more:
        return True
    # An answer has one last page, so another that follows it is a new answer.
    return any(page.has_more for page in answer) and export.digest == answer[-1].digest


def joined(pages: list[Export], lines_by_export: dict[Export, list[Line]]) -> Part:
    kept = []
    for position, page in enumerate(pages, 1):
        lines = lines_by_export[page]
        for later_page in pages[position:]:
            lines = not_repeated(lines, page, lines_by_export[later_page], later_page)
        kept += lines
    return Part(pages, kept)


def not_repeated(lines: list[Line], page: Export, later: list[Line], later_page: Export) -> list[Line]:
    """Two pages of one snapshot may also be of different queries, which group the same usage in different ways.

    A dimension that is null all through a page was either not asked for, or has no value there. Size tells which,
    since a row that adds up others cannot be the smaller.
    """
    dimensions, later_dimensions = set(page.dimensions), set(later_page.dimensions)
    shared = sorted(dimensions & later_dimensions)
    later_sizes = defaultdict(list)
    for line in later:
        later_sizes[row_key(line, shared)].append(size_of([line]))
    kept = []
    for line in lines:
        own_size = size_of([line])
        overlapping = later_sizes.get(row_key(line, shared), [])
        if dimensions < later_dimensions:
            overlapping = [size for size in overlapping if size <= own_size]
        elif dimensions > later_dimensions:
            overlapping = [size for size in overlapping if size >= own_size]
        if not overlapping:
            kept.append(line)
    return kept


def row_key(line: Line, dimensions: list[str]) -> tuple[object, ...]:
    group = line.group or {}
    return line.start, *(group.get(name) for name in dimensions)
