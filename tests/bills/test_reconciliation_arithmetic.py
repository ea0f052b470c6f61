from datetime import date
from decimal import Decimal

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import astuple

from analysis.totals import Totals
from bills.reconciliation.gap import gap_usd
from bills.reconciliation.groups import Group
from bills.reconciliation.rows import Reconciliation
from bills.reconciliation.split import Row
from dashboard.pages import reconciliation_tables as tables
from dashboard.templatetags.figures import to_cents
from pricing.cost import Line
from projects.models import Project

DAY = date(2026, 11, 3)
amounts = st.integers(0, 10**16).map(lambda units: Decimal(units) / 10**12) | st.just(Decimal(0))
counts = st.integers(0, 10**11)
totals = st.builds(
    Totals,
    calls=st.integers(0, 2),
    unpriced_calls=st.sampled_from([0, 0, 1]),
    fresh=counts,
    fresh_usd=amounts,
    fee_usd=amounts,
)


def line(kind, millions, rate):
    return Line(kind, "", millions * 10**6, Decimal(rate), Decimal(rate))


@st.composite
def any_row(draw):
    row = Row(DAY, "anthropic", draw(st.sampled_from(["", "a", "b"])), draw(totals))
    row.listed, row.tokens_usd = draw(st.none() | totals), draw(st.none() | amounts)
    if row.listed:
        row.gap_usd = row.listed.cost_usd * draw(st.integers(-300, 100)) / 100
    if row.tokens_usd is not None:
        row.charges = draw(st.dictionaries(st.sampled_from(["web_search", "credit"]), amounts))
    row.is_itemized, row.is_unfinished = draw(st.booleans()), draw(st.sampled_from([False, False, True]))
    row.is_rest_rounding = draw(st.booleans())
    row.is_wholly_unseen = not row.seen.calls
    return row


@settings(max_examples=60)
@given(st.lists(any_row(), min_size=1, max_size=6))
def test_the_parts_add_up_exactly_and_so_do_the_cents_shown(rows):
    billed = [sum(row.charges.values(), row.tokens_usd or 0) for row in rows]
    for row, usd in zip(rows, billed, strict=True):
        assert row.seen.cost_usd + sum(astuple(row.parts)) == usd

    found = Reconciliation(Project(pk=1), DAY, DAY, None, True, rows)
    table = tables.table(found, "Row", [tables.Subject("", Group([row])) for row in rows])
    assert table.total.billed == to_cents(sum(billed)) == sum(line.billed for line in table.lines)
    assert table.total.cost == sum(line.cost for line in table.lines)
    for name, usd in table.total.parts.items():
        assert usd == sum(line.parts[name] for line in table.lines)
    if any(row.tokens_usd is not None for row in rows):
        assert all(line.cost + sum(line.parts.values()) == line.billed for line in [*table.lines, table.total])


def test_unseen_batch_tokens_are_valued_at_the_batch_rate():
    billed = [line("fresh", 2, "3"), line("fresh", 4, "1.5")]
    assert gap_usd(billed, Totals(fresh=2 * 10**6, fresh_usd=Decimal(6))) == 6


def test_tokens_that_both_sides_count_are_never_unseen():
    assert gap_usd([line("fresh", 2, "1.5")], Totals(fresh=2 * 10**6, fresh_usd=Decimal(6))) == 0
    # The calls did not report their writes.
    assert (
        gap_usd([line("fresh", 1, "3"), line("write", 1, "3.75")], Totals(fresh=2 * 10**6, fresh_usd=Decimal(6))) == 0
    )


def test_a_bill_that_counts_writes_as_fresh_input():
    seen = Totals(fresh=10**6, fresh_usd=Decimal(3), write=10**6, write_usd=Decimal("3.75"))
    assert gap_usd([line("fresh", 3, "3")], seen) == 3
