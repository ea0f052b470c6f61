"""A call's cost as the amounts that its fact keeps."""

from decimal import Decimal

from msgspec import Struct

from ingest.call import Call, Tokens
from pricing.book import Model, PriceBook
from pricing.cost import ZERO, Bill, Cost, price, token_lines
from pricing.rates import Rates


class Charge(Struct, gc=False):
    fresh_usd: Decimal = ZERO
    read_usd: Decimal = ZERO
    write_usd: Decimal = ZERO
    output_usd: Decimal = ZERO
    fee_usd: Decimal = ZERO
    read_discount_usd: Decimal = ZERO
    write_premium_usd: Decimal = ZERO
    unpriced_calls: int = 0
    no_read_rate_calls: int = 0

    @property
    def cost_usd(self) -> Decimal:
        return self.fresh_usd + self.read_usd + self.write_usd + self.output_usd + self.fee_usd


UNPRICED = Charge(unpriced_calls=1)


def charge_of(cost: Cost) -> Charge:
    charge = Charge(unpriced_calls=int(cost.unpriced))
    for bill in cost.bills:
        for line in bill.lines:
            amount = f"{line.kind}_usd"
            setattr(charge, amount, getattr(charge, amount) + line.usd)
            if line.kind == "write":
                charge.write_premium_usd += line.usd - line.uncached_usd
            elif line.kind == "read":
                charge.read_discount_usd += line.uncached_usd - line.usd
                if bill.rates and bill.rates.read is None:
                    charge.no_read_rate_calls = 1
    return charge


def charge(call: Call, model: Model, book: PriceBook) -> Charge:
    """The same as `charge_of(price(call))`. Most calls are just counts times the charge for one token of each kind."""
    fresh, read, write = call.fresh, call.read, call.write
    rates = model.rates(call.started_at, fresh + read + write, call.tier, call.region)
    if rates is None or call.parts or call.split or call.modalities or call.searches or rates.per_request:
        return charge_of(price(call, book))
    unit = unit_charge(call, model, rates)
    return Charge(
        fresh_usd=unit.fresh_usd * fresh,
        read_usd=unit.read_usd * read,
        write_usd=unit.write_usd * write,
        output_usd=unit.output_usd * call.output,
        read_discount_usd=unit.read_discount_usd * read,
        write_premium_usd=unit.write_premium_usd * write,
        no_read_rate_calls=unit.no_read_rate_calls if read else 0,
    )


def unit_charge(call: Call, model: Model, rates: Rates) -> Charge:
    """For one token of each kind."""
    key = id(rates), call.write_ttl, call.ttl
    unit: Charge | None = model.unit_charges.get(key)
    if unit is None:
        split = {call.write_ttl: 1} if call.write_ttl else None
        lines = token_lines(call, Tokens(fresh=1, read=1, write=1, output=1, split=split), rates, model)
        unit = model.unit_charges[key] = charge_of(Cost([Bill(call.model, rates, list(lines))]))
    return unit
