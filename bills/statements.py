"""Makes a statement of an export's rows."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import timedelta
from operator import attrgetter
from types import ModuleType

from bills import formats
from bills.formats import openai_usage
from bills.lines import AMOUNTS, DAY, DETAILS, Report, Statement, Sums, midnight
from bills.rows import Columns, Row
from ingest.values import Rejected, Skipped

HOUR = timedelta(hours=1)
MINUTE = timedelta(minutes=1)
# What the table's columns hold with room to spare.
MAX_SUM = 10**14

kind_of = attrgetter("start", "end", "workspace", *DETAILS)
amounts_of = attrgetter(*AMOUNTS)


class Idle(Skipped):
    def __init__(self) -> None:
        super().__init__("it has no usage and no cost")


def reader_for(columns: Columns) -> ModuleType:
    if openai_usage.has_only_times(columns):
        raise Idle
    if openai_usage.counts_no_tokens(columns):
        raise Skipped("it counts something other than tokens; OpenAI's costs have its dollars")
    return formats.format_of(columns)


def statement_of(reader: ModuleType, rows: list[Row], groups: list[dict[str, str]] | None = None) -> Statement:
    """One bad row refuses them all. `groups` has one entry for each row, and keeps the rows apart."""
    workspace_column = next((name for name in reader.WORKSPACES if any(row.value(name) for row in rows)), "")
    reports: set[Report] = set()
    workspaces = set()
    lines = []
    for index, row in enumerate(rows):
        try:
            report = reader.report(row)
            line = checked(reader.read(row))
            line.workspace = row.text(workspace_column) if workspace_column else ""
        except Skipped:
            raise
        except Rejected as error:
            raise Rejected(f"{row.place}: {error}") from None
        line.group = groups[index] if groups else None
        lines.append(line)
        if report:
            reports.add(report)
            workspaces.add(line.workspace)
    if not reports:
        raise Idle
    if len(reports) > 1:
        raise Rejected(f"it mixes {' and '.join(sorted(reports))}; save each in a file of its own")
    fill_in_ends(lines)
    statement = Statement(reader.PROVIDER, reports.pop(), lines)
    # Amounts stay apart, since their number says how far rounding can have moved their sum.
    if not groups and statement.report != Report.COST:
        statement.lines = merged(lines)
    if workspace_column:
        statement.workspace_column = workspace_column
        statement.workspaces = sorted(workspaces)
    return statement


def checked(line: Sums) -> Sums:
    if line.end < line.start:
        raise Rejected("its bucket ends before it starts")
    if line.end > midnight(line.day) + DAY:
        raise Rejected(
            f"it covers {line.start:%Y-%m-%d %H:%M} to {line.end:%Y-%m-%d %H:%M} UTC, which is not within one day; "
            "ask for buckets of a UTC day or less (at Anthropic, with time_bucket_width=1d)"
        )
    return line


def fill_in_ends(lines: list[Sums]) -> None:
    """Where an export gives only the start of each bucket, their width is the widest that fits them all."""
    open_ended = [line for line in lines if line.end == line.start]
    times_of_day = {line.start - midnight(line.day) for line in open_ended}
    width = timedelta.resolution
    for candidate in (MINUTE, HOUR, DAY):
        if not any(time % candidate for time in times_of_day):
            width = candidate
    for line in open_ended:
        line.end = line.start + width


def merged(lines: Iterable[Sums]) -> list[Sums]:
    """Adds up the rows that differ only in what the ledger does not keep, such as their API key."""
    by_kind = defaultdict(list)
    for line in lines:
        by_kind[kind_of(line)].append(line)
    totals = []
    for alike in by_kind.values():
        total = alike[0]
        amounts = [sum(column) for column in zip(*map(amounts_of, alike), strict=True)]
        if max(map(abs, amounts)) > MAX_SUM:
            raise Rejected(f"the rows of {total.day} add up to more than any bill")
        for name, amount in zip(AMOUNTS, amounts, strict=True):
            setattr(total, name, amount)
        totals.append(total)
    return totals
