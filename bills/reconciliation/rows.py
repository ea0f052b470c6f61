"""Puts the ledger and our calls side by side, for each UTC day, provider and model."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, date
from zoneinfo import ZoneInfo

from django.db.models import QuerySet
from django.db.models.functions import TruncDate

from analysis.totals import Totals
from bills import sums
from bills.lines import DAY, midnight
from bills.models import Line
from bills.reconciliation import listing
from bills.reconciliation.gap import gap_usd
from bills.reconciliation.rounding import allow_for_rounding
from bills.reconciliation.split import Row
from bills.sums import Billed
from ingest.call import Tokens
from pricing import names
from pricing.book import Model, PriceBook
from pricing.cost import ZERO
from pricing.loading import price_book
from projects.models import Project
from stats.query import Query
from stats.selection import Selection
from stats.summaries import ROW_MEASURES

# By day and provider, and then by model.
Days = dict[tuple[date, str], dict[str, Row]]


@dataclass
class Reconciliation:
    project: Project
    first: date
    last: date
    book: PriceBook
    # An idle day's bill has no rows.
    has_a_bill: bool = False
    rows: list[Row] = field(default_factory=list)
    # Our calls on the days, or at the providers, for which there is no bill.
    not_compared: list[Row] = field(default_factory=list)


def reconcile(project: Project, first: date, last: date) -> Reconciliation:
    """Both days are included."""
    found = Reconciliation(project, first, last, price_book(project))
    bills: dict[tuple[date, str], list[Billed]] = defaultdict(list)
    for entry in sums.billed(project.pk, first, last):
        bills[entry.day, entry.provider].append(entry)
    if not bills:
        return found
    found.has_a_bill = True
    seen = seen_by_day(found)
    lines = Line.objects.filter(project=project, day__range=(first, last), is_current=True)
    unfinished = unfinished_days(lines)

    for (day, provider), entries in bills.items():
        for row in rows_of_a_day(entries, seen.pop((day, provider), {}), found.book):
            row.is_unfinished = (day, provider) in unfinished
            found.rows.append(row)
    allow_for_rounding(found.rows, lines)
    for by_model in seen.values():
        found.not_compared += by_model.values()
    return found


def seen_by_day(found: Reconciliation) -> Days:
    start, end = midnight(found.first), midnight(found.last + DAY)
    selection = Selection(found.project, ZoneInfo("UTC"), start, end)
    groups = Query(selection, ("day", "provider", "model"), measures=ROW_MEASURES).run()
    days: Days = defaultdict(dict)
    for (moment, stated_provider, name), totals in groups.items():
        model = found.book.model_named(stated_provider, name)
        day, provider = moment.astimezone(UTC).date(), biller(model)
        row = days[day, provider].setdefault(model.family, Row(day, provider, model.family))
        row.seen += totals
        row.sent_as.append((stated_provider or "", name))
    return days


def biller(model: Model) -> str:
    """Whose bill the calls are on; empty if unknown. Instrumentors say "openai" of any API like its own."""
    if model.provider == "openai" and "/" in model.name:
        return ""
    if model.provider == "openai":
        return names.maker_of(model.name) or model.provider
    return model.provider or ""


def unfinished_days(lines: QuerySet[Line]) -> set[tuple[date, str]]:
    """With their providers: the days whose bill was imported before they had ended."""
    early = lines.filter(day__gte=TruncDate("export__imported_at", tzinfo=UTC))
    return set(early.values_list("day", "export__provider").distinct())


def rows_of_a_day(entries: list[Billed], seen: dict[str, Row], book: PriceBook) -> list[Row]:
    """Of one provider."""
    some = entries[0]
    by_model = {entry.model: entry for entry in entries}
    rows = []
    for model in sorted(by_model.keys() | seen.keys()):
        nothing = Billed(some.day, some.provider, model, some.has_tokens, None if some.usd is None else ZERO)
        row = seen.get(model) or Row(some.day, some.provider, model)
        add_the_bill(row, by_model.get(model, nothing), book)
        # Sums that name no model can be for any of the day's calls.
        row.is_wholly_unseen = model not in seen if model else not seen
        rows.append(row)
    if lacks_models(entries):
        return [as_one(rows)]
    return [row for row in rows if row.seen.calls or row.charges or not row.is_not_on_the_bill]


def add_the_bill(row: Row, entry: Billed, book: PriceBook) -> None:
    row.tokens_usd, row.charges = entry.usd, entry.charges
    row.is_itemized = entry.is_itemized and entry.provider != "openrouter"  # whose amounts include its fees
    # Dollars with no tokens, on a day that has others' tokens, are for a kind of model whose usage was not imported.
    if entry.usage or (entry.has_tokens and not entry.usd):
        cost = listing.priced(entry, book)
        row.listed = listing.as_totals(entry, cost)
        row.gap_usd = gap_usd(cost.lines, row.seen)


def lacks_models(entries: list[Billed]) -> bool:
    """Whether the day's dollars, or its tokens, were exported with no models."""
    with_dollars = {entry.model for entry in entries if entry.usd}
    with_tokens = {entry.model for entry in entries if entry.tokens != Tokens()}
    return {""} in (with_dollars, with_tokens)


def as_one(rows: list[Row]) -> Row:
    whole = Row(rows[0].day, rows[0].provider, "")
    for row in rows:
        whole.seen += row.seen
        whole.sent_as += row.sent_as
        whole.gap_usd += row.gap_usd
        whole.is_itemized = whole.is_itemized and row.is_itemized
        if row.listed is not None:
            whole.listed = (whole.listed or Totals()) + row.listed
        if row.tokens_usd is not None:
            whole.tokens_usd = (whole.tokens_usd or ZERO) + row.tokens_usd
        for name, usd in row.charges.items():
            whole.charges[name] = whole.charges.get(name, ZERO) + usd
    whole.is_wholly_unseen = not whole.seen.calls
    return whole
