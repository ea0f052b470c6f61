"""Finds the report that a request names, and gives it as JSON, CSV or PDF."""

from zoneinfo import ZoneInfo

from django.http import HttpResponse, JsonResponse

from dashboard import parameters
from dashboard.reports import issuing, pdf, revisions, spreadsheet
from dashboard.reports.chargeback import Chargeback
from dashboard.reports.document import Month
from dashboard.reports.sheet import Sheet
from pipeline import jobs
from projects.access import Refusal
from projects.models import Project

CURRENT = "current"
LATEST = ""


def month_in(project: Project, name: str, query: parameters.Query, revision: str = CURRENT) -> Month:
    """In the query's zone. With none, the current figures are in the project's, and a revision in its own."""
    month = Month.named(name, parameters.selection(project, {"tz": query.get("tz")}).zone)
    if query.get("tz") or revision == CURRENT:
        return month
    reports = revisions.issued(project).filter(month=month.first_day)
    candidates = [report for report in reports if revision in (LATEST, str(report.revision))]
    return Month(month.first_day, ZoneInfo(revisions.usual_zone(project, candidates)))


def sheet_for(project: Project, month: Month, revision: str, by_tag: str | None, form: str) -> Sheet:
    """`form` is "page", "pdf", "csv" or "json"."""
    if revision == CURRENT:
        chargeback = Chargeback(by_tag or issuing.chargeback_tag(project), is_the_only_one=form in ("page", "pdf"))
        document = issuing.current(project, month, chargeback, can_wait=form in ("pdf", "json"))
        return Sheet(document, chargeback.wanted)
    for report in revisions.issued(project).filter(month=month.first_day, zone=month.zone.key):
        if str(report.revision) == revision:
            return Sheet(report.document or {}, by_tag or report.tag)
    raise Refusal(404, "revision must be 'current', or one that has been issued")


def as_file(project: Project, name: str, query: parameters.Query) -> HttpResponse:
    """`name` is a month, with .json, .csv or .pdf after it if it is not JSON."""
    name, _, extension = name.partition(".")
    form = extension or "json"
    if form not in ("json", "csv", "pdf"):
        raise Refusal(404, "a report comes as .json, .csv or .pdf")
    revision = query.get("revision") or CURRENT
    pending = revision == CURRENT and jobs.is_pending(project)
    sheet = sheet_for(project, month_in(project, name, query, revision), revision, query.get("by_tag"), form)
    disposition = "inline" if form == "json" else "attachment"
    headers = {"Content-Disposition": f'{disposition}; filename="{sheet.file_name}.{form}"'}
    if form == "json":
        return JsonResponse({"pending": pending, **sheet.document}, headers=headers)
    if form == "csv":
        return HttpResponse(spreadsheet.render(sheet.document), "text/csv; charset=utf-8", headers=headers)
    return HttpResponse(pdf.render(sheet), "application/pdf", headers=headers)
