"""What the check found, as data and as text."""

from dataclasses import dataclass, field
from typing import NamedTuple

from cachemeter_client.check.tables import FIXES

MOST_SHOWN, MOST_REPEATS_NAMED = 20, 10


class Usage(NamedTuple):
    """Estimated tokens. Reads and writes are None if the provider holds a part of the prompt."""

    request: int
    tokens: int
    read: int | None
    write: int | None


class Finding(NamedTuple):
    # Its line in the file, or its number in the list, from 1.
    request: int
    kind: str
    place: str
    problem: str

    @property
    def fix(self) -> str:
        return FIXES[self.kind]


@dataclass
class Report:
    usage: list[Usage] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def describe_findings(findings: list[Finding]) -> str:
    """A fault that comes again at the same place is told once."""
    groups: dict[tuple[str, str], list[Finding]] = {}
    for finding in findings:
        groups.setdefault((finding.kind, finding.place), []).append(finding)
    lines = []
    for first, *repeats in list(groups.values())[:MOST_SHOWN]:
        lines.append(f"Request {first.request}, {first.place}: {first.problem}")
        if repeats:
            lines.append(f"  Also in: {request_numbers(repeats)}.")
        lines.append(f"  Fix: {first.fix}")
    if len(groups) > MOST_SHOWN:
        lines.append(f"There are faults at {len(groups) - MOST_SHOWN:,} more places.")
    return "\n".join(lines)


def request_numbers(findings: list[Finding]) -> str:
    named = ", ".join(f"request {finding.request}" for finding in findings[:MOST_REPEATS_NAMED])
    if len(findings) > MOST_REPEATS_NAMED:
        return f"{named} and {len(findings) - MOST_REPEATS_NAMED:,} more"
    return named
