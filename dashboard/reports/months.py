"""The list of a project's months. One that has been issued shows its latest revision's figures."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from functools import cache
from zoneinfo import ZoneInfo

from django.urls import reverse

from analysis.totals import Totals
from bills.models import Line
from dashboard.models import Report
from dashboard.reports import bill, revisions, rows, tables
from dashboard.reports.document import Month
from dashboard.reports.rounding import Amounts
from projects.models import Project
from stats.query import Query
from stats.selection import Selection
from stats.summaries import ROW_MEASURES


@dataclass
class Listed:
    project: Project
    month: Month
    # None for a month that has only a bill.
    figures: rows.Row | None
    revision: int | None = None
    # What has happened since that revision.
    news: str = ""

    @property
    def url(self) -> str:
        if self.figures is None:
            return self.month.bill_path(self.project)
        return reverse("report", args=[self.project.pk, self.month.name])

    @property
    def amounts(self) -> list[str]:
        if self.figures is None:
            return []
        return [tables.shown(self.figures, amount) for amount in Amounts.of_row(self.figures).rounded().columns]


def latest_reports(project: Project) -> list[Report]:
    """For each month, the one that its page opens on."""
    by_month = defaultdict(list)
    for report in revisions.issued(project):
        by_month[report.month].append(report)
    latest = []
    for reports in by_month.values():
        zone = revisions.usual_zone(project, reports)
        in_zone = [report for report in reports if report.zone == zone]
        latest.append(max(in_zone, key=lambda report: report.revision))
    return latest


def billed_months(project: Project) -> list[date]:
    """Their first days."""
    return list(Line.objects.filter(project=project, is_current=True).dates("day", "month"))


def of(project: Project) -> list[Listed]:
    """Newest first."""

    @cache
    def totals_in(zone: ZoneInfo) -> dict[date, Totals]:
        months = Query(Selection(project, zone), ("month",), measures=ROW_MEASURES).run()
        return {Month.at(start, zone).first_day: totals for (start,), totals in months.items()}

    billed = billed_months(project)
    found = {first_day: Listed(project, Month(first_day, project.zone), None) for first_day in billed}
    for first_day, totals in totals_in(project.zone).items():
        found[first_day] = Listed(project, Month(first_day, project.zone), rows.row("", totals))
    for report in latest_reports(project):
        month, document = Month(report.month, ZoneInfo(report.zone)), report.document or {}
        if revisions.moves(document, totals_in(month.zone).get(report.month, Totals())):
            news = "Figures have moved"
        else:
            news = bill.news(document, month.reconciliation(project) if report.month in billed else None)
        found[report.month] = Listed(project, month, document, report.revision, news)
    return [found[first_day] for first_day in sorted(found, reverse=True)]
