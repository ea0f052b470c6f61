"""What the price book says of one model over a stretch of time, which tells a new price from a new mix of calls."""

from datetime import UTC, datetime, time
from decimal import Decimal
from typing import Any, NamedTuple

from pricing.book import Model
from pricing.cost import MILLION
from pricing.rates import Rates

# Coarser than rates are rounded to, so that a discount leaves a ratio as it was.
RATIO_PLACES = 5


class Listing(NamedTuple):
    has_changed: bool = False
    # In proportion to the input rate.
    writes_have_changed: bool = False
    # The size above which prompts cost more, and the input rate for the shortest and the longest.
    long_from: int | None = None
    short_rate: Decimal = Decimal(0)
    long_rate: Decimal = Decimal(0)

    def spans(self, usd_per_token: Decimal) -> bool:
        """Whether some mix of short and long prompts has this mean input rate."""
        return self.short_rate <= round(usd_per_token * MILLION, 9) <= self.long_rate


def amounts(rates: Rates | None) -> Any:
    return rates and (rates.input, rates.output, rates.read, rates.writes, rates.per_search, rates.per_request)


def write_multiples(rates: Rates | None) -> list[Decimal]:
    if not rates or not rates.input:
        return []
    return [round(rate / rates.input, RATIO_PLACES) for rate in rates.writes.values()]


def first_days_between(model: Model, start: datetime, end: datetime) -> list[datetime]:
    """Of the project's own rates and discounts, one of which may have begun and ended in that time."""
    days = [entry.starts_on for entry in model.custom_rates] + [entry.starts_on for entry in model.discounts]
    moments = [datetime.combine(day, time(), UTC) for day in days if day]
    return [moment for moment in moments if start < moment < end]


def listing(model: Model, moments: list[datetime]) -> Listing:
    moments = [*moments, *first_days_between(model, min(moments), max(moments))]
    steps = model.entry.size_steps if model.entry else []
    short = [model.rates(moment, 0, None, None) for moment in moments]
    long = [model.rates(moment, max(steps, default=0) + 1, None, None) for moment in moments]
    pairs = [(rates, over_time[0]) for over_time in (short, long) for rates in over_time]
    found = Listing(
        has_changed=any(amounts(rates) != amounts(first) for rates, first in pairs),
        writes_have_changed=any(write_multiples(rates) != write_multiples(first) for rates, first in pairs),
    )
    if short[0] and long[0] and long[0].input > short[0].input:
        return found._replace(long_from=steps[0], short_rate=short[0].input, long_rate=long[0].input)
    return found
