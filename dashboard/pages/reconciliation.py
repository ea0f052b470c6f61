"""The provider's bill beside our cost."""

from typing import Any

from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from bills.reconciliation import discounts
from bills.reconciliation.groups import Group, missing_days, short_days
from bills.reconciliation.rows import Reconciliation
from dashboard.charts import bills as charts
from dashboard.pages import price_changes
from dashboard.pages import reconciliation_tables as tables
from dashboard.pages.bill_range import BillRange
from dashboard.pages.frame import action_of, live, project_page
from dashboard.pages.price_forms import DiscountForm
from dashboard.pages.reconciliation_tables import Subject
from dashboard.reconciliation import wording
from dashboard.reconciliation.notes import notes
from dashboard.scope import Scope
from projects.access import Refusal

PAGE = "reconciliation"


@project_page
def reconciliation(request: HttpRequest, scope: Scope) -> HttpResponse:
    return live(request, scope, PAGE, figures)


def figures(scope: Scope) -> dict[str, Any]:
    bill = BillRange(scope, PAGE)
    found = bill.found
    if found is None or not found.rows:
        return {"bill": bill}
    whole = Group(found.rows)
    days = charts.Days(whole, lambda day: bill.url(PAGE, day, day))
    total = tables.total_of(found)
    return {
        "bill": bill,
        "whole": whole,
        "sentence": wording.sentence(whole, found.first, found.last),
        "explanation": wording.explanation(whole),
        "notes": notes(found),
        "offers": [(offer, subject_of(offer.entries[0])) for offer in discounts.offers(found)],
        "chart": charts.both_token_counts(days) if whole.billed_usd is None else charts.both_costs(days),
        "sum": total,
        "steps": tables.steps(total),
        "charges": tables.charges(whole),
        "tables": [tables.table(found, "Model", by_model(whole)), tables.table(found, "Day", by_day(found, bill))],
    }


def subject_of(entry: discounts.Entry) -> str:
    return entry.model or wording.provider_label(entry.provider)


def by_model(whole: Group) -> list[Subject]:
    """Dearest first."""
    subjects = []
    for (provider, model), group in whole.by(lambda row: (row.provider, row.model)).items():
        has_only_charges = all(row.is_not_on_the_bill for row in group.rows) and not group.seen.calls
        name = model or ("Other charges" if has_only_charges else "(no model)")
        subjects.append(Subject(name, group, remark=wording.provider_label(provider)))
    return sorted(subjects, key=lambda subject: -(subject.group.providers_cost_usd or 0))


def by_day(found: Reconciliation, bill: BillRange) -> list[Subject]:
    whole = Group(found.rows)
    remarks = {row.day: "billed in part" for row in found.rows if row.is_unfinished}
    providers = whole.by(lambda row: row.provider)
    for provider, group in providers.items():
        where = f" at {wording.provider_label(provider)}" if len(providers) > 1 else ""
        if group.seen.calls:
            remarks |= dict.fromkeys(short_days(group), f"partly missing{where}")
            remarks |= dict.fromkeys(missing_days(group), f"missing{where}")
    subjects = []
    for day, group in whole.by(lambda row: row.day).items():
        subjects.append(Subject(tables.day_name(day), group, bill.url(PAGE, day, day), remarks.get(day, "")))
    return subjects


@project_page
@action_of(PAGE)
def add_discount(request: HttpRequest, scope: Scope) -> HttpResponse:
    """The form has the whole percentage, not a change to it, so sending it twice comes to the same."""
    forms = []
    columns = {name: request.POST.getlist(name) for name in discounts.Entry._fields}
    for values in zip(*columns.values(), strict=False):
        fields = dict(zip(columns, values, strict=True)) | {"percent": request.POST.get("percent")}
        forms.append(DiscountForm(scope.selection.project, fields))
    if not forms or not all(form.is_valid() for form in forms):
        raise Refusal(400, "a discount needs a provider, a date, and a percentage from 0 to 100")
    with transaction.atomic():
        saved = [price_changes.save(form) for form in forms]
    described = DiscountForm.describe(saved[0].entry)
    if all(one.before is one.entry for one in saved):
        messages.success(request, f"The discount “{described}” is already saved.")
    else:
        messages.success(request, f"Saved the discount “{described}”. You can remove it under Settings → Prices.")
    return redirect(scope.url(PAGE))
