"""The four figures at the top of a report, each against the month before."""

import calendar
from decimal import Decimal

from dashboard.reports.document import Document
from dashboard.reports.rounding import Amounts
from dashboard.reports.rows import is_unpriced
from dashboard.templatetags.figures import Change, cents, change, percent

PARTIAL = "The month before is partial"


def previous_name(document: Document) -> str:
    return calendar.month_abbr[int(document["previous"]["name"][5:])]


def follows_a_partial_month(document: Document) -> bool:
    """Reports from earlier releases do not say."""
    return bool(document["previous"].get("partial"))


def comparison(document: Document, delta: Change | None) -> str:
    previous = previous_name(document)
    if delta and document["previous"]["calls"]:
        return f"{delta.text} vs {previous}{'' if document['complete'] else ' to the same day'}"
    return PARTIAL if follows_a_partial_month(document) else f"No calls in {previous}"


def amount_tile(document: Document, label: str, name: str, rounded: Decimal) -> dict[str, str]:
    before = document["previous"]
    if is_unpriced(document):
        return {"label": label, "value": "Unpriced", "change": "No known price"}
    if is_unpriced(before):
        note = f"Unpriced in {previous_name(document)}"
    elif follows_a_partial_month(document):
        note = PARTIAL
    else:
        note = comparison(document, change(Decimal(document[name]), Decimal(before[name]), "up", "usd"))
    return {"label": label, "value": cents(rounded), "change": note}


def of(document: Document) -> list[dict[str, str]]:
    amounts, rate = Amounts.of_row(document).rounded(), document["hit_rate"]
    # Unlike an amount, a rate can be compared with a few days'.
    rate_change = change(rate, document["previous"]["hit_rate"], "up", "points")
    return [
        amount_tile(document, "Cost", "cost_usd", amounts.cost),
        amount_tile(document, "Without caching", "uncached_cost_usd", amounts.without_caching),
        amount_tile(document, "Net savings", "savings_usd", amounts.saved),
        {"label": "Hit rate", "value": percent(rate), "change": comparison(document, rate_change)},
    ]
