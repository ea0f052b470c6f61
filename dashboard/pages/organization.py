"""One month across all of someone's projects."""

from zoneinfo import ZoneInfo

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone

from analysis.totals import Summary, Totals
from dashboard.reports.document import Month
from dashboard.reports.sheet import AMOUNTS, shares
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
    columns = [column(list(found.values()), amount) for amount in AMOUNTS]
    rows = [(project, found[project].total, cells) for project, *cells in zip(found, *columns, strict=True)]
    total = sum((summary.total for summary in found.values()), Totals())
    lost_is_unknown = not total.lost_usd and any(summary.cannot_tell for summary in found.values())
    context = {"month": month, "rows": rows, "total": total, "lost_is_unknown": lost_is_unknown}
    return render(request, "pages/organization.html", context)


def column(projects: list[Summary], name: str) -> list[str]:
    """In cents that add up to the total. Only an amount that is known to be nothing reads $0.00."""
    amounts = [getattr(summary.total, name) for summary in projects]
    cells = []
    for summary, amount, rounded in zip(projects, amounts, shares(amounts), strict=True):
        if summary.total.unpriced_calls and not summary.total.cost_usd:
            cells.append("unpriced")
        elif name == "lost_usd" and not amount and summary.cannot_tell:
            cells.append("cannot tell")
        elif amount and not rounded:
            cells.append(less_than(CENT, amount))
        else:
            cells.append(cents(rounded))
    return cells
