from datetime import UTC, datetime, timedelta
from decimal import Decimal
from fractions import Fraction

from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.effects import split, sum_of
from analysis.onsets import Onset, Point, onset
from analysis.totals import COST_PARTS, Totals
from analysis.usage import ModelName, Usage
from pricing.listing import Listing

# All 32 digits that the facts' columns hold.
amounts = st.one_of(st.just(0), st.integers(0, 10**18), st.integers(0, 10**31)).map(lambda n: Decimal(f"{n}e-15"))
counts = st.one_of(st.just(0), st.integers(0, 10**12))
totals = st.builds(
    Totals,
    calls=st.integers(1, 10**7),
    unpriced_calls=st.integers(0, 1),
    **dict.fromkeys(("fresh", "read", "write", "output"), counts),
    **dict.fromkeys((*COST_PARTS, "read_discount_usd", "write_premium_usd"), amounts),
)
usages = st.builds(lambda total, is_hit: Usage(total, **{"hits" if is_hit else "others": total}), totals, st.booleans())
periods = st.dictionaries(st.sampled_from([ModelName(maker, name) for maker in "pq" for name in "ab"]), usages)
listings = st.builds(Listing, st.booleans(), st.booleans(), st.sampled_from([None, 200_000]), amounts, amounts)


def cost(period):
    return sum(Fraction(getattr(usage.total, part)) for usage in period.values() for part in COST_PARTS)


@settings(max_examples=60)
@given(st.lists(st.tuples(periods, periods), max_size=2), listings)
def test_the_effects_add_up_exactly(apps, listing):
    effects = sum_of(split(before, after, lambda _: listing).effects for before, after in apps)
    assert sum(map(Fraction, effects)) == sum(cost(after) - cost(before) for before, after in apps)


def days(values, releases=None):
    first = datetime(2026, 11, 1, tzinfo=UTC)
    return [Point(first + timedelta(n), releases and releases[n], 100, value) for n, value in enumerate(values)]


def test_only_a_clear_step_has_an_onset():
    step, fifth = [1, 1.1, 0.9, 1, 3, 3.2, 2.9], datetime(2026, 11, 5, tzinfo=UTC)
    assert onset(days(step), rose=True) == Onset(fifth)
    assert onset(days(step, "aaaabbb"), rose=True) == Onset(fifth, "b")
    assert onset(days(step, "aabbbbb"), rose=True) == Onset(fifth)
    assert onset(days(step), rose=False) == Onset()
    assert onset(days([1, 3, 1, 3, 1, 3, 3], "aaaabbb"), rose=True) == Onset()
    assert onset(days([0.1] * 7), rose=True) == onset([], rose=True) == Onset()
