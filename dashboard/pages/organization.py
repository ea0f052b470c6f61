"""One month across all of someone's projects."""

from zoneinfo import ZoneInfo

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone

from analysis.totals import Summary, Totals
from dashboard.reports.document import Month
from dashboard.reports.rounding import HEADINGS, Amounts, rounded_rows
from dashboard.templatetags.figures import CENT, cents, less_than
from projects.access import Refusal
from projects.roles import projects_of
from stats import summaries


def organization(request: HttpRequest) -> HttpResponse:
    """In UTC, since projects may have different zones."""
    zone, name = ZoneInfo("UTC"), request.GET.get("month")
    try:
        month = Month.named(name, zone) if name else Month.at(timezone.now(), zone)
    except Refusal as refusal:
        return HttpResponse(str(refusal), status=400, content_type="text/plain")
    projects = projects_of(request.user)
    found = {project: summaries.summary(month.of(project)) for project in projects if not project.simulated}
    rounded = rounded_rows([Amounts.of_totals(summary.total) for summary in found.values()])
    rows = []
    for (project, summary), amounts in zip(found.items(), rounded, strict=True):
        rows.append((project, summary.total, cells(summary.total, amounts, summary.cannot_tell)))
    total = sum(found.values(), Summary()).total
    cannot_tell = any(summary.cannot_tell for summary in found.values())
    total_cells = cells(total, Amounts.of_totals(total).rounded(), cannot_tell)
    context = {"month": month, "rows": rows, "total": total, "total_cells": total_cells}
    return render(request, "pages/organization.html", context)


def cells(totals: Totals, rounded: Amounts, cannot_tell: bool) -> list[str]:
    """Only an amount that is known to be nothing reads $0.00."""
    if totals.unpriced_calls and not totals.cost_usd:
        return ["unpriced"] * len(HEADINGS)
    found = []
    for heading, amount, shown in zip(HEADINGS, Amounts.of_totals(totals).columns, rounded.columns, strict=True):
        if heading == "Lost" and not amount and cannot_tell:
            found.append("cannot tell")
        elif amount and not shown:
            found.append(less_than(CENT, amount))
        else:
            found.append(cents(shown))
    return found
