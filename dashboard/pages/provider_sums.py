"""Hit rate, cost and savings from the ledger alone. A project with no calls has these as its overview."""

from decimal import Decimal
from typing import Any, NamedTuple

from django.http import HttpRequest, HttpResponse

from bills.reconciliation.groups import Group
from dashboard.charts import bills as charts
from dashboard.pages.bill_range import BillRange
from dashboard.pages.frame import project_page, show
from dashboard.pages.reconciliation import by_model
from dashboard.pages.reconciliation_tables import Subject, day_name
from dashboard.reconciliation.notes import of_the_providers_sums
from dashboard.reports.rounding import shares
from dashboard.scope import Scope
from pricing.cost import ZERO


class Line(NamedTuple):
    subject: Subject
    cost: Decimal
    saved: Decimal


@project_page
def provider_sums(request: HttpRequest, scope: Scope) -> HttpResponse:
    return show(request, scope, "provider_sums", figures(scope, "provider_sums"))


def figures(scope: Scope, page: str) -> dict[str, Any]:
    bill = BillRange(scope, page)
    whole = Group(bill.found.rows if bill.found else []).where(lambda row: row.charges or not row.is_not_on_the_bill)
    if not whole.rows:
        return {"bill": bill}
    days = charts.Days(whole, lambda day: bill.url(page, day, day))
    by_day = []
    for day, group in whole.by(lambda row: row.day).items():
        by_day.append(Subject(day_name(day), group, bill.url(page, day, day)))
    return {
        "bill": bill,
        "whole": whole,
        "notes": of_the_providers_sums(whole),
        "charts": {"cost": charts.cost_and_savings(days), "hit_rate": charts.hit_rate(days)},
        "tables": {"Model": lines_of(by_model(whole)), "Day": lines_of(by_day)},
    }


def lines_of(subjects: list[Subject]) -> list[Line]:
    costs = shares([subject.group.providers_cost_usd or ZERO for subject in subjects])
    savings = shares([subject.group.providers_savings_usd or ZERO for subject in subjects])
    return list(map(Line, subjects, costs, savings))
