"""A reconciliation in cents that add up, down and across."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import NamedTuple
from urllib.parse import urlencode

from django.urls import reverse

from bills.reconciliation.groups import Group
from bills.reconciliation.rows import Reconciliation
from dashboard.reconciliation import wording
from dashboard.reports.rounding import shares
from pricing.cost import ZERO

HEADINGS = {
    "unseen_usd": "Not seen",
    "rate_usd": "Rate",
    "non_token_usd": "Not tokens",
    "unexplained_usd": "Cannot tell",
    "usage_only_usd": "No dollars",
    "rounding_usd": "Rounding",
}
# Keeps a link to the calls within what servers take as an address.
MOST_NAMES = 20


class Subject(NamedTuple):
    name: str
    group: Group
    url: str | None = None
    remark: str = ""


@dataclass
class Line:
    subject: Subject
    calls_url: str | None
    cost: Decimal
    parts: dict[str, Decimal]
    billed: Decimal

    @property
    def coverage(self) -> str:
        return wording.coverage_in_words(self.subject.group.coverage)

    @property
    def cells(self) -> list[tuple[str, Decimal]]:
        return [(HEADINGS[name], usd) for name, usd in self.parts.items()]


@dataclass
class Table:
    title: str
    lines: list[Line]
    total: Line


def calls_url(found: Reconciliation, group: Group) -> str | None:
    """With none of the page's filters, which the figures ignore too."""
    if not group.seen.calls:
        return None
    sent_as = {name for row in group.rows for name in row.sent_as}
    days = group.days
    address = [("from", str(days[0])), ("through", str(days[-1])), ("tz", "UTC")]
    address += [("provider", provider) for provider in sorted({provider for provider, _ in sent_as})]
    models = sorted({model for _, model in sent_as})
    if len({row.model for row in group.rows}) == 1 and len(models) <= MOST_NAMES:
        address += [("model", model) for model in models]
    return f"{reverse('calls', args=[found.project.pk])}?{urlencode(address)}"


def lines_of(found: Reconciliation, subjects: list[Subject]) -> list[Line]:
    groups = [subject.group for subject in subjects]
    costs = shares([group.seen.cost_usd for group in groups])
    billed = shares([group.billed_usd or ZERO for group in groups])
    columns = {name: shares([getattr(group.parts, name) for group in groups]) for name in wording.PARTS}
    lines = []
    for place, subject in enumerate(subjects):
        its_shares = {name: column[place] for name, column in columns.items()}
        parts = wording.parts_in_cents(billed[place], costs[place], its_shares)
        lines.append(Line(subject, calls_url(found, subject.group), costs[place], parts, billed[place]))
    return lines


def table(found: Reconciliation, title: str, subjects: list[Subject]) -> Table:
    """A column of zeros is left out."""
    lines = lines_of(found, subjects)
    total = total_of(found)
    for name in HEADINGS:
        if not any(line.parts[name] for line in lines) or total.subject.group.billed_usd is None:
            for line in (*lines, total):
                del line.parts[name]
    return Table(title, lines, total)


def total_of(found: Reconciliation) -> Line:
    [total] = lines_of(found, [Subject("Total", Group(found.rows))])
    return total


def steps(total: Line) -> list[tuple[str, str, Decimal]]:
    """From our cost to the bill: each part's name, label and cents. The three usual ones are there even at zero."""
    found = []
    for name, usd in total.parts.items():
        if usd or name in ("unseen_usd", "rate_usd", "non_token_usd"):
            found.append((name, wording.part_label(name, usd), usd))
    return found


def charges(whole: Group) -> list[tuple[str, Decimal]]:
    """They add up to the part that is not tokens."""
    many_providers = len({provider for provider, _ in whole.charges}) > 1
    labels = []
    for provider, name in whole.charges:
        labels.append(wording.charge_label(name) + (f", {wording.provider_label(provider)}" if many_providers else ""))
    amounts = list(whole.charges.values())
    if fees := whole.parts.non_token_usd - sum(amounts, ZERO):
        labels.append("Less the fees that are in our cost")
        amounts.append(fees)
    return [(label, usd) for label, usd in zip(labels, shares(amounts), strict=True) if usd]


def day_name(day: date) -> str:
    return f"{day:%a} {day.day} {day:%b %Y}"
