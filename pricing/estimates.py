"""A model that is newer than the catalog can be priced as the latest earlier one of its family, if a user asks."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from cachemeter_client import families
from pricing.rates import ESTIMATE

if TYPE_CHECKING:
    from pricing.catalog import Catalog
    from pricing.entries import Entry

# "gemini-" "3.8" "-flash", or "claude-opus-" "5-5" "".
VERSIONED = re.compile(r"(?P<series>[a-z][a-z-]*)(?P<version>\d{1,2}([.-]\d{1,2})?)(?P<line>(-[a-z].*)?)(-[\d-]+)?")
STAGE = re.compile(r"-(preview|exp|beta|\d{2,})\b.*")
# Some lines have only ever had previews, and OpenAI's plain name is short for its Sol model.
ENDINGS = ("", "-preview", "-sol")


def order_of(series: str, version: str) -> tuple[int, ...]:
    if series == "grok-":  # whose 4.20 came before 4.3
        version = version.replace(".20", ".2")
    return tuple(int(number) for number in re.split(r"[.-]", version))


def earlier_names(catalog: "Catalog", family: str) -> Iterator[str]:
    """Latest first. Few of them exist."""
    new = VERSIONED.fullmatch(family)
    if new is None:
        return
    series, line = new["series"], STAGE.sub("", new["line"])
    known = filter(None, map(VERSIONED.fullmatch, catalog.makers_families))
    versions = {order_of(series, old["version"]): old["version"] for old in known if old["series"] == series}
    for order in sorted(versions, reverse=True):
        if order <= order_of(series, new["version"]):
            yield from (series + versions[order] + line + ending for ending in ENDINGS)


def latest_of_family(catalog: "Catalog", provider: str | None, model: str) -> str | None:
    """Among those that this provider has a price for."""
    earlier = earlier_names(catalog, families.family(model))
    return next((family for family in earlier if entry_for(catalog, provider, model, family)), None)


def entry_for(
    catalog: "Catalog", provider: str | None, model: str, priced_as: str, is_global: bool = False
) -> "Entry | None":
    # A reseller's prefix stays, since it may set the price.
    prefix = model.removesuffix(families.bare(model))
    entry = catalog.find(provider, prefix + priced_as, is_global)
    return entry and replace(entry, source=f"{ESTIMATE}, at the rates of {priced_as} ({entry.source})")
