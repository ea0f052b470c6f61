"""Says what the ledger holds, and what an import did to it."""

from collections.abc import Iterable
from datetime import date, timedelta
from decimal import ROUND_HALF_UP, Decimal
from typing import NamedTuple

from django.db.models import F, Max, Min, Q, Sum

from bills.ledger import DayChange, Outcome
from bills.lines import PROVIDER_NAMES, Report
from bills.models import Export, Line
from bills.parts import Size, size_of
from cachemeter_client.logs.score import counted

MOST_NAMED = 5
CENT = Decimal("0.01")


class Listed(NamedTuple):
    export: Export
    summary: str


def listing(project_id: int) -> list[Listed]:
    """Newest first, each with how much of it still counts."""
    tokens = F("fresh") + F("read") + F("write") + F("output")
    totals = Line.objects.filter(project_id=project_id).values("export_id")
    rows = totals.annotate(
        first=Min("day"),
        last=Max("day"),
        all_usd=Sum("usd"),
        all_tokens=Sum(tokens),
        current_usd=Sum("usd", filter=Q(is_current=True), default=0),
        current_tokens=Sum(tokens, filter=Q(is_current=True), default=0),
    )
    exports = Export.objects.filter(project_id=project_id).in_bulk()
    listed = []
    for row in rows.filter(export_id__in=exports).order_by("-export_id"):
        export = exports[row["export_id"]]
        whole = Size(row["all_usd"], int(row["all_tokens"]))
        current = Size(row["current_usd"], int(row["current_tokens"]))
        summary = f"{subject(export, row['first'], row['last'])}: {amount(export, whole)}"
        if current != whole:
            summary += f"; the ledger uses {amount(export, current) if any(current) else 'none'} of it"
        listed.append(Listed(export, summary))
    return listed


def subject(export: Export, first: date, last: date) -> str:
    return f"{PROVIDER_NAMES[export.provider]}'s {export.report}, {days_text(first, last)}"


def days_text(first: date, last: date) -> str:
    return str(first) if first == last else f"{first} to {last}"


def amount(export: Export, size: Size) -> str:
    dollars = f"{'-' if size.usd < 0 else ''}${abs(size.usd).quantize(CENT, ROUND_HALF_UP):,}"
    if export.report == Report.COST:
        return dollars
    if export.report == Report.ACTIVITY:
        return f"{counted(size.tokens, 'token')} and {dollars}"
    return counted(size.tokens, "token")


def runs_of_days(changes: list[DayChange]) -> str:
    runs: list[list[date]] = []
    for change in changes:
        if runs and change.day - runs[-1][-1] == timedelta(days=1):
            runs[-1].append(change.day)
        else:
            runs.append([change.day])
    return some_of([days_text(run[0], run[-1]) for run in runs])


def some_of(names: list[str]) -> str:
    more = f" and {len(names) - MOST_NAMED:,} more" if len(names) > MOST_NAMED else ""
    return ", ".join(names[:MOST_NAMED]) + more


def sentences(outcome: Outcome) -> list[str]:
    """The first says what the export is, and the others what became of it."""
    export, days = outcome.export, outcome.days
    lead = f"{subject(export, days[0].day, days[-1].day)}: {amount(export, size_of(outcome.lines))}."
    if outcome.is_repeat:
        return [f"{lead} It was imported before, so nothing changed."]
    new = [change for change in days if not change.before]
    same = [change for change in days if change.is_same]
    changed = [change for change in days if change.before and not change.is_same]
    replaced = [change for change in changed if any(size_of(set(change.before) - set(change.after)))]
    kinds = {
        "new": len(new),
        "replaced": len(replaced),
        "added to": len(changed) - len(replaced),
        "unchanged": len(same),
    }
    counts = ", ".join(f"{counted(number, 'day')} {kind}" for kind, number in kinds.items() if number)
    return [f"{lead} {counts}.", *about_replaced(export, replaced), *cautions(outcome)]


def about_replaced(export: Export, replaced: list[DayChange]) -> Iterable[str]:
    if not replaced:
        return
    before = size_of(line for change in replaced for line in change.before)
    after = size_of(line for change in replaced for line in change.after)
    yield f"Replaced {runs_of_days(replaced)}: {amount(export, before)} before, {amount(export, after)} now."
    if after < before and not export.is_whole and not export.has_more:
        yield f"That is less. If this export is filtered, remove it (import {export.pk}) to bring the rest back."


def cautions(outcome: Outcome) -> Iterable[str]:
    export = outcome.export
    unused_days = {line.day for line in outcome.lines if not line.is_current and any(size_of([line]))}
    kept = set()
    for change in outcome.days:
        if change.day in unused_days:
            continue
        for line in change.after:
            if export.workspaces and line.workspace and line.workspace not in export.workspaces:
                kept.add(line.workspace)
    if kept and export.snapshot is None:
        yield (
            f"Workspaces that it does not name keep their sums: {some_of(sorted(kept))}. "
            "If one was renamed, remove the earlier import."
        )
    if unused := [change for change in outcome.days if change.day in unused_days]:
        yield f"Earlier sums stay for {runs_of_days(unused)}, since they cover more of the day or have more detail."
    if export.has_more:
        yield "The answer has more pages. Import them too."
    if not any(line.model for line in outcome.lines) and any(size_of(outcome.lines)):
        yield "It names no models. Group it by model, or by line item, to compare each model."
