from decimal import Decimal
from types import SimpleNamespace

import pytest
from django.template import Context, Template

from dashboard.templatetags.figures import places, usd


@pytest.mark.parametrize(
    ("amounts", "shown"),
    [
        ("1421.4 9199.5", "$1,421 $9,200"),
        ("1421.4 0.05 0", "$1,421.40 $0.05 $0.00"),
        ("1421.4 0.0003 -0.0003", "$1,421.40 <$0.01 −<$0.01"),
        ("1.5 0.0102 0.00001", "$1.5000 $0.0102 <$0.0001"),
        ("0.002 0.000034", "$0.002000 $0.000034"),
        ("0 0", "$0.00 $0.00"),
    ],
)
def test_a_column_has_one_number_of_decimals_and_no_amount_reads_as_zero(amounts, shown):
    column = [Decimal(amount) for amount in amounts.split()]
    assert [usd(amount, places(column)) for amount in column] == shown.split()


def test_a_column_is_found_by_its_path_and_may_have_gaps():
    rows = [{"totals": SimpleNamespace(cost_usd=amount)} for amount in (Decimal("0.0102"), None)] + [{"totals": None}]
    template = Template('{% load figures %}{% with p=rows|places:"totals.cost_usd" %}{{ 2|usd:p }}{% endwith %}')
    assert template.render(Context({"rows": rows})) == "$2.0000"


@pytest.mark.parametrize(
    ("amount", "shown"),
    [("0.003", "$0.0030"), ("0.000149", "$0.00015"), ("3e-7", "$0.0000003"), ("1e-12", "<$0.000000001")],
)
def test_a_small_amount_alone_keeps_two_digits(amount, shown):
    assert usd(Decimal(amount)) == shown
