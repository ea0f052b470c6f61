"""Which lines count, when several exports of one report speak of the same day.

The later export replaces the earlier, for the time and the workspaces that it covers. docs/bills.md has the rules.
"""

from collections import Counter, defaultdict

from bills.lines import COUNTS, DETAILS
from bills.models import Line
from bills.parts import Part, size_of
from cachemeter_client.families import family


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
    if part.is_whole or not any(stated < details_in(other.lines) for other in earlier):
        return False
    before, after = latest_lines(earlier), latest_lines([*earlier, part])
    if not details_in(after) < details_in(before):
        return False
    if "model" in stated:
        return sums_by_model(before) == sums_by_model(after)
    old, new = size_of(before), size_of(after)
    return round(old.usd, 2) == round(new.usd, 2) and (bool(old.usd) or old.tokens == new.tokens)


def sums_by_model(lines: list[Line]) -> Counter[tuple[str, str]]:
    sums: Counter[tuple[str, str]] = Counter()
    for line in lines:
        for name in (*COUNTS, "usd"):
            sums[family(line.model.lower()), name] += getattr(line, name)
    return sums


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
    contested: set[Line] = set()
    rivals: set[Line] = set()
    for other, its_lines in later.items():
        spoken_for = {line for line in bucket if other.speaks_for(line, part)}
        if not spoken_for or other.span[0] >= end or other.span[1] <= start:
            continue
        overlapping = [line for line in its_lines if line.start < end and line.end > start]
        if other.names_workspaces_like(part):
            workspaces = {line.workspace for line in spoken_for}
            overlapping = [line for line in overlapping if line.workspace in workspaces]
        contested |= spoken_for
        rivals.update(overlapping)
    if not rivals:
        return bucket
    if size_of(rivals) >= size_of(contested):
        return [line for line in bucket if line not in contested]
    for its_lines in later.values():
        its_lines[:] = [line for line in its_lines if line not in rivals]
    return bucket
