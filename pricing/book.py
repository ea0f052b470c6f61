"""A project's view of models: the catalog, under its own aliases, rates, discounts, estimates and cache settings."""

from bisect import bisect_left
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Any, TypeVar

from cachemeter_client import families
from ingest.call import Call, Reported
from ingest.values import EPOCH
from pricing import caches, estimates, names, regions
from pricing.caches import Cache
from pricing.providers import provider_name
from pricing.rates import Rates, write_rates

if TYPE_CHECKING:
    from pricing.catalog import Catalog
    from pricing.entries import Entry
    from pricing.models import Alias, CacheSetting, CustomRate, Discount, Estimate

# The arguments of `PriceBook.describe`.
ModelKey = tuple[str | None, str, bool | None, bool]
Dated = TypeVar("Dated", "CustomRate", "Discount")


@dataclass(eq=False)
class Model:
    provider: str | None
    family: str
    cache: Cache
    entry: "Entry | None"
    custom_rates: "list[CustomRate]"
    discounts: "list[Discount]"
    # Every one of the project's entries that bears on this model.
    overrides: list[Any]
    # As its provider spells it, and the region that the name held.
    name: str = ""
    region: str | None = None
    # Set while `entry` is an earlier model's.
    estimate: "Estimate | None" = None
    resolved: dict[Any, Rates | None] = field(default_factory=dict)
    # For pricing.charge: what one token of each kind costs.
    unit_charges: dict[Any, Any] = field(default_factory=dict)

    def rates(self, at: datetime, prompt: int, tier: str | None, region: str | None) -> Rates | None:
        """Resolved once for each day, size step, tier and region."""
        entry = self.entry
        period = (at.date(), at.hour, at.minute) if entry and entry.varies_by_hour else at.date()
        size_step = bisect_left(entry.size_steps, prompt) if entry else 0
        key = period, size_step, tier, region
        return self.resolved.get(key) or self.resolved.setdefault(key, self.resolve(at, prompt, tier, region))

    def resolve(self, at: datetime, prompt: int, tier: str | None, region: str | None) -> Rates | None:
        custom = in_force(self.custom_rates, at.date())
        region = region.strip().lower() if region else None
        if custom:
            rates = self.own_rates(custom, at, tier)
            rates = regions.with_premium(rates, regions.CLAUDE_PREMIUMS, self.provider, self.family, region, at.date())
        elif listed := self.listed(at, prompt, tier):
            rates = self.in_region(listed, region or self.region, at.date())
        else:
            return None
        discount = in_force(self.discounts, at.date())
        if discount and discount.percent:
            note = f"your {discount.percent.normalize():f}% discount"
            rates = rates.scaled(1 - discount.percent / 100, note, fees_too=True)
        return rates

    def listed(self, at: datetime, prompt: int, tier: str | None) -> Rates | None:
        return self.entry.rates(at, prompt, tier, self.cache.choices) if self.entry else None

    def in_region(self, rates: Rates, region: str | None, day: date) -> Rates:
        if self.provider == "bedrock":
            return regions.at_bedrock(rates, self.name, region)
        return regions.with_premium(rates, regions.PREMIUMS, self.provider, self.family, region, day)

    def own_rates(self, custom: "CustomRate", at: datetime, tier: str | None) -> Rates:
        """For prompts of any size. Tiers, and what the user left blank, follow the catalog's ratios."""
        listed, tiered = self.listed(at, 0, None), self.listed(at, 0, tier)
        if self.estimate:  # a rate of the user's own is not marked as an estimate, so it takes nothing from one
            listed = tiered = None
        default, longer = self.cache.choices
        bills_writes = custom.write is not None or not self.cache.automatic
        read = custom.read
        if read is None and listed and listed.read is not None and listed.input:
            read = custom.input * listed.read / listed.input
        by_ttl = {default: custom.write, longer: custom.long_write}
        if custom.write is None and listed and listed.input and not listed.write(default):  # Nova's writes are free
            by_ttl = {default: Decimal(0), longer: custom.long_write or Decimal(0)}
        rates = Rates(
            custom.input,
            custom.output,
            read,
            write_rates(self.cache.choices, custom.input, by_ttl) if bills_writes else {},
            "your rate" + (f" from {custom.starts_on}" if custom.starts_on else ""),
        )
        if listed:
            modalities = listed.modalities_in_proportion(custom.input, custom.output)
            rates = replace(rates, modalities=modalities, per_search=listed.per_search, per_request=listed.per_request)
        if tier and listed and tiered and listed.input != tiered.input:
            return rates.scaled(tiered.input / listed.input, f"{tier}, in its listed ratio")
        return rates.on_unlisted_tier(tier)


# Stands in for the model of a call that cannot be analysed.
NO_MODEL = Model(None, "", caches.AUTOMATIC, None, [], [], [])


def in_force(entries: list[Dated], day: date) -> Dated | None:
    """The first that has begun. The list is in order of precedence."""
    return next((entry for entry in entries if (entry.starts_on or date.min) <= day), None)


def latest_first(entries: list[Dated]) -> list[Dated]:
    return sorted(entries, key=lambda entry: (entry.starts_on or date.min, entry.pk or 0), reverse=True)


@dataclass
class PriceBook:
    catalog: "Catalog"
    aliases: "list[Alias]" = field(default_factory=list)
    custom_rates: "list[CustomRate]" = field(default_factory=list)
    discounts: "list[Discount]" = field(default_factory=list)
    cache_settings: "list[CacheSetting]" = field(default_factory=list)
    estimates: "list[Estimate]" = field(default_factory=list)
    models: dict[ModelKey, Model] = field(default_factory=dict)

    def model_of(self, call: Call, name: str | None = None) -> Model:
        """`name` is for a part of the call that another model served."""
        is_global = call.region.strip().lower() == "global" if call.region else None
        key = (call.provider, name or call.model, is_global, call.reported == Reported.READS_AND_WRITES)
        return self.models.get(key) or self.remember(key)

    def remember(self, key: ModelKey) -> Model:
        return self.models.setdefault(key, self.describe(*key))

    def model_named(self, provider: str | None, name: str, reports_writes: bool = False) -> Model:
        """For pages, which know a model from its totals and not from a call."""
        reported = Reported.READS_AND_WRITES if reports_writes else Reported.READS
        return self.model_of(Call(EPOCH, name, provider=provider or None, reported=reported))

    def offer(self, model: Model) -> str | None:
        """The earlier model that this one could be priced as, if it has no price."""
        return None if model.entry else estimates.latest_of_family(self.catalog, model.provider, model.name)

    def describe(self, stated_provider: str | None, sent: str, is_global: bool | None, reports_writes: bool) -> Model:
        """`is_global` is None for a call that states no region."""
        alias = next((alias for alias in self.aliases if alias.name.lower() == sent.lower()), None)
        stated_provider = (alias and alias.provider) or stated_provider
        provider, name, region = names.identify(stated_provider, alias.model if alias else sent, is_global is not None)
        family = families.family(name)

        def applies(entry: Any) -> bool:
            by_name = entry.model.lower() in ("", sent.lower(), name, family)
            its_provider = provider_name(entry.provider)
            is_as_sent = entry.model.lower() == sent.lower() and its_provider == provider_name(stated_provider)
            return is_as_sent or (by_name and its_provider in (None, provider))

        # OpenRouter reports a write count for every model, so there it tells nothing.
        guess = caches.MARKED if reports_writes and provider != "openrouter" else caches.AUTOMATIC
        cache = caches.known_cache(family) or guess
        settings = list(filter(applies, self.cache_settings))
        for setting in settings:
            ttl = setting.ttl_minutes * caches.MINUTE if setting.ttl_minutes else cache.ttl
            minimum = cache.minimum if setting.minimum is None else setting.minimum
            cache = replace(cache, ttl=ttl, minimum=minimum)
        # A discount for this model comes before one for its provider, and that before one for all.
        discounts = latest_first(list(filter(applies, self.discounts)))
        discounts.sort(key=lambda discount: (not discount.model, not discount.provider))
        custom_rates = latest_first(list(filter(applies, self.custom_rates)))
        overrides = [alias, *settings, *custom_rates, *discounts]
        region = region or names.region_of_arn(sent.lower())
        model = Model(provider, family, cache, None, custom_rates, discounts, overrides, name, region)
        self.find_entry(model, bool(is_global), next(filter(applies, self.estimates), None))
        return model

    def find_entry(self, model: Model, is_global: bool, estimate: "Estimate | None") -> None:
        """An estimate gives way as soon as the catalog has the model itself."""
        model.entry = self.catalog.find(model.provider, model.name, is_global)
        if model.entry is None and estimate:
            model.entry = estimates.entry_for(self.catalog, model.provider, model.name, estimate.priced_as, is_global)
            if model.entry:
                model.estimate = estimate
                model.overrides.append(estimate)
