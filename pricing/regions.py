"""What it costs to pin a call to a region. The catalog has global or US prices, except for a few at Bedrock."""

import re
import tomllib
from dataclasses import replace
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from cachemeter_client import families
from pricing import names
from pricing.rates import Rates

BEDROCK_RATES: dict[str, dict[str, list[Decimal]]] = tomllib.loads(
    Path(__file__).with_name("bedrock.toml").read_text(encoding="utf-8"), parse_float=Decimal
)
MAIN_US_REGIONS = ("us", "us-east-1", "us-east-2", "us-west-2")
CLAUDE_FROM_4_5 = r"claude-[a-z]+-(4-[5-9]|[5-9])"
# Of the regional price, for the first pattern that matches. Claude's and GPT's are set over the global one.
GOVCLOUD_FACTORS = {
    CLAUDE_FROM_4_5: Decimal("1.2") / Decimal("1.1"),
    r"gpt-\d": Decimal("1.35") / Decimal("1.1"),
    r"llama": Decimal(1),
    r"": Decimal("1.2"),
}
ANY_REGION = r"(?!global$).+"


class Premium(NamedTuple):
    providers: tuple[str, ...]
    # Matches the start of the model's family name.
    models: str
    regions: str
    percent: int = 10
    since: date = date.min


CLAUDE_PREMIUMS = (
    Premium(("anthropic", "azure"), r"claude-[a-z]+-(4-[6-9]|[5-9])", ANY_REGION),
    Premium(("vertex",), CLAUDE_FROM_4_5, ANY_REGION),
)
# The first that matches applies. At Azure and OpenAI only a data zone costs more: "eastus" may be a global deployment.
PREMIUMS = (
    *CLAUDE_PREMIUMS,
    Premium(("vertex",), r"gemini-[3-9](?!.*preview)", ANY_REGION, since=date(2026, 7, 1)),
    Premium(("openai",), r"gpt-(5\.[4-9]|[6-9]|realtime-2\.[1-9])", r"us|eu"),
    Premium(("azure",), r"gpt-[6-9]", r"eu|apac", percent=20),
    Premium(("azure",), r"gpt-(?!oss)|o[134]\b|codex|computer-use|grok", r"us|eu|apac"),
)


def with_premium(
    rates: Rates, premiums: tuple[Premium, ...], provider: str | None, family: str, region: str | None, day: date
) -> Rates:
    for premium in premiums:
        is_for_model = provider in premium.providers and re.match(premium.models, family)
        if is_for_model and re.fullmatch(premium.regions, region or "") and day >= premium.since:
            return rates.scaled(1 + Decimal(premium.percent) / 100, f"regional, {premium.percent}% more")
    return rates


def at_bedrock(rates: Rates, model: str, region: str | None) -> Rates:
    """Bedrock bills at the rate of the region that was called, wherever a profile then sends the call."""
    family, geography = names.bedrock_family(model), families.geography(model)
    places = [place for place in (region, geography) if place and place != "global"]
    if not places:
        return rates
    if places[0].startswith("us-gov") or geography == "us-gov":
        factor = next(factor for models, factor in GOVCLOUD_FACTORS.items() if re.match(models, family))
        return rates.scaled(factor, "GovCloud")
    is_global = "global" in (region, geography)
    table = BEDROCK_RATES.get(f"global.{family}" if is_global else family)
    if table is None or places[0] in MAIN_US_REGIONS:
        return rates
    place = next((place for place in places if place in table), None)
    if place is None:
        return replace(rates, notes=(*rates.notes, f"no rate for {places[0]} is known, so the US one is used"))
    (input_there, output_there), (input_in_us, output_in_us) = table[place], table["us"]
    return rates.scaled(input_there / input_in_us, f"in {place}", output_factor=output_there / output_in_us)
