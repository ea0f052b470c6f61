"""Compares the texts of two blocks."""

import json
import re
from bisect import bisect_left

from cachemeter_client.prefix_check import UNSTABLE

CONTEXT = 24
# No timestamp or UUID is longer.
LONGEST_UNSTABLE = 40
CLOCK = re.compile(r"\d\d:\d\d(?::\d\d(?:\.\d+)?)?", re.ASCII)


def shared_length(one: str, other: str) -> int:
    """Of the start that they share."""
    indexes = range(min(len(one), len(other)))
    return bisect_left(indexes, True, key=lambda index: not other.startswith(one[: index + 1]))


def excerpt(text: str, at: int) -> str:
    start, end = max(at - CONTEXT, 0), at + CONTEXT
    before = "…" if start else ""
    after = "…" if end < len(text) else ""
    return json.dumps(before + text[start:end] + after, ensure_ascii=False)


def unstable_at(text: str, at: int) -> str | None:
    """What stands at this index, if it is a timestamp or a UUID."""
    start = max(at - LONGEST_UNSTABLE, 0)
    nearby = text[start : at + LONGEST_UNSTABLE]
    for name, pattern in (*UNSTABLE.items(), ("a timestamp", CLOCK)):
        if any(found.start() <= at - start < found.end() for found in pattern.finditer(nearby)):
            return name
    return None


def unstable_in(text: str) -> str | None:
    return next((name for name, pattern in UNSTABLE.items() if pattern.search(text)), None)


def is_within(text: str, longer: str) -> bool:
    """Whether it is `longer` without some context, or at another time of day."""
    return CLOCK.sub("", text) in CLOCK.sub("", longer)
