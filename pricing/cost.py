"""What a call cost, and what it would have cost with no cache."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal
from typing import NamedTuple

from ingest.call import Call, Tokens
from pricing.book import Model, PriceBook
from pricing.rates import SEARCH_CONTEXTS, Rates

ZERO = Decimal(0)
MILLION = Decimal(1_000_000)
MILLIONTH = 1 / MILLION
MONEY_PLACES = 15
LAST_PLACE = Decimal(1).scaleb(-MONEY_PLACES)


class Line(NamedTuple):
    """One row of the working. Rates are per million."""

    kind: str  # fresh, read, write, output or fee
    detail: str
    quantity: int
    rate: Decimal
    uncached_rate: Decimal

    @property
    def usd(self) -> Decimal:
        return self.quantity * self.rate * MILLIONTH

    @property
    def uncached_usd(self) -> Decimal:
        return self.quantity * self.uncached_rate * MILLIONTH


class Bill(NamedTuple):
    """One pass of a call. Most calls have one."""

    model: str
    rates: Rates | None
    lines: list[Line]


@dataclass(slots=True)
class Cost:
    bills: list[Bill]

    @property
    def lines(self) -> list[Line]:
        return [line for bill in self.bills for line in bill.lines]

    @property
    def unpriced(self) -> bool:
        return any(bill.rates is None for bill in self.bills)

    @property
    def usd(self) -> Decimal | None:
        priced = any(bill.rates for bill in self.bills)
        return sum((line.usd for line in self.lines), ZERO) if priced else None

    @property
    def uncached_usd(self) -> Decimal | None:
        return None if self.usd is None else sum((line.uncached_usd for line in self.lines), ZERO)


def rates_for(call: Call, model: Model, tokens: Tokens) -> Rates | None:
    return model.rates(call.started_at, tokens.fresh + tokens.read + tokens.write, call.tier, call.region)


def price(call: Call, book: PriceBook) -> Cost:
    bills: list[Bill] = []
    for tokens in call.parts or [call.tokens]:
        model = book.model_of(call, tokens.model)
        rates = rates_for(call, model, tokens)
        lines = list(token_lines(call, tokens, rates, model)) if rates else []
        if rates and not bills:  # fees go with the first pass
            lines += fee_lines(call, rates)
        bills.append(Bill(tokens.model or call.model, rates, lines))
    return Cost(bills)


def writes_by_ttl(call: Call, tokens: Tokens, model: Model) -> dict[str, int]:
    """A write of unstated TTL takes the record's, else the model's default."""
    writes = dict(tokens.split or {})
    if (unstated := tokens.write - sum(writes.values())) > 0:
        ttl = call.ttl or model.cache.default_choice
        writes[ttl] = writes.get(ttl, 0) + unstated
    return writes


def token_lines(call: Call, tokens: Tokens, rates: Rates, model: Model) -> Iterator[Line]:
    counts = {"fresh": tokens.fresh, "read": tokens.read, "output": tokens.output}
    modalities = call.modalities if call.modalities and not call.parts else {}
    for name, stated in modalities.items():
        medium, _, kind = name.partition("_")
        rate = rates.modalities.get(name)
        count = min(stated, counts[kind])
        if rate is not None and count:
            counts[kind] -= count
            uncached = rates.modalities.get(f"{medium}_fresh", rates.input) if kind == "read" else rate
            yield Line(kind, medium, count, rate, uncached)
    if counts["fresh"]:
        yield Line("fresh", "", counts["fresh"], rates.input, rates.input)
    if counts["read"]:
        yield Line("read", "", counts["read"], rates.read_or_input, rates.input)
    if tokens.write:
        for ttl, count in writes_by_ttl(call, tokens, model).items():
            yield Line("write", ttl, count, rates.write(ttl), rates.input)
    if counts["output"]:
        yield Line("output", "", counts["output"], rates.output, rates.output)


def fee_lines(call: Call, rates: Rates) -> Iterator[Line]:
    if call.searches and rates.per_search:
        yield Line("fee", "web searches", call.searches, rates.per_search * MILLION, rates.per_search * MILLION)
    if rates.per_request:
        size = call.search_context if call.search_context in SEARCH_CONTEXTS else SEARCH_CONTEXTS[0]
        fee = rates.per_request[size] * MILLION
        yield Line("fee", f"request, {size} search context", 1, fee, fee)


def rate_paid(call: Call, model: Model, rates: Rates) -> Decimal:
    """For prompt tokens that were not read: the call's mean write rate, or the input rate if it wrote none."""
    own = call.own or call.tokens
    if not own.write:
        return rates.input
    writes = writes_by_ttl(call, own, model)
    return sum((count * rates.write(ttl) for ttl, count in writes.items()), ZERO) / own.write


class ExtraCosts(NamedTuple):
    """For one token of a call, in dollars."""

    # What it cost above reading it.
    missed: Decimal = ZERO
    # The write premium, which is wasted if nothing reads it.
    unread: Decimal = ZERO
    # What writing it again would have cost above reading it.
    rewritten: Decimal = ZERO


def extra_costs(call: Call, model: Model) -> ExtraCosts:
    rates = rates_for(call, model, call.own or call.tokens)
    if rates is None:
        return ExtraCosts()
    paid = rate_paid(call, model, rates)
    return ExtraCosts(
        missed=max(paid - rates.read_or_input, ZERO) * MILLIONTH,
        unread=max(paid - rates.input, ZERO) * MILLIONTH,
        rewritten=(rates.write(call.ttl) - rates.read_or_input) * MILLIONTH,
    )


def rewrite_usd(call: Call, model: Model, tokens: int) -> Decimal:
    return tokens * extra_costs(call, model).rewritten


def miss_and_waste(call: Call, model: Model, missed: int, unread: int) -> tuple[Decimal, Decimal]:
    """What `missed` tokens cost above reading them, and the write premium on `unread` ones."""
    extra = extra_costs(call, model)
    return as_stored(missed * extra.missed), as_stored(unread * extra.unread)


def as_stored(usd: Decimal) -> Decimal:
    """Rounded as PostgreSQL rounds."""
    return usd.quantize(LAST_PLACE, ROUND_HALF_UP)
