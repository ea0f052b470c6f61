"""What a reconciliation leaves out, and what it cannot tell."""

from django.template.defaultfilters import pluralize

from bills.reconciliation.groups import Group
from bills.reconciliation.rows import Reconciliation
from bills.reconciliation.split import Doubt
from dashboard import spans
from dashboard.reconciliation.wording import days_in_words, provider_label, some_of
from dashboard.templatetags.figures import cents, to_cents

DOUBTS = {
    Doubt.UNFINISHED: "The bill for {days} was imported before the day had ended, so that difference is not split.",
    Doubt.NO_TOKENS: (
        "The bill has dollars but no tokens for {models} on {days}, so we cannot tell missing traffic "
        "from a different rate. Import the provider's usage too."
    ),
    Doubt.NO_MODEL: (
        "Some of the bill names no model on {days}, so we cannot tell a different rate from other charges. "
        "Export it grouped by model, description or line item."
    ),
    Doubt.UNPRICED: "We have no price for {models}, so we cannot split that difference. Add one under Prices.",
    Doubt.NOT_CHARGED: (
        "The bill counts tokens of {models} on {days}, but no dollars. They may be free, or on another invoice."
    ),
}


def notes(found: Reconciliation) -> list[str]:
    whole = Group(found.rows)
    texts = not_compared(found)
    priced = whole.where(lambda row: row.tokens_usd is not None)
    for doubt, group in priced.where(lambda row: row.doubt).by(lambda row: row.doubt).items():
        texts.append(about(group, DOUBTS[doubt]))
    if priced.rows and (usage_only := whole.where(lambda row: row.tokens_usd is None)).rows:
        texts.append(about(usage_only, "The bill has tokens but no dollars on {days}. Import those days' costs too."))
    unbilled = whole.where(lambda row: row.is_not_on_the_bill and not row.is_unfinished)
    if to_cents(unbilled.seen.cost_usd):
        reasons = "They may be on a subscription or another account, or have gone through a reseller."
        texts.append(about(unbilled, "Our calls to {models} on {days} are not on the bill. " + reasons))
    seal = found.project.sealed_before
    if seal and whole.rows and whole.days[0] < seal.date():
        sealed = spans.day(seal.astimezone(found.project.zone))
        texts.append(f"Retention has sealed the time before {sealed}. A discount cannot change its cost.")
    return texts


def about(group: Group, text: str) -> str:
    models = some_of(sorted({row.model or "unnamed models" for row in group.rows}))
    return text.format(models=models, days=days_in_words(group.days, in_one_month=False))


def not_compared(found: Reconciliation) -> list[str]:
    billed = {row.provider for row in found.rows}
    texts = []
    for provider, group in Group(found.not_compared).by(lambda row: row.provider).items():
        seen = group.seen
        cost = "unpriced" if seen.is_unpriced else cents(seen.cost_usd)
        calls = f"{seen.calls:,} call{pluralize(seen.calls)} to {provider_label(provider)} ({cost})"
        if provider in billed:
            texts.append(f"Not compared: {calls} on {days_in_words(group.days, False)}, for which there is no bill.")
        else:
            texts.append(f"Not compared: {calls}, from which there is no bill for these days.")
    return texts


def of_the_providers_sums(whole: Group) -> list[str]:
    cases = {
        "The bill has no dollars on {days}, so that cost is its tokens at our prices.": whole.where(
            lambda row: row.tokens_usd is None and row.listed and row.listed.cost_usd
        ),
        "The bill has no tokens for {models} on {days}, so hit rate and savings leave that out.": whole.where(
            lambda row: row.listed is None and row.tokens_usd
        ),
        "We have no price for {models}, so savings leave that out. Add one under Prices.": whole.where(
            lambda row: row.listed and (row.listed.unpriced_calls or row.listed.no_read_rate_calls)
        ),
        "OpenRouter does not count cache writes, so savings there do not take off their premium.": whole.where(
            lambda row: row.provider == "openrouter"
        ),
    }
    return [about(group, text) for text, group in cases.items() if group.rows]
