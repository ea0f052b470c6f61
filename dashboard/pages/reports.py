from typing import Any
from urllib.parse import urlencode

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from dashboard import parameters
from dashboard.charts.changes import waterfall
from dashboard.charts.trends import month_by_day
from dashboard.models import Invoice, ReportSettings
from dashboard.pages.frame import action_of, project_page, show
from dashboard.parameters import COMPARISON_NAMES
from dashboard.reports import bill, issuing, months, revisions
from dashboard.reports.chargeback import USERS
from dashboard.reports.document import Document, Month
from dashboard.reports.files import CURRENT, LATEST, as_file, month_in, sheet_for
from dashboard.reports.invoice import known_reasons, likely_reasons
from dashboard.reports.sheet import Sheet
from dashboard.scope import Scope
from dashboard.templatetags.figures import to_cents
from projects.models import Project
from stats import names, summaries


class InvoiceForm(forms.ModelForm):  # type: ignore[type-arg]
    class Meta:
        model = Invoice
        fields = ["total_usd"]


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
        return redirect(scope.url("reports"))
    context = {
        "months": months.of(project),
        "tags": names.tag_keys(project),
        "users": USERS,
        "tag": issuing.chargeback_tag(project),
        "recipients": issuing.recipients(project).count(),
    }
    return show(request, scope, "reports", context)


@project_page
def report(request: HttpRequest, scope: Scope, name: str) -> HttpResponse:
    project, revision = scope.selection.project, request.GET.get("revision", LATEST)
    month = month_in(project, name, request.GET, revision)
    asked = list(revisions.asked_for(project, month).defer("document"))
    issued = [report for report in asked if report.issued_at]
    if revision == LATEST:
        revision = str(issued[-1].revision) if issued else CURRENT
    sheet = sheet_for(project, month, revision, request.GET.get("by_tag"), "page")
    next_month = month.end.astimezone(month.zone).date()
    context: dict[str, Any] = {
        "month": month,
        "zones": dict.fromkeys([project.timezone, *zones_issued_in(project, month), month.zone.key, "UTC"]),
        "sheet": sheet,
        "issued": issued,
        "elsewhere": None if issued else revisions.issued(project).filter(month=month.first_day).last(),
        "recipients": issuing.recipients(project).count(),
        "revision": sheet.document["revision"] or CURRENT,
        "is_waiting": len(asked) > len(issued) or sheet.document["recommendations"] is None,
        "is_issuing": len(asked) > len(issued),
        "next_revision": len(asked) + 1,
        "chargebacks": list(sheet.chargebacks.items()),
        "during": urlencode({"from": month.first_day, "to": next_month, "tz": month.zone.key}),
    }
    # An issued report keeps the one that it had. The notice and the invoice go by the current one.
    reconciliation = sheet.document["reconciliation"] if revision == CURRENT else month.reconciliation(project)
    context |= {"reconciliation": reconciliation, "bill_url": month.bill_path(project)}
    if issued:
        latest = issued[-1].document or {}
        selection = month.of(project)
        moves = revisions.moves(latest, summaries.total(selection))
        context["moves"] = moves or revisions.moved_breakdowns(issued[-1], selection)
        context["bill_news"] = bill.news(latest, reconciliation)
    context |= charts(project, sheet) | against_invoice(project, sheet, reconciliation)
    return show(request, scope, "report", context)


def zones_issued_in(project: Project, month: Month) -> list[str]:
    return list(revisions.issued(project).filter(month=month.first_day).values_list("zone", flat=True))


def charts(project: Project, sheet: Sheet) -> dict[str, Any]:
    found: dict[str, Any] = {"chart": None if sheet.is_unpriced else month_by_day(sheet.days)}
    if sheet.changes:
        before, *steps, after = sheet.changes["bars"]
        compared = {name: sheet.document["changes"][name] for name in ("from", "to", *COMPARISON_NAMES)}
        query = urlencode(compared | {"tz": sheet.document["tz"]})
        found["waterfall"] = waterfall(before, steps, after)
        found["changes_url"] = f"{reverse('overview', args=[project.pk])}?{query}"
    return found


def against_invoice(project: Project, sheet: Sheet, reconciliation: Document | None) -> dict[str, Any]:
    invoice = Invoice.objects.filter(project=project, month=sheet.first_day).first()
    if invoice is None:
        return {}
    difference = invoice.total_usd - to_cents(sheet.usd("cost_usd"))
    found = {"invoice": invoice, "difference": difference}
    if reconciliation and reconciliation["billed_usd"] is not None:
        return found | {"reasons": known_reasons(sheet, invoice.total_usd, reconciliation), "is_known": True}
    return found | {"reasons": list(likely_reasons(sheet, difference)) if difference else []}


@project_page
@action_of("reports")
def change(request: HttpRequest, scope: Scope, name: str) -> HttpResponse:
    """Issues a revision, sends the latest again, or enters the invoice."""
    project = scope.selection.project
    month, form = month_in(project, name, request.GET), InvoiceForm(request.POST)
    if "revision" in request.POST:
        revision = revisions.asked_for(project, month).count() + 1
        # A form that is sent twice names a revision that exists by then.
        if month.end <= scope.now and request.POST["revision"] == str(revision):
            issuing.request(project, month, revision)
        return redirect(month.path(project))
    if "send" in request.POST:
        if latest := revisions.asked_for(project, month).filter(issued_at__isnull=False).last():
            issuing.send(latest)
            messages.success(request, "It is on its way. Its state is under Settings → Delivery.")
    elif not request.POST.get("total_usd"):
        Invoice.objects.filter(project=project, month=month.first_day).delete()
    elif form.is_valid():
        Invoice.objects.update_or_create(project=project, month=month.first_day, defaults=form.cleaned_data)
    else:
        messages.error(request, f"The invoice total was not saved: {form.errors['total_usd'][0]}")
    shown = {name: request.GET[name] for name in ("revision", "by_tag") if name in request.GET}
    return redirect(month.path(project, **shown))
