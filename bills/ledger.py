"""Adds exports to the ledger, and removes them."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from operator import attrgetter
from typing import NamedTuple

import msgspec
from django.db import transaction
from django.db.models import QuerySet

from bills.lines import AMOUNTS, DETAILS, Statement
from bills.models import Export, Line
from bills.parts import parts_of
from bills.replacing import current_lines
from ingest import sql
from projects.locks import Lock
from projects.models import Project


class DayChange(NamedTuple):
    day: date
    # The lines that counted.
    before: list[Line]
    after: list[Line]

    @property
    def is_same(self) -> bool:
        return bool(self.before) and figures(self.before) == figures(self.after)


@dataclass
class Outcome:
    export: Export
    lines: list[Line]
    days: list[DayChange] = field(default_factory=list)
    # It was imported before and changes nothing, so it was not stored again.
    is_repeat: bool = False


def figures(lines: list[Line]) -> dict[tuple[object, ...], object]:
    totals: dict[tuple[object, ...], int] = defaultdict(int)
    for line in lines:
        for name in AMOUNTS:
            if amount := getattr(line, name):
                totals[name, *(getattr(line, detail) for detail in DETAILS)] += amount
    return dict(totals)


def lock(project_id: int) -> None:
    Lock.WRITES.share(project_id)  # deleting the project waits for this
    Project.objects.select_for_update(no_key=True).get(pk=project_id)


@transaction.atomic
def add(project_id: int, name: str, statement: Statement, whole: bool = False, fetched: bool = False) -> Outcome:
    lock(project_id)
    before_it = transaction.savepoint()
    export = Export.objects.create(
        project_id=project_id,
        name=name,
        provider=statement.provider,
        report=statement.report,
        start=min(line.start for line in statement.lines),
        end=max(line.end for line in statement.lines),
        workspace_column=statement.workspace_column,
        workspaces=statement.workspaces,
        is_whole=whole or fetched,
        is_fetched=fetched,
        has_more=statement.has_more,
        snapshot=statement.snapshot,
        dimensions=sorted({name for line in statement.lines for name in line.group or ()}),
        digest=hashlib.sha256(msgspec.json.encode([statement, whole])).hexdigest(),
    )
    lines = []
    for number, sums in enumerate(statement.lines):
        its_fields = msgspec.structs.asdict(sums)
        lines.append(Line(project_id=project_id, day=sums.day, export=export, number=number, **its_fields))
    outcome = Outcome(export, lines, settle(export, {line.day for line in lines}, lines))

    has_twin = same_report(export).exclude(pk=export.pk).filter(digest=export.digest).exists()
    if has_twin and all(change.is_same for change in outcome.days):
        transaction.savepoint_rollback(before_it)
        outcome.is_repeat = True
        return outcome
    store(project_id, lines)
    if fetched:
        forget_earlier_fetches(export)
    return outcome


def store(project_id: int, lines: list[Line]) -> None:
    """With COPY, since an export of single calls has a line for each."""
    columns = [one.attname for one in Line._meta.concrete_fields if one.attname != "project_id"]
    sql.copy_into(Line, project_id, columns, map(attrgetter(*columns), lines))


@transaction.atomic
def remove(project_id: int, export_id: int) -> Export | None:
    """What it had replaced counts again. Returns None if the project has no such export."""
    lock(project_id)
    export = Export.objects.filter(project_id=project_id, pk=export_id).first()
    if export is not None:
        lines = Line.objects.filter(project_id=project_id, export=export)
        days = set(lines.values_list("day", flat=True).distinct())
        lines.delete()
        settle(export, days, [])
        Export.objects.filter(pk=export.pk).delete()
    return export


def same_report(export: Export) -> QuerySet[Export]:
    return Export.objects.filter(project_id=export.project_id, provider=export.provider, report=export.report)


def settle(export: Export, days: set[date], new_lines: list[Line]) -> list[DayChange]:
    """Decides anew which lines of the export's report count on these days. `new_lines` are marked but not stored."""
    exports = same_report(export).in_bulk()
    stored = Line.objects.filter(project_id=export.project_id, day__in=days, export_id__in=exports)
    by_day: dict[date, dict[Export, list[Line]]] = defaultdict(lambda: defaultdict(list))
    for line in (*stored.order_by("export_id", "number"), *new_lines):
        by_day[line.day][exports[line.export_id]].append(line)

    changes = []
    for day, by_export in sorted(by_day.items()):
        before = [line for lines in by_export.values() for line in lines if line.is_current]
        after = current_lines(parts_of(by_export))
        mark(set(before) - set(after), is_current=False)
        mark(set(after) - set(before), is_current=True)
        changes.append(DayChange(day, before, after))
    return changes


def mark(lines: Iterable[Line], is_current: bool) -> None:
    numbers = defaultdict(list)
    for line in lines:
        line.is_current = is_current
        if not line._state.adding:
            numbers[line.project_id, line.day, line.export_id].append(line.number)
    for (project_id, day, export_id), its_numbers in numbers.items():
        stored = Line.objects.filter(project_id=project_id, day=day, export_id=export_id, number__in=its_numbers)
        stored.update(is_current=is_current)


def forget_earlier_fetches(export: Export) -> None:
    """A daily fetch would otherwise keep every day some fifty times. What it replaced can be fetched again."""
    earlier = same_report(export).filter(is_fetched=True).exclude(pk=export.pk)
    lines = Line.objects.filter(project_id=export.project_id)
    its_days = lines.filter(export=export).values("day")
    lines.filter(export__in=earlier, day__in=its_days).delete()
    earlier.exclude(pk__in=lines.values("export_id")).delete()
