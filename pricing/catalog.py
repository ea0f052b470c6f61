"""Finds a model in the genai-prices catalog."""

import re
from datetime import UTC, datetime
from decimal import Decimal
from functools import cached_property

from genai_prices.data_snapshot import DataSnapshot
from genai_prices.types import ModelInfo, ModelPrice

from cachemeter_client import families
from pricing import gaps, names
from pricing.entries import Entry

CATALOG_IDS = {"bedrock": "aws", "vertex": "google", "gemini": "google", "xai": "x-ai", "moonshot": "moonshotai"}
# The makers of closed models, whose list prices the gateways pass through.
PASSED_THROUGH = ("anthropic", "openai", "gemini", "xai", "perplexity")
# Instrumentors say "openai" of every API that OpenAI's SDK is pointed at.
GATEWAYS = ("openrouter", "vercel", "openai")
DEEPSEEK_API_NAME = re.compile(r"deepseek-(chat|reasoner|flash|v4)")
# What may follow a model's name without making it another model.
SAME_MODEL = re.compile(r"(\d{4})?([-@:._/](v[12]|\d{2,}|[01]|latest|preview|exp|beta|thinking|customtools))*")
# What does make it another, whoever its maker is.
NEXT_VERSION = re.compile(r"[-.][1-9](?![\w:])")
SNAPSHOT = re.compile(r"(-20\d\d-\d\d-\d\d|@\w+)$")
FREE = ModelInfo(id="free", match=None, prices=ModelPrice(input_mtok=Decimal(0), cache_read_mtok=Decimal(0)))  # type: ignore[arg-type]


def is_lookalike(name: str, info: ModelInfo) -> bool:
    """Some entries match anything that starts with their name, also a later model with other prices."""
    if not info.is_match(name + "~") or families.family(name) == family_of(info):
        return False
    stem = next(length for length in range(1, len(name) + 2) if info.is_match((name + "~")[:length]))
    if NEXT_VERSION.match(name[stem:]):
        return True
    return names.maker_of(families.bare(name)) in PASSED_THROUGH and not SAME_MODEL.fullmatch(name[stem:])


def family_of(info: ModelInfo) -> str:
    return families.family(info.id.lower().removeprefix("regional."))


def spellings_of(model: str) -> list[str]:
    """As it was sent, and then without a snapshot's date or tag."""
    plain = SNAPSHOT.sub("", model)
    if plain.startswith("claude"):
        plain = families.family(plain)
    return list(dict.fromkeys((model, plain)))


def is_passed_through(provider: str | None, model: str) -> bool:
    if provider == "openai" and DEEPSEEK_API_NAME.match(model):
        return True
    return provider in GATEWAYS and names.maker_of(families.bare(model)) in PASSED_THROUGH


class Catalog:
    def __init__(self, snapshot: DataSnapshot, label: str) -> None:
        self.providers = {provider.id: provider for provider in snapshot.providers}
        self.label = label

    def search(self, provider: str | None, *spellings: str) -> ModelInfo | None:
        # Not the snapshot's own look-up, which remembers every name that it is ever asked for.
        if seller := self.providers.get(CATALOG_IDS.get(provider or "", provider or "")):
            for name in spellings:
                name = gaps.SAME_PRICE.get(name, name)
                info = seller.find_model(name, all_providers=[*self.providers.values()])
                if info and not is_lookalike(name, info):
                    return info
        return None

    def models_with_a_cache_price(self) -> list[str]:
        """The makers' own, under names that find them again."""
        found = []
        for maker in names.MAKERS:
            seller = self.providers.get(CATALOG_IDS.get(maker, maker))
            for info in seller.models if seller else ():
                if names.maker_of(info.id) == maker and info.get_prices(datetime.now(UTC)).cache_read_mtok is not None:
                    found.append(info.id)
        return found

    @cached_property
    def makers_families(self) -> set[str]:
        sellers = [self.providers.get(CATALOG_IDS.get(maker, maker)) for maker in names.MAKERS]
        return {family_of(info) for seller in sellers if seller for info in seller.models}

    @cached_property
    def bedrock_models(self) -> dict[tuple[str, bool], ModelInfo]:
        """By family, and whether the price is the global one."""
        models = self.providers["aws"].models if "aws" in self.providers else []
        return {(names.bedrock_family(family_of(info)), info.id.startswith("global.")): info for info in models}

    def search_bedrock(self, model: str, in_global_region: bool) -> ModelInfo | None:
        """The catalog lists only some of the prefixes and suffixes that a model's id can have."""
        family, geography = names.bedrock_family(model), families.geography(model)
        family = gaps.SAME_PRICE.get(family, family)
        at_global_price = self.bedrock_models.get((family, True))
        if geography == "global":
            return at_global_price or self.search("bedrock", model)
        if geography is None and in_global_region and at_global_price:
            return at_global_price
        return self.search("bedrock", model) or self.bedrock_models.get((family, False))

    def find(self, provider: str | None, model: str, in_global_region: bool = False) -> Entry | None:
        if families.TOO_MANY_DECORATIONS.search(model):
            return None
        bare, family = families.bare(model), families.family(model)
        if provider == "openrouter" and model.endswith(":free"):
            return Entry(FREE, None, "OpenRouter's free tier", provider, "free")
        maker_name = names.maker_of(bare)
        maker = self.search(maker_name, bare, family)
        if prices := gaps.SELLERS_PRICES.get((provider or "", family.removesuffix("-001"))):
            own = ModelInfo(id=family, match=None, prices=ModelPrice(**prices))  # type: ignore[arg-type]
            return Entry(own, maker, f"Cachemeter's own list: {provider} {family}", provider, family)
        if provider == "bedrock":
            info = self.search_bedrock(model, in_global_region)
        elif provider == "perplexity":  # whose Agent API has its own name in front of a model's
            info = self.search(provider, model, f"perplexity/{model}")
        else:
            info = self.search(provider, *spellings_of(model))
        seller = provider
        if info is None and is_passed_through(provider, model):
            info, seller = maker, maker_name
        if info is None:
            return None
        return Entry(info, None if maker is info else maker, f"{self.label}: {seller} {info.id}", provider, family)
