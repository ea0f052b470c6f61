"""From what the later calls would have cost as earlier ones, to what they did cost, one change at a time."""

from decimal import Decimal
from math import sqrt
from typing import NamedTuple

from analysis.usage import Usage, kept_between, more_than_usual, prompt_usd, ratio, share_paid
from pricing.cost import ZERO

PROMPT_KINDS = ("fresh", "read", "write")
# A discount on some days moves the mean multiple of mixed writes a little. Another TTL moves it by 0.75.
SMALLEST_TTL_SHIFT = Decimal("0.1")


class Steps(NamedTuple):
    # Other tokens, at the earlier rates.
    prompt_size: Decimal
    caching: Decimal
    output_size: Decimal
    # The later tokens, at other mean rates.
    prompt_rates: Decimal
    output_rate: Decimal
    fees: Decimal
    # Estimates of the part of `caching` that is due to misses, and of the part of `prompt_rates` due to the TTL.
    misses: Decimal
    ttl: Decimal


def steps_between(before: Usage, after: Usage) -> Steps:
    earlier, later = before.total, after.total
    scale = ratio(later.calls, earlier.calls)
    rates = {kind: earlier_rate(kind, before, after) for kind in PROMPT_KINDS if is_used(kind, before, after)}
    prompts = sum((getattr(later, kind) * rate for kind, rate in rates.items()), ZERO)
    output = later.output * earlier_rate("output", before, after)

    other_prompts = prompts - prompt_usd(earlier) * scale
    misses = cost_of_more_misses(before, after)
    # Added tokens may all be read, or all be written. Caching gets what no such growth explains.
    added_tokens = (after.mean_prompt - before.mean_prompt) * later.calls
    growths = [added_tokens * rate for rate in rates.values()] or [ZERO]
    prompt_size = kept_between(other_prompts - misses, min(growths), max(growths))

    more_output = (ratio(later.output, later.calls) - ratio(earlier.output, earlier.calls)) * later.calls
    return Steps(
        prompt_size=prompt_size,
        caching=other_prompts - prompt_size,
        output_size=more_output * earlier_rate("output", before, after),
        prompt_rates=prompt_usd(later) - prompts,
        output_rate=later.output_usd - output,
        fees=later.fee_usd - earlier.fee_usd * scale,
        misses=misses,
        ttl=cost_of_another_ttl(before, after),
    )


def is_used(kind: str, before: Usage, after: Usage) -> bool:
    return bool(getattr(before.total, kind) or getattr(after.total, kind))


def mean_rate(kind: str, usage: Usage) -> Decimal:
    return ratio(getattr(usage.total, f"{kind}_usd"), getattr(usage.total, kind))


def earlier_rate(kind: str, before: Usage, after: Usage) -> Decimal:
    """Where the earlier calls had no such tokens: the later rate, in proportion to the input rates."""
    if getattr(before.total, kind):
        return mean_rate(kind, before)
    if before.total.prompt and after.input_rate:
        return mean_rate(kind, after) * before.input_rate / after.input_rate
    return mean_rate(kind, after)


def cost_of_more_misses(before: Usage, after: Usage) -> Decimal:
    """Zero unless the share of calls that are not hits moved by more than chance."""
    more_others = more_than_usual(before.others.calls, after.others.calls, before.total, after.total)
    fewer_hits = -more_than_usual(before.hits.calls, after.hits.calls, before.total, after.total)
    # A call that only crossed the model's minimum joins or leaves the others, and was a hit in neither period.
    more = kept_between(more_others, ZERO, fewer_hits)
    usual = max(after.others.calls - more_others, ZERO)
    if abs(more) <= 1 + sqrt(min(after.others.calls, float(usual))):
        return ZERO
    worse, better = (after, before) if more > 0 else (before, after)
    if not better.hits.calls:
        return ZERO
    premium = share_paid(worse.others) - share_paid(better.hits)
    return more * after.mean_prompt * before.input_rate * premium


def cost_of_another_ttl(before: Usage, after: Usage) -> Decimal:
    shift = after.write_multiple - before.write_multiple
    if not before.write_multiple or not after.write_multiple or abs(shift) < SMALLEST_TTL_SHIFT:
        return ZERO
    return after.total.write * before.input_rate * shift
