from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

from django import forms
from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from analysis import jobs, queries
from analysis.selection import Selection
from analysis.totals import Totals
from dashboard import parameters
from dashboard.charts.trends import month_by_day
from dashboard.models import Destination, Invoice, Report, ReportSettings
from dashboard.pages.frame import project_page, show
from dashboard.reports import issuing, pdf, spreadsheet
from dashboard.reports.document import Document, Month
from dashboard.reports.invoice import likely_reasons
from dashboard.reports.sheet import AMOUNTS, Sheet, shares
from dashboard.scope import Scope
from dashboard.templatetags.figures import to_cents
from projects.access import Refusal
from projects.models import Project
from projects.roles import projects_of


class InvoiceForm(forms.ModelForm):  # type: ignore[type-arg]
    class Meta:
        model = Invoice
        fields = ["total_usd"]


def month_in(project: Project, name: str, query: parameters.Query) -> Month:
    return Month.named(name, parameters.selection(project, {"tz": query.get("tz")}).zone)


def revisions(project: Project, month: Month) -> QuerySet[Report]:
    return Report.objects.filter(project=project, month=month.first_day, zone=month.zone.key).order_by("revision")


def document_for(project: Project, month: Month, revision: str, can_wait: bool = False) -> Document:
    if revision in ("", "current"):
        return issuing.current(project, month, can_wait)
    issued = {str(report.revision): report.document for report in revisions(project, month)}
    if not (document := issued.get(revision)):
        raise Refusal(404, "revision must be 'current', or one that has been issued")
    return dict(document)


def as_file(project: Project, name: str, query: parameters.Query) -> HttpResponse:
    """`name` is a month, with .json, .csv or .pdf after it if it is not JSON."""
    name, _, kind = name.partition(".")
    if kind not in ("", "json", "csv", "pdf"):
        raise Refusal(404, "a report comes as .json, .csv or .pdf")
    pending = jobs.is_pending(project)
    document = document_for(project, month_in(project, name, query), query.get("revision", ""), can_wait=kind != "csv")
    if kind in ("", "json"):
        return JsonResponse({"pending": pending and not document["revision"], **document})
    sheet = Sheet(document, query.get("by_tag") or issuing.chargeback_tag(project))
    headers = {"Content-Disposition": f'attachment; filename="{sheet.file_name}.{kind}"'}
    if kind == "csv":
        return HttpResponse(spreadsheet.render(document), "text/csv; charset=utf-8", headers=headers)
    return HttpResponse(pdf.render(sheet), "application/pdf", headers=headers)


@project_page
def download(request: HttpRequest, scope: Scope, name: str) -> HttpResponse:
    return as_file(scope.selection.project, name, request.GET)


@project_page
def reports(request: HttpRequest, scope: Scope) -> HttpResponse:
    project = scope.selection.project
    if request.method == "POST":
        ReportSettings.objects.update_or_create(
            project=project, defaults={"tag": (parameters.text(request.POST, "tag") or "")[:64]}
        )
        messages.success(request, "Saved.")
        return redirect("reports", project.pk)
    issued = Report.objects.filter(project=project, issued_at__isnull=False).order_by("revision")
    latest = dict(issued.values_list("month", "revision"))
    months = [
        (month := Month.at(start, project.zone), found.total, latest.get(month.first_day), month.end > scope.now)
        for start, found in reversed(queries.series(Selection(project, project.zone), "month").items())
    ]
    context = {
        "months": months,
        "tags": queries.values_of(project, "tag"),
        "tag": issuing.chargeback_tag(project),
        "recipients": Destination.objects.filter(project=project, reports=True).count(),
    }
    return show(request, scope, "reports", context)


@project_page
def report(request: HttpRequest, scope: Scope, name: str) -> HttpResponse:
    project = scope.selection.project
    month = month_in(project, name, request.GET)
    asked = list(revisions(project, month))
    issued = [report for report in asked if report.document]
    document = document_for(project, month, request.GET.get("revision") or (str(issued[-1].revision) if issued else ""))
    sheet = Sheet(document, request.GET.get("by_tag") or issuing.chargeback_tag(project))
    invoice = Invoice.objects.filter(project=project, month=month.first_day).first()
    context: dict[str, Any] = {
        "month": month,
        "sheet": sheet,
        "chart": month_by_day(sheet.days),
        "issued": issued,
        "revision": document["revision"] or "current",
        "is_waiting": len(asked) > len(issued) or document["recommendations"] is None,
        "is_issuing": len(asked) > len(issued),
        "next_revision": len(asked) + 1,
        "drift": drift(project, month, issued[-1].document or {}) if issued else None,
        "invoice": invoice,
    }
    if invoice:
        difference = invoice.total_usd - to_cents(sheet.usd("cost_usd"))
        context |= {"difference": difference, "reasons": list(likely_reasons(sheet, difference)) if difference else []}
    return show(request, scope, "report", context)


def drift(project: Project, month: Month, issued: Document) -> dict[str, Any] | None:
    """How late calls, or new prices or rules, have changed a month since it was issued."""
    total = queries.summary(month.of(project)).total
    names = ("calls", "cost_usd", "savings_usd", "lost_usd")
    changes = {name: getattr(total, name) - Decimal(issued[name]) for name in names}
    return changes if any(changes.values()) else None


@require_POST
@project_page
def change(request: HttpRequest, scope: Scope, name: str) -> HttpResponse:
    """Issues a revision, or enters the invoice."""
    project = scope.selection.project
    month, form = month_in(project, name, request.GET), InvoiceForm(request.POST)
    if "revision" in request.POST:
        revision = revisions(project, month).count() + 1
        # A form that is sent twice names a revision that exists by then.
        if month.end <= scope.now and request.POST["revision"] == str(revision):
            issuing.request(project, month, revision)
    elif not request.POST.get("total_usd"):
        Invoice.objects.filter(project=project, month=month.first_day).delete()
    elif form.is_valid():
        Invoice.objects.update_or_create(project=project, month=month.first_day, defaults=form.cleaned_data)
    else:
        messages.error(request, f"The invoice total was not saved: {form.errors['total_usd'][0]}")
    return redirect(month.path(project))


def organization(request: HttpRequest) -> HttpResponse:
    """In UTC, since projects may have different zones."""
    zone, name = ZoneInfo("UTC"), request.GET.get("month")
    try:
        month = Month.named(name, zone) if name else Month.at(timezone.now(), zone)
    except Refusal as refusal:
        return HttpResponse(str(refusal), status=400, content_type="text/plain")
    projects = projects_of(request.user)
    found = [(project, queries.summary(month.of(project)).total) for project in projects if not project.simulated]
    total = sum((totals for _, totals in found), Totals())
    columns = [shares([getattr(totals, amount) for _, totals in found]) for amount in AMOUNTS]
    rows = [(*entry, amounts) for entry, *amounts in zip(found, *columns, strict=True)]
    return render(request, "pages/organization.html", {"month": month, "rows": rows, "total": total})
