"""A reconciliation in sentences."""

from collections.abc import Mapping
from datetime import date
from decimal import Decimal

from django.template.defaultfilters import date as format_date
from django.utils.text import get_text_list
from msgspec.structs import asdict

from bills.lines import DAY, PROVIDER_NAMES
from bills.reconciliation.groups import Group, missing_days, short_days
from dashboard.templatetags.figures import cents, percent, to_cents

MOST_NAMED = 4
PROVIDERS = PROVIDER_NAMES | {"xai": "xAI", "": "an unknown provider"}
# Each of bills.reconciliation.split.Parts.
PARTS = {
    "unseen_usd": "Traffic that we did not see",
    "rate_usd": "A different rate",
    "non_token_usd": "Charges that are not tokens",
    "unexplained_usd": "Cannot tell",
    "usage_only_usd": "Calls whose bill has no dollars",
    "rounding_usd": "Rounding",
}
ROUNDING = "rounding_usd"
MORE_SEEN = "Calls that we saw and the bill lacks"


def provider_label(provider: str) -> str:
    return PROVIDERS.get(provider, provider.capitalize())


def part_label(name: str, usd: Decimal) -> str:
    return MORE_SEEN if name == "unseen_usd" and usd < 0 else PARTS[name]


def parts_in_cents(billed_usd: Decimal, cost_usd: Decimal, parts: Mapping[str, Decimal]) -> dict[str, Decimal]:
    """They lead from our cost to the bill, as both are shown. Rounding takes up what the others leave over."""
    shown = {name: to_cents(parts[name]) for name in PARTS if name != ROUNDING}
    shown[ROUNDING] = to_cents(billed_usd) - to_cents(cost_usd) - sum(shown.values())
    return shown


def some_of(names: list[str]) -> str:
    if len(names) > MOST_NAMED:
        names = [*names[: MOST_NAMED - 1], f"{len(names) - MOST_NAMED + 1:,} more"]
    return str(get_text_list([*names], "and"))


def coverage_in_words(coverage: float | None) -> str:
    """Rounding never makes it all, or nothing."""
    if coverage and coverage < 1:
        coverage = min(max(coverage, 0.001), 0.999)
    return percent(coverage)


def is_a_month(first: date, last: date) -> bool:
    return first == last.replace(day=1) and (last + DAY).day == 1


def span_in_words(first: date, last: date) -> str:
    if is_a_month(first, last):
        return f"in {first:%B %Y}"
    if first == last:
        return f"on {format_date(first, 'j M Y')}"
    return f"from {format_date(first, 'j M' if first.year == last.year else 'j M Y')} to {format_date(last, 'j M Y')}"


def days_in_words(days: list[date], in_one_month: bool) -> str:
    if len(days) > MOST_NAMED:
        return f"{len(days):,} days"
    if in_one_month:
        return "the " + some_of([format_date(day, "jS") for day in days])
    return some_of([format_date(day, "j M") for day in days])


def sentence(whole: Group, first: date, last: date) -> str:
    """`first` and `last` are the range's days."""
    if not whole.rows:
        return f"The bill has no usage {span_in_words(first, last)}."
    if not is_a_month(first, last):
        first, last = whole.days[0], whole.days[-1]
    tokens = f"{first:%B}'s tokens" if is_a_month(first, last) else f"the tokens billed {span_in_words(first, last)}"
    if not whole.seen.calls:
        return f"We saw none of {tokens}."
    if whole.billed_tokens == 0:
        opening = f"We saw calls {span_in_words(first, last)}, but the bill has no tokens"
    elif whole.coverage is None:
        opening = f"We cannot tell how many of {tokens} we saw, since the bill has only dollars"
    elif whole.coverage == 1:
        opening = f"We saw 100% of {tokens}"
    elif whole.coverage >= 1.001:
        opening = f"We saw {percent(whole.coverage)} of {tokens}, more than the bill has"
    else:
        opening = f"We saw {coverage_in_words(whole.coverage)} of {tokens}"
    return "; ".join([opening, *gaps(whole, first.replace(day=1) == last.replace(day=1))]) + "."


def gaps(whole: Group, in_one_month: bool) -> list[str]:
    providers = whole.by(lambda row: row.provider)
    clauses = []
    for provider, group in providers.items():
        if not group.seen.calls:
            clauses.append(f"all of {provider_label(provider)} is missing")
            continue
        where = f" at {provider_label(provider)}" if len(providers) > 1 else ""
        for days, state in ((missing_days(group), "missing"), (short_days(group), "partly missing")):
            if days:
                verb = "is" if len(days) == 1 else "are"
                clauses.append(f"{days_in_words(days, in_one_month)} {verb} {state}{where}")
    return clauses


def explanation(whole: Group) -> str:
    """Names each part of the difference that comes to a cent."""
    if whole.billed_usd is None:
        return "The bill has tokens but no dollars. Import the provider's costs to compare those too."
    parts = parts_in_cents(whole.billed_usd, whole.seen.cost_usd, asdict(whole.parts))
    cost_usd = to_cents(whole.seen.cost_usd) + parts["usage_only_usd"]
    opening = f"The bill is {cents(whole.billed_usd)}, and our cost for the same days is {cents(cost_usd)}."
    charges = some_of(sorted({charge_label(name).lower() for _, name in whole.charges}))
    causes = {
        "unseen_usd": "traffic that we did not see" if parts["unseen_usd"] > 0 else "calls that the bill lacks",
        "rate_usd": "a different rate",
        "non_token_usd": "charges that are not tokens" + (f" ({charges})" if charges else ""),
        "unexplained_usd": "a cause that we cannot tell",
        ROUNDING: "rounding",
    }
    named = [f"{with_sign(parts[name])} for {cause}" for name, cause in causes.items() if parts[name]]
    if not named:
        return f"{opening} Nothing is left to explain."
    return f"{opening} The difference is {get_text_list([*named], 'and')}."


def with_sign(usd: Decimal) -> str:
    return f"+{cents(usd)}" if to_cents(usd) > 0 else cents(usd)


def charge_label(name: str) -> str:
    label = name.replace("_", " ")
    return label[:1].upper() + label[1:]
