"""Why a provider's invoice differs from our cost: from the imported bill, or else as guesses."""

from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal

from dashboard.reconciliation.wording import PARTS, ROUNDING, with_sign
from dashboard.reports import bill
from dashboard.reports.document import Document
from dashboard.reports.sheet import Sheet
from dashboard.templatetags.figures import CENT, cents, percent, to_cents


def known_reasons(sheet: Sheet, invoice_usd: Decimal, reconciliation: Document) -> list[str]:
    """Their amounts add up to the invoice less the sheet's cost. The bill may be newer than the sheet."""
    billed, compared = (to_cents(Decimal(reconciliation[name])) for name in ("billed_usd", "cost_usd"))
    not_compared = to_cents(sum((Decimal(entry["cost_usd"]) for entry in reconciliation["not_compared"]), Decimal(0)))
    elsewhere = compared + not_compared - to_cents(sheet.usd("cost_usd"))
    steps = [
        bill.Step(why_our_cost_differs(sheet, elsewhere), elsewhere),
        bill.Step("Our calls that no imported bill covers", -not_compared),
        *bill.steps(reconciliation),
        bill.Step("The invoice less the imported bill", invoice_usd - billed),
    ]
    by_label: dict[str, Decimal] = defaultdict(Decimal)
    for label, usd in steps:
        by_label[label] += usd
    return [f"{label}: {with_sign(usd)}" for label, usd in by_label.items() if usd]


def why_our_cost_differs(sheet: Sheet, usd: Decimal) -> str:
    """Between the sheet and the current reconciliation."""
    if abs(usd) <= CENT:
        return PARTS[ROUNDING]
    causes = []
    if sheet.document["tz"] != "UTC":
        causes.append(f"UTC days in place of {sheet.document['tz']} days")
    if sheet.document["revision"] or not causes:
        causes.append("Changes to our cost since this report was made")
    return "; ".join(causes)


def empty_days(sheet: Sheet) -> int:
    """Of those that had ended when the report was made."""
    today = sheet.made_at.date()
    return sum(day["cost"] is None and sheet.first_day.replace(day=day["day"]) < today for day in sheet.days)


def likely_reasons(sheet: Sheet, difference: Decimal) -> Iterator[str]:
    """`difference` is the invoice less our cost."""
    document, billed = sheet.document, sheet.document["billed"]
    if not document["complete"]:
        yield "The month has not ended."
    if document["tz"] != "UTC":
        yield f"Providers bill by UTC months, and this report is in {document['tz']}. Switch it to UTC."
    if (gap := Decimal(billed["billed_usd"]) - Decimal(billed["cost_usd"])) * difference > 0:
        yield f"Where providers stated each call's bill, it differs from our rates by {cents(gap)} in all."
    if difference > 0:
        if document["unpriced_calls"]:
            yield f"Calls with no known price are left out: {document['unpriced_calls']:,}."
        if empty := empty_days(sheet):
            yield f"Days with no calls recorded: {empty}. Usage may not have been sent on them."
        yield "Other apps, people or keys on the same account may not report here."
        yield "Tax, cache storage and server tools other than web search are not in our cost."
    else:
        if unknown := document["outcomes"].get("unknown", {}).get("calls", 0) + document["no_read_rate_calls"]:
            yield f"Calls that may have had a cache discount that we cannot see: {unknown:,}."
        share = percent(float(-difference / sheet.usd("cost_usd")))
        yield f"A discount or credits of {share} would explain it. Add a discount on the Prices page."
        yield "The invoice may cover only one of this project's providers, or calls may be on a subscription."
