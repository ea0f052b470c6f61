"""The bars of a waterfall, for the pages and the PDF alike."""

from decimal import Decimal
from typing import NamedTuple

from dashboard.templatetags.figures import usd


class Bar(NamedTuple):
    name: str
    usd: Decimal
    url: str = ""


def with_sign(amount: Decimal, decimals: int) -> str:
    return f"{'+' if amount > 0 else ''}{usd(amount, decimals)}"
