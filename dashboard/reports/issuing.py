"""Issues reports. Asking for one is a row with no document, which a worker then writes."""

import logging
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from analysis import periods
from dashboard.models import Destination, Report, ReportSettings
from dashboard.reports.chargeback import Chargeback
from dashboard.reports.document import Document, Month, build
from dashboard.reports.sheet import Sheet
from ingest.models import Pending
from projects.models import Project
from stats import replays, summaries
from stats.ranking import one_snapshot

# For calls that were still on their way at midnight.
GRACE = timedelta(hours=1)
REPLAY_GOOD_FOR = timedelta(minutes=30)
# A page refreshes when its recommendations are ready. A file cannot, so it waits a few seconds for them.
MOST_CALLS_TO_WAIT_FOR = 40_000


logger = logging.getLogger(__name__)


def chargeback_tag(project: Project) -> str:
    return ReportSettings.objects.filter(project=project).values_list("tag", flat=True).first() or ""


def current(project: Project, month: Month, chargeback: Chargeback, can_wait: bool) -> Document:
    """As the figures stand. While a large month is being replayed, it has no recommendations yet."""
    selection = month.of(project)
    replay = replays.ask(selection, REPLAY_GOOD_FOR).replay
    if replay is None and can_wait and replays.has_at_most(selection, MOST_CALLS_TO_WAIT_FOR):
        replay = replays.compute(selection, replays.sizes_of(selection))
    with one_snapshot():
        return build(project, month, timezone.now(), replay, chargeback)


def request(project: Project, month: Month, revision: int) -> None:
    """Asking twice for one revision gives one report."""
    which = {"project": project, "month": month.first_day, "zone": month.zone.key, "revision": revision}
    Report.objects.get_or_create(**which, defaults={"tag": chargeback_tag(project)})


def request_due(now: datetime) -> None:
    """Every month that has ended since the project was made, however long the server was down.

    Earlier months come from imports. They are issued on request, so that an import sends no flood of mail.
    """
    for project in Project.objects.all():
        issued = set(Report.objects.filter(project=project).values_list("month", flat=True))
        for start in periods.starts(project.created_at, now, "month", project.zone):
            month = Month.at(start, project.zone)
            is_due = month.first_day not in issued and month.end + GRACE <= now
            if is_due and summaries.total(month.of(project)).calls:
                request(project, month, 1)


def month_of(report: Report) -> Month:
    return Month(report.month, ZoneInfo(report.zone))


@one_snapshot()
def write_next() -> bool:
    """From one snapshot, so that a call that is analysed meanwhile is in all of its tables or in none."""
    for report in Report.objects.filter(document__isnull=True).order_by("pk").select_for_update(skip_locked=True):
        month = month_of(report)
        if Pending.objects.filter(project=report.project, last_at__gte=month.start, first_at__lt=month.end).exists():
            continue
        try:
            write(report, month)
            return True
        except Exception:  # it is tried again later, and must not hold up other projects' reports
            logger.exception("Report %s could not be written", report.pk)
    return False


@transaction.atomic
def write(report: Report, month: Month) -> None:
    project = report.project
    selection, now = month.of(project), timezone.now()
    replay = replays.compute(selection, replays.sizes_of(selection))
    report.document = build(project, month, now, replay, Chargeback(report.tag)) | {"revision": report.revision}
    report.issued_at = now
    report.save()
    send(report)


def recipients(project: Project) -> QuerySet[Destination]:
    return Destination.objects.filter(project=project, reports=True)


def send(report: Report) -> None:
    project, sheet = report.project, Sheet(report.document or {}, report.tag)
    revised = f", revision {report.revision}" if report.revision > 1 else ""
    subject = f"{sheet.document['project']}: savings report for {sheet.title}{revised}"
    body = f"{sheet.headline}\n\n{sheet.summary}"
    if sheet.reconciliation:
        body += f"\n\n{sheet.reconciliation['sentence']} {sheet.reconciliation['explanation']}"
    path = month_of(report).path(project, revision=report.revision)
    for destination in recipients(project):
        destination.queue(subject, body, path, report)
