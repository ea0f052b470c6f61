"""Finds a month's issued reports, and says how the month has moved since."""

from collections.abc import Iterable
from decimal import Decimal

from django.db.models import QuerySet
from django.db.models.fields.json import KT

from analysis.totals import Totals
from dashboard.models import Report
from dashboard.reports import rows
from dashboard.reports.chargeback import Chargeback
from dashboard.reports.document import MOST_ROWS, Document, Month
from dashboard.templatetags.figures import usd, whole
from projects.models import Project
from stats.selection import Selection

WATCHED_AMOUNTS = {"cost_usd": "cost", "savings_usd": "savings", "lost_usd": "loss"}


def asked_for(project: Project, month: Month) -> QuerySet[Report]:
    """In the month's zone, with any that are still to be written."""
    return Report.objects.filter(project=project, month=month.first_day, zone=month.zone.key).order_by("revision")


def issued(project: Project) -> QuerySet[Report]:
    """In any zone, oldest first. A document can be megabytes, so it is read only when it is used."""
    reports = Report.objects.filter(project=project, issued_at__isnull=False).defer("document")
    return reports.annotate(project_tz=KT("document__project_tz")).order_by("issued_at", "pk")


def usual_zone(project: Project, reports: Iterable[Report]) -> str:
    """Of an address that names none. `reports` are one month's, from `issued`.

    It is the project's zone as it was when the month was issued, so that a new zone changes no issued report.
    Earlier releases did not record that.
    """
    zones = []
    for report in reports:
        if report.zone == (report.project_tz or project.timezone):  # type: ignore[attr-defined]
            return report.zone
        zones.append(report.zone)
    return zones[0] if zones else project.timezone


def moves(document: Document, total: Totals) -> list[str]:
    """How late calls, or new prices or rules, have changed the issued figures, as in "cost by $1.50"."""
    found = []
    if calls := total.calls - document["calls"]:
        found.append(f"calls by {whole(calls)}")
    for name, label in WATCHED_AMOUNTS.items():
        if amount := getattr(total, name) - Decimal(document[name]):
            found.append(f"{label} by {usd(amount)}")
    return found


def moved_breakdowns(report: Report, selection: Selection) -> list[str]:
    """Those that its page shows. A late record can give a call its app, user or tag, and move no total."""
    document = report.document or {}
    if "project_tz" not in document:  # earlier releases cut their rows in another way
        return []
    chargeback = Chargeback(report.tag, is_the_only_one=True).breakdowns(selection, document["calls"], MOST_ROWS)
    breakdowns = [
        ("app", document["by_app"], rows.ranked_by(selection, "app", MOST_ROWS)),
        ("model", document["by_model"], rows.ranked_by(selection, "model", MOST_ROWS)),
        ("user", document["by_user"], chargeback["by_user"]),
    ]
    for tag, current in chargeback["by_tag"].items():
        breakdowns.append((tag, document["by_tag"].get(tag, []), current))
    found = []
    for name, as_issued, current in breakdowns:
        if current is not None and costs_of(current) != costs_of(as_issued):
            found.append(f"the breakdown by {name}")
    return found


def costs_of(breakdown: list[rows.Row]) -> dict[str, Decimal]:
    return {row["name"]: Decimal(row["cost_usd"]) for row in breakdown}
