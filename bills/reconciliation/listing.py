"""Prices a bill's tokens as the project prices its calls."""

from datetime import UTC, date, datetime, time
from decimal import Decimal

from msgspec.structs import astuple, replace

from analysis.totals import COST_PARTS, Totals
from bills.lines import COUNTS
from bills.reconciliation.split import Row
from bills.sums import Billed, Usage
from ingest.call import Call
from pricing.book import PriceBook
from pricing.charge import charge_of
from pricing.cost import MONEY_PLACES, ZERO, Bill, Cost, token_lines


def priced(entry: Billed, book: PriceBook) -> Cost:
    return Cost([price_usage(entry.day, entry.provider, usage, book) for usage in entry.usage])


def price_usage(day: date, provider: str, usage: Usage, book: PriceBook) -> Bill:
    """A sum's size says nothing of its prompts' sizes, so only the export can say that they were long."""
    noon = datetime.combine(day, time(12), UTC)
    call = Call(noon, usage.model, provider=provider, modalities=usage.modalities)
    model = book.model_named(provider, usage.model, reports_writes=usage.tokens.write > 0)
    prompt = 0
    if usage.long_context and model.entry:
        prompt = max(model.entry.size_steps, default=0) + 1
    rates = model.rates(noon, prompt, usage.tier, usage.region) if usage.model else None
    return Bill(usage.model, rates, list(token_lines(call, usage.tokens, rates, model)) if rates else [])


def as_totals(entry: Billed, cost: Cost) -> Totals:
    tokens = entry.tokens
    return replace(Totals(*astuple(charge_of(cost))), **{kind: getattr(tokens, kind) for kind in COUNTS})


def providers_totals(row: Row) -> Totals:
    """The row from the bill alone. Its cost is what was billed, and its savings are in proportion to that."""
    listed = row.listed or Totals()
    if row.tokens_usd is None:
        return listed
    share = Decimal(1)
    if listed.cost_usd and abs(row.tokens_usd - listed.cost_usd) > row.most_rounding_usd and not listed.unpriced_calls:
        share = row.tokens_usd / listed.cost_usd
    # A bill's dollars are not kept by kind of token.
    amounts = dict.fromkeys(COST_PARTS, ZERO) | {
        "fresh_usd": row.tokens_usd,
        "fee_usd": sum(row.charges.values(), ZERO),
    }
    for name in ("read_discount_usd", "write_premium_usd"):
        amounts[name] = round(getattr(listed, name) * share, MONEY_PLACES)
    return replace(listed, **amounts)
