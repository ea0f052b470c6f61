from decimal import Decimal
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.contrib import messages
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from dashboard import parameters
from dashboard.charts.changes import waterfall
from dashboard.charts.trends import month_by_day
from dashboard.models import Invoice, Report, ReportSettings
from dashboard.pages.frame import action_of, project_page, show
from dashboard.parameters import COMPARISON_NAMES
from dashboard.reports import issuing
from dashboard.reports.document import Document, Month
from dashboard.reports.files import as_file, document_for, month_in, revisions
from dashboard.reports.invoice import likely_reasons
from dashboard.reports.sheet import USERS, Sheet
from dashboard.scope import Scope
from dashboard.templatetags.figures import to_cents
from projects.models import Project
from stats import names, summaries
from stats.query import Query
from stats.selection import Selection


class InvoiceForm(forms.ModelForm):  # type: ignore[type-arg]
    class Meta:
        model = Invoice
        fields = ["total_usd"]


@project_page
def download(request: HttpRequest, scope: Scope, name: str) -> HttpResponse:
    return as_file(scope.selection.project, name, request.GET)


def issued_in_any_zone(project: Project) -> QuerySet[Report]:
    return Report.objects.filter(project=project, issued_at__isnull=False).defer("document")


@project_page
def reports(request: HttpRequest, scope: Scope) -> HttpResponse:
    project = scope.selection.project
    if request.method == "POST":
        ReportSettings.objects.update_or_create(
            project=project, defaults={"tag": (parameters.text(request.POST, "tag") or "")[:64]}
        )
        messages.success(request, "Saved.")
        return redirect(scope.url("reports"))
    # A month's last entry wins: its latest revision, in the project's zone if it was issued there.
    issued = issued_in_any_zone(project).alias(is_ours=Q(zone=project.timezone)).order_by("is_ours", "issued_at")
    latest = {report.month: report for report in issued}
    months = []
    for (start,), totals in Query(Selection.whole(project), ("month",), order=("-month",)).run().items():
        month = Month.at(start, project.zone)
        months.append((month, totals, latest.get(month.first_day), month.end > scope.now))
    context = {
        "months": months,
        "tags": names.tag_keys(project),
        "users": USERS,
        "tag": issuing.chargeback_tag(project),
        "recipients": issuing.recipients(project).count(),
    }
    return show(request, scope, "reports", context)


@project_page
def report(request: HttpRequest, scope: Scope, name: str) -> HttpResponse:
    project = scope.selection.project
    month = month_in(project, name, request.GET)
    asked = list(revisions(project, month))
    issued = [report for report in asked if report.document]
    latest = str(issued[-1].revision) if issued else "current"
    document = document_for(project, month, request.GET.get("revision") or latest)
    sheet = Sheet(document, request.GET.get("by_tag") or issuing.chargeback_tag(project))
    invoice = Invoice.objects.filter(project=project, month=month.first_day).first()
    next_month = month.end.astimezone(month.zone).date()
    context: dict[str, Any] = {
        "month": month,
        "sheet": sheet,
        "chart": None if sheet.is_unpriced else month_by_day(sheet.days),
        "issued": issued,
        "elsewhere": None if issued else issued_in_any_zone(project).filter(month=month.first_day).last(),
        "recipients": issuing.recipients(project).count(),
        "revision": document["revision"] or "current",
        "is_waiting": len(asked) > len(issued) or document["recommendations"] is None,
        "is_issuing": len(asked) > len(issued),
        "next_revision": len(asked) + 1,
        "drift": drift(project, month, issued[-1].document or {}) if issued else None,
        "invoice": invoice,
        "chargebacks": list(sheet.chargebacks.items()),
        "during": urlencode({"from": month.first_day, "to": next_month, "tz": month.zone.key}),
    }
    if sheet.changes:
        before, *steps, after = sheet.changes["bars"]
        compared = {name: document["changes"][name] for name in ("from", "to", *COMPARISON_NAMES)}
        context["waterfall"] = waterfall(before, steps, after)
        context["changes_url"] = (
            f"{reverse('overview', args=[project.pk])}?{urlencode(compared | {'tz': month.zone.key})}"
        )
    if invoice:
        difference = invoice.total_usd - to_cents(sheet.usd("cost_usd"))
        context |= {"difference": difference, "reasons": list(likely_reasons(sheet, difference)) if difference else []}
    return show(request, scope, "report", context)


def drift(project: Project, month: Month, issued: Document) -> dict[str, Any] | None:
    """How late calls, or new prices or rules, have changed a month since it was issued."""
    total = summaries.total(month.of(project))
    names = ("calls", "cost_usd", "savings_usd", "lost_usd")
    changes = {name: getattr(total, name) - Decimal(issued[name]) for name in names}
    return changes if any(changes.values()) else None


@project_page
@action_of("reports")
def change(request: HttpRequest, scope: Scope, name: str) -> HttpResponse:
    """Issues a revision, sends the latest again, or enters the invoice."""
    project = scope.selection.project
    month, form = month_in(project, name, request.GET), InvoiceForm(request.POST)
    if "revision" in request.POST:
        revision = revisions(project, month).count() + 1
        # A form that is sent twice names a revision that exists by then.
        if month.end <= scope.now and request.POST["revision"] == str(revision):
            issuing.request(project, month, revision)
    elif "send" in request.POST:
        if latest := revisions(project, month).filter(issued_at__isnull=False).last():
            issuing.send(latest)
            messages.success(request, "It is on its way. Its state is under Settings → Delivery.")
    elif not request.POST.get("total_usd"):
        Invoice.objects.filter(project=project, month=month.first_day).delete()
    elif form.is_valid():
        Invoice.objects.update_or_create(project=project, month=month.first_day, defaults=form.cleaned_data)
    else:
        messages.error(request, f"The invoice total was not saved: {form.errors['total_usd'][0]}")
    return redirect(month.path(project))
