"""Splits the difference between one app's cost in two periods into its causes. docs/changes.md has the method."""

from collections.abc import Callable, Iterable
from decimal import Context, Decimal, localcontext
from functools import partial
from typing import NamedTuple

from analysis.steps import Steps, steps_between
from analysis.usage import ModelName, Usage, kept_between, ratio
from pricing.cost import ZERO
from pricing.listing import Listing

# Amounts have up to 32 digits, and Decimal's usual 28 would round their sums.
EXACT = Context(prec=80)
PLACES = 9
# A model has taken over from another if their shares of the calls are this close.
SAME_SHARE = Decimal("0.05")
# Up to this multiple of its earlier share, a model is taken to be doing the same work.
MOST_GROWTH = 2

ByModel = dict[ModelName, Usage]
# It is asked only about a model whose mean rates have moved.
ListingOf = Callable[[ModelName], Listing]


class Effects(NamedTuple):
    """Dollars that each cause added."""

    volume: Decimal = ZERO
    model_mix: Decimal = ZERO
    prompt_size: Decimal = ZERO
    output_size: Decimal = ZERO
    caching: Decimal = ZERO
    prices: Decimal = ZERO

    @property
    def total(self) -> Decimal:
        with localcontext(EXACT):
            return sum(self, ZERO)


class Split(NamedTuple):
    effects: Effects
    # Each model's part in them, unrounded. Volume is the app's alone.
    by_model: dict[ModelName, Effects]


def sum_of(parts: Iterable[Effects]) -> Effects:
    with localcontext(EXACT):
        return Effects(*(sum(amounts, ZERO) for amounts in zip(*parts, strict=True)))


def calls_in(models: ByModel) -> int:
    return sum(usage.total.calls for usage in models.values())


def share_of(name: ModelName, models: ByModel) -> Decimal:
    return ratio(models[name].total.calls, calls_in(models)) if name in models else ZERO


def cost_of(models: ByModel) -> Decimal:
    with localcontext(EXACT):
        return sum((usage.total.cost_usd for usage in models.values()), ZERO)


def split(before: ByModel, after: ByModel, listing_of: ListingOf) -> Split:
    """The effects add up to the difference exactly."""
    with localcontext(EXACT):
        volume = volume_effect(before, after)
        earlier_name = predecessors(before, after)
        by_model = {}
        for name, later in after.items():
            if name in before:
                found = of_the_same_model(before[name], later, partial(listing_of, name))
                by_model[name] = on_comparable_calls(found, share_of(name, before), share_of(name, after))
            elif name in earlier_name:
                is_same_provider = earlier_name[name].provider == name.provider
                by_model[name] = of_a_successor(before[earlier_name[name]], later, is_same_provider)
        difference = cost_of(after) - cost_of(before)
        known = sum_of([Effects(volume), *by_model.values()])
        # What is left is the later shares of the models, each at what its calls cost before.
        effects = known._replace(model_mix=difference - known.total)
        return Split(rounded(effects, difference), by_model)


def rounded(effects: Effects, difference: Decimal) -> Effects:
    """The largest takes what rounding leaves over, so that a sole cause gets the whole difference."""
    amounts = [round(usd, PLACES) for usd in effects]
    largest = effects.index(max(effects, key=abs))
    amounts[largest] += difference - sum(amounts)
    return Effects(*amounts)


def volume_effect(before: ByModel, after: ByModel) -> Decimal:
    """Calls to a model that never had a price are no volume, but calls that moved to or from one are no less of it."""
    unpriced = set(before) | set(after)
    for models in (before, after):
        unpriced -= {name for name, usage in models.items() if not usage.is_unpriced}
    earlier, later = (
        {name: usage for name, usage in models.items() if name not in unpriced} for models in (before, after)
    )
    more_priced = calls_in(later) - calls_in(earlier)
    more_calls = kept_between(Decimal(more_priced), ZERO, Decimal(calls_in(after) - calls_in(before)))
    typical = earlier or later
    return ratio(cost_of(typical) * more_calls, calls_in(typical))


def predecessors(before: ByModel, after: ByModel) -> dict[ModelName, ModelName]:
    """For a new model, the one whose calls it plainly took over."""
    gone, new = before.keys() - after.keys(), after.keys() - before.keys()
    if len(gone) != 1 or len(new) != 1:
        return {}
    old_name, new_name = gone.pop(), new.pop()
    if before[old_name].is_unpriced or after[new_name].is_unpriced:
        return {}
    is_same_share = abs(share_of(new_name, after) - share_of(old_name, before)) <= SAME_SHARE
    return {new_name: old_name} if is_same_share else {}


def on_comparable_calls(effects: Effects, earlier_share: Decimal, later_share: Decimal) -> Effects:
    """A model's few earlier calls say little of the work that it took over since. That is left to the model mix."""
    comparable = min(MOST_GROWTH * earlier_share / later_share, Decimal(1))
    return Effects(*(usd * comparable for usd in effects))._replace(prices=effects.prices)


def of_a_successor(before: Usage, after: Usage, is_same_provider: bool) -> Effects:
    """Its rates and its way of caching come with the model, so they are left to the model mix."""
    steps = steps_between(before, after)
    caching = steps.misses if is_same_provider else ZERO
    return Effects(prompt_size=steps.prompt_size, output_size=steps.output_size, caching=caching)


def of_the_same_model(before: Usage, after: Usage, listing: Callable[[], Listing]) -> Effects:
    steps = steps_between(before, after)
    of_tokens = Effects(prompt_size=steps.prompt_size, output_size=steps.output_size, caching=steps.caching)
    if not any(round(usd, 2 * PLACES) for usd in (steps.prompt_rates, steps.output_rate, steps.fees)):
        return of_tokens
    return sum_of([of_tokens, of_mean_rates(before, after, steps, listing())])


def of_mean_rates(before: Usage, after: Usage, steps: Steps, listing: Listing) -> Effects:
    """A mean rate moves with prices, but also with the TTL of writes and with prompts that cost extra for length."""
    rates = steps.prompt_rates + steps.output_rate
    if not listing.has_changed and after.has_the_rates_of(before):
        if steps.output_size:
            return Effects(caching=steps.prompt_rates, output_size=steps.output_rate + steps.fees)
        return Effects(caching=steps.prompt_rates, prices=steps.output_rate, output_size=steps.fees)
    ttl = ZERO if listing.writes_have_changed else steps.ttl
    if listing.has_changed:
        return Effects(caching=ttl, prices=rates - ttl + steps.fees)
    if is_down_to_long_prompts(before, after, listing):
        return Effects(caching=ttl, prompt_size=rates - ttl, output_size=steps.fees)
    return Effects(caching=ttl, prices=rates - ttl, output_size=steps.fees)


def is_down_to_long_prompts(before: Usage, after: Usage, listing: Listing) -> bool:
    """Sums do not say which calls were long, so this goes by whether the sizes and the rates fit."""
    threshold = listing.long_from
    if threshold is None or before.mean_prompt == after.mean_prompt:
        return False
    smaller, larger = sorted((before, after), key=lambda usage: usage.mean_prompt)
    if smaller.mean_prompt <= threshold < larger.mean_prompt:
        return True
    is_near = larger.mean_prompt * 20 >= threshold
    return is_near and all(listing.spans(usage.input_rate) for usage in (before, after))
