"""The list of a project's months. One that has been issued shows its latest revision's figures."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from functools import cache
from zoneinfo import ZoneInfo

from analysis.totals import Totals
from dashboard.models import Report
from dashboard.reports import revisions, rows, tables
from dashboard.reports.document import Month
from dashboard.reports.rounding import Amounts
from projects.models import Project
from stats.query import Query
from stats.selection import Selection
from stats.summaries import ROW_MEASURES


@dataclass
class Listed:
    month: Month
    figures: rows.Row
    revision: int | None = None
    # What has happened since that revision.
    news: str = ""

    @property
    def amounts(self) -> list[str]:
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


def of(project: Project) -> list[Listed]:
    """Newest first."""

    @cache
    def totals_in(zone: ZoneInfo) -> dict[date, Totals]:
        months = Query(Selection(project, zone), ("month",), measures=ROW_MEASURES).run()
        return {Month.at(start, zone).first_day: totals for (start,), totals in months.items()}

    found = {}
    for first_day, totals in totals_in(project.zone).items():
        found[first_day] = Listed(Month(first_day, project.zone), rows.row("", totals))
    for report in latest_reports(project):
        month, document = Month(report.month, ZoneInfo(report.zone)), report.document or {}
        has_moved = revisions.moves(document, totals_in(month.zone).get(report.month, Totals()))
        found[report.month] = Listed(month, document, report.revision, "Figures have moved" if has_moved else "")
    return [found[first_day] for first_day in sorted(found, reverse=True)]
