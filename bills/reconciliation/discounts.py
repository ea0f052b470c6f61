"""Finds a discount in a steady difference of rates."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from bills import sums
from bills.reconciliation.rows import Reconciliation, reconcile
from bills.reconciliation.split import Doubt, Row
from ingest.models import Pending
from pricing.book import PriceBook, in_force
from pricing.cost import ZERO

FEWEST_DAYS = 3
# Of the dollars since it began, the share that a discount must explain.
STEADY_SHARE = Decimal("0.9")
# Of the list price. Sums cannot be priced quite as exactly as calls.
TOLERANCE = Decimal("0.001")
PERCENT_PLACES = 3
# Such a row's difference cannot be split, but other traffic would not keep it at one share for days.
USABLE_DOUBTS = (None, Doubt.NO_TOKENS, Doubt.NO_MODEL)


class Entry(NamedTuple):
    """Which calls a discount is for."""

    provider: str
    model: str
    starts_on: date

    def covers(self, row: Row) -> bool:
        """On any day."""
        return row.provider == self.provider and self.model in ("", row.model)


class Offer(NamedTuple):
    # Off the price before any discount, since discounts do not stack.
    percent: Decimal
    # The first is the discount itself. The others outrank discounts that would hide it.
    entries: list[Entry]
    # The percentages that held for these calls until now.
    replaces: list[Decimal]


@dataclass
class Sample:
    """What the calls of one row cost before any discount, and what they were billed."""

    row: Row
    percent_now: Decimal
    list_usd: Decimal
    billed_usd: Decimal

    def error(self, percent: Decimal) -> Decimal:
        """Beyond what rounding explains."""
        error = abs(self.list_usd * (1 - percent / 100) - self.billed_usd)
        return max(error - self.row.most_rounding_usd, ZERO)

    def fits(self, percent: Decimal) -> bool:
        return self.error(percent) <= self.list_usd * TOLERANCE

    @property
    def is_wrong(self) -> bool:
        """Not if the bill agrees with our prices, and only the calls fail to say that they were in a batch, say."""
        listed, tokens_usd = self.row.listed, self.row.tokens_usd or ZERO
        if listed and abs(listed.cost_usd - tokens_usd) <= self.row.most_rounding_usd + self.list_usd * TOLERANCE:
            return False
        return not self.fits(self.percent_now)


def offers(shown: Reconciliation) -> list[Offer]:
    """For the rows that are shown. A discount holds beyond them, so it is judged on the whole ledger."""
    wrong = [sample for sample in samples_of(shown) if sample.is_wrong]
    extent = sums.extent(shown.project.pk)
    # While history is repriced, our cost is not yet what the discounts in force would make it.
    if not wrong or extent is None or Pending.objects.filter(project=shown.project, background=True).exists():
        return []
    whole = shown if shown.first <= extent[0] and extent[1] <= shown.last else reconcile(shown.project, *extent)
    samples = samples_of(whole)
    found = []
    for provider in sorted({sample.row.provider for sample in wrong}):
        if offer := offer_for(provider, "", samples, wrong, whole.book):
            found.append(offer)
            continue
        for model in sorted({sample.row.model for sample in wrong} - {""}):
            if offer := offer_for(provider, model, samples, wrong, whole.book):
                found.append(offer)
    return found


def samples_of(found: Reconciliation) -> list[Sample]:
    """In the order of their days. Sealed time is left out, since no discount can reprice it."""
    seal = found.project.sealed_before
    samples = []
    for row in found.rows:
        if row.tokens_usd is None or not row.seen_usd or row.is_not_on_the_bill or row.is_unpriced:
            continue
        if row.doubt not in USABLE_DOUBTS or (seal and row.day <= (seal - seal.resolution).date()):
            continue
        discounts = [in_force(found.book.model_named(*name).discounts, row.day) for name in row.sent_as]
        percents = {discount.percent if discount else ZERO for discount in discounts}
        percent = max(percents)
        if len(percents) == 1 and percent < 100:
            list_usd = row.seen_usd / (1 - percent / 100)
            samples.append(Sample(row, percent, list_usd, row.tokens_usd - row.parts.unseen_usd))
    return samples


def offer_for(provider: str, model: str, every: list[Sample], shown: list[Sample], book: PriceBook) -> Offer | None:
    """With no `model`, for all of the provider's."""
    subject = Entry(provider, model, date.min)
    samples = [sample for sample in every if subject.covers(sample.row)]
    wrong = [sample for sample in shown if subject.covers(sample.row)]
    if not wrong:
        return None
    percent = likeliest_percent(wrong, samples)
    since = since_it_began(samples, percent)
    if not 0 <= percent < 100 or not is_steady(since, percent):
        return None
    first = subject._replace(starts_on=since[0].row.day)
    changed = [sample for sample in since if sample.percent_now != percent]
    entries = dict.fromkeys([first, *outranking(first, changed, book)])
    replaced = {sample.percent_now.normalize() + 0 for sample in changed if sample.percent_now}
    return Offer(percent, list(entries), sorted(replaced))


def percent_of(samples: list[Sample]) -> Decimal:
    return 100 * (1 - sum((one.billed_usd for one in samples), ZERO) / sum(one.list_usd for one in samples))


def likeliest_percent(wrong: list[Sample], samples: list[Sample]) -> Decimal:
    """That of the middle dollar, measured again on all that fit it, with as few decimals as the bill allows."""
    left = sum((sample.list_usd for sample in wrong), ZERO) / 2
    for middle in sorted(wrong, key=lambda sample: percent_of([sample])):
        left -= middle.list_usd
        if left <= 0:
            break
    roughly = percent_of([middle])
    fitting = [sample for sample in samples if sample.fits(roughly)] or [middle]
    choices = [round(percent_of(fitting), places) for places in range(PERCENT_PLACES + 1)]
    # Adding zero turns −0 into 0.
    return min(choices, key=lambda percent: sum(sample.error(percent) for sample in fitting)) + 0


def since_it_began(samples: list[Sample], percent: Decimal) -> list[Sample]:
    """From the first day that it puts right, or from earlier days as long as it fits them."""
    first = next((sample.row.day for sample in samples if sample.is_wrong and sample.fits(percent)), None)
    if first is None:
        return []
    before = [sample.row.day for sample in samples if sample.row.day < first and not sample.fits(percent)]
    return [sample for sample in samples if sample.row.day > max(before, default=date.min)]


def is_steady(samples: list[Sample], percent: Decimal) -> bool:
    """It must also spoil nothing that agrees with the bill now."""
    fitting = [sample for sample in samples if sample.fits(percent)]
    if any(sample.fits(sample.percent_now) and not sample.fits(percent) for sample in samples):
        return False
    if len({sample.row.day for sample in fitting}) < FEWEST_DAYS:
        return False
    return sum(one.list_usd for one in fitting) >= STEADY_SHARE * sum(one.list_usd for one in samples)


def outranking(first: Entry, samples: list[Sample], book: PriceBook) -> list[Entry]:
    """More entries, for the calls that `first` would not reach. Of two as specific, the later holds."""
    entries = []
    for sample in samples:
        for provider, name in sample.row.sent_as:
            held = in_force(book.model_named(provider, name).discounts, sample.row.day)
            starts_on = max(first.starts_on, (held and held.starts_on) or date.min)
            if provider != first.provider:
                entries.append(Entry(provider, name, starts_on))
            elif held and held.model and (not first.model or starts_on > first.starts_on):
                entries.append(Entry(provider, held.model, starts_on))
            elif held and held.provider and not first.model:
                entries.append(Entry(provider, "", starts_on))
    return entries
