"""How numbers are shown. This is the only place where money is rounded."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

from django import template

from dashboard.glossary import GLOSSARY, Term
from dashboard.scope import Scope

register = template.Library()
NOTHING = "–"
CENT = Decimal("0.01")
MOST_PLACES = 9


def signed(amount: Decimal, digits: str) -> str:
    return f"{'−' if amount < 0 else ''}${digits}"


@register.filter
def usd(amount: Decimal | float | None, places: int | None = None) -> str:
    """In a column, `places` is the column's number of decimals. Alone, an amount has as many as suit it."""
    if amount is None:
        return NOTHING
    amount = Decimal(str(amount))
    if places is None:
        places = places_alone(abs(amount))
    step = Decimal(10) ** -places
    rounded = abs(amount).quantize(step, ROUND_HALF_UP)
    if amount and not rounded:
        return less_than(step, amount)
    return signed(amount, f"{rounded:,f}")


def less_than(step: Decimal, amount: Decimal) -> str:
    """For an amount that would round to nothing."""
    return signed(amount, f"{step:f}").replace("$", "<$")


def places_alone(size: Decimal) -> int:
    if not size or size >= Decimal("999.995"):
        return 0
    if size >= Decimal("0.1"):
        return 2
    if size >= Decimal("0.001"):
        return 4
    two_digits = Decimal(f"{size:.1e}").normalize()
    return min(len(f"{two_digits:f}") - len("0."), MOST_PLACES)


@register.filter
def places(rows: Iterable[Any], path: str = "") -> int:
    """One number of decimals for a column: enough for its small amounts, unless its large ones would be too wide."""
    amount_of_row = template.Variable(f"row.{path}" if path else "row")
    sizes = []
    for row in rows:
        try:
            amount = amount_of_row.resolve({"row": row})
        except template.VariableDoesNotExist:  # such as the verdict of a call that has none yet
            continue
        if amount:
            sizes.append(abs(Decimal(str(amount))))
    if not sizes:
        return 2
    smallest, largest = min(sizes), max(sizes)
    if smallest >= 1000:
        return 0
    if smallest >= Decimal("0.1") or largest >= 10:
        return 2
    if smallest >= Decimal("0.001") or largest >= CENT:
        return 4
    return 6


def to_cents(amount: Decimal) -> Decimal:
    return Decimal(amount).quantize(CENT, ROUND_HALF_UP)


@register.filter
def cents(amount: Decimal) -> str:
    rounded = to_cents(amount)
    return signed(rounded, f"{abs(rounded):,}")


@register.filter
def plus_savings(cost: Decimal, savings: Decimal) -> Decimal:
    """The cost without caching, for `usd` to show beside those two. It is their sum as they are shown."""
    decimals = places_alone(cost + savings)
    if any(part and places_alone(abs(part)) < decimals for part in (cost, savings)):
        return cost + savings  # a part is shown too roughly to be added
    return as_shown(cost) + as_shown(savings)


def as_shown(amount: Decimal) -> Decimal:
    return amount.quantize(Decimal(10) ** -places_alone(abs(amount)), ROUND_HALF_UP)


@register.filter
def exact(amount: Decimal | None) -> str:
    if amount is None:
        return NOTHING
    whole, _, cents = f"{abs(amount).normalize():,f}".partition(".")
    return signed(amount, f"{whole}.{cents:0<2}")


@register.filter
def whole(count: int | None) -> str:
    return NOTHING if count is None else f"{count:,}"


@register.filter
def compact(count: int) -> str:
    for size, unit in ((10**12, "T"), (10**9, "B"), (10**6, "M"), (10**3, "k")):
        if count >= max(size * 0.9995, 10_000):
            return f"{count / size:.3g}{unit}"
    return f"{count:,}"


@register.filter
def percent(share: float | None) -> str:
    return NOTHING if share is None else f"{share:.1%}".replace("-", "−")


@register.filter
def duration(seconds: float | None) -> str:
    if seconds is None:
        return NOTHING
    if seconds < 10:
        return f"{seconds:.2g} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms"
    left, parts = round(seconds), list[str]()
    for size, unit in ((86400, "d"), (3600, "h"), (60, "min"), (1, "s")):
        count, left = divmod(left, size)
        if count or parts:
            parts.append(f"{count} {unit}" if count else "")
    return " ".join(parts[:2]).strip()


@register.filter
def milliseconds(value: float | None) -> str:
    return duration(None if value is None else value / 1000)


@register.filter
def size(amount: Decimal) -> Decimal:
    return abs(amount)


@register.filter
def in_readers_words(title: str) -> str:
    """A chart's title may end with the name of its interval."""
    return re.sub(r" per bucket$", " per 15 minutes", title)


@register.filter
def term(outcome: str) -> Term:
    return GLOSSARY[outcome]


@register.simple_tag(takes_context=True)
def link(context: Any, page: str, **changes: Any) -> str:
    """A page of the project, keeping the range and filters."""
    scope: Scope = context["scope"]
    return scope.url(page, **changes)


@dataclass
class Change:
    text: str
    mood: str


@register.simple_tag
def change(now: Any, before: Any, better: str, unit: str = "") -> Change | None:
    """`better` is "up" or "down". Rates change by points, and amounts by percent."""
    if now is None or before in (None, ""):
        return None
    difference = now - before
    if unit == "points":
        size = f"{abs(difference) * 100:.1f} points"
    elif before > 0 and 0 <= now <= 10 * before:
        size = f"{abs(difference) / before:,.0%}"
    else:
        size = usd(abs(difference)) if unit == "usd" else whole(abs(difference))
    if not difference or size in ("0%", "0.0 points"):
        return Change("No change", "")
    direction, arrow = ("up", "↑") if difference > 0 else ("down", "↓")
    return Change(f"{arrow} {size}", "good" if direction == better else "bad")
