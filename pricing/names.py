"""What a model's name says: who served it, where, and how that provider spells it."""

import re
from typing import NamedTuple

from cachemeter_client.families import BEDROCK_ID, NOISE, family
from pricing.providers import provider_name

MAKERS = {
    "anthropic": re.compile(r"claude"),
    "openai": re.compile(r"gpt-(?!oss)|chatgpt|o[134]\b|codex|computer-use"),
    "gemini": re.compile(r"gemini"),
    "deepseek": re.compile(r"deepseek"),
    "xai": re.compile(r"grok"),
    "mistral": re.compile(r"(mi|code|dev|magi|mini)stral|mixtral|pixtral"),
    "moonshot": re.compile(r"kimi|moonshot"),
    "zai": re.compile(r"glm-"),
    "perplexity": re.compile(r"sonar"),
}
RESELLERS = ("bedrock", "vertex", "azure", "openrouter", "vercel")
HOSTS = ("groq", "cerebras", "together", "fireworks", "baseten", "cloudflare", "databricks", "novita", "ovhcloud")
ROUTES = (*MAKERS, *RESELLERS, *HOSTS, "cohere", "github-copilot", "zhipuai")
# pydantic-ai and LangChain write "provider:model", and LiteLLM and the gateways "provider/model".
PREFIXES = (re.compile(r"((?:gateway/)?[a-z_-]+):(.+)"), re.compile(r"([^/]+)/(.+)"))
API_PATH = re.compile(r"^(converse|converse_like|invoke|mantle|responses|o_series|gpt5_series)/")
GOOGLE_PATH = re.compile(
    r"(?P<vertex>(projects/[^/]+/(locations/(?P<region>[^/]+)/)?)?(publishers/[^/]+/)?)models/(?P<model>.+)"
)
# LiteLLM's "bedrock/eu-west-1/…" and "azure/eu/…".
REGION_PATH = re.compile(r"(?P<region>[a-z]{2}(-[a-z]+)+-\d|us|eu|apac|global)(-standard)?/(?P<model>.+)")
# Only one of Bedrock's two APIs has these: "gpt-oss-120b-1" and "qwen3-vl-235b-a22b-instruct".
API_SUFFIX = re.compile(r"(?<=\db)-1$|(?<=-a\db)-instruct$|(?<=-a\d\db)-instruct$")
ARN_REGION = re.compile(r"arn:aws[a-z-]*:bedrock:([a-z0-9-]+):")


class Identity(NamedTuple):
    provider: str | None
    # As that provider spells it.
    model: str
    # Only if the name held one.
    region: str | None = None


def identify(stated_provider: str | None, stated_model: str, has_region: bool = False) -> Identity:
    model = NOISE.sub("", stated_model.strip().lower())
    provider, model = without_route(provider_name(stated_provider), model)
    if provider in ("bedrock", "azure", "openai"):
        model = API_PATH.sub("", model)
    region = region_of_arn(model)
    if path := GOOGLE_PATH.fullmatch(model):
        model, region = path["model"], path["region"]
        if path["vertex"] and provider in (None, "gemini"):
            provider = "vertex"
    elif provider in ("bedrock", "azure") and (path := REGION_PATH.fullmatch(model)):
        model, region = path["model"], path["region"]
    elif provider == "bedrock" and model.startswith("claude_platform/"):  # Anthropic's own API, billed through AWS
        provider, model = "anthropic", model.removeprefix("claude_platform/")
    return Identity(seller_of(provider, model, has_region), model, region)


def without_route(provider: str | None, model: str) -> tuple[str | None, str]:
    for pattern in PREFIXES:
        prefixed = pattern.fullmatch(model)
        if prefixed is None or (route := provider_name(prefixed[1])) not in ROUTES:
            continue
        # A maker's SDK also talks to resellers, and an instrumentor names only the SDK.
        if provider in (None, route) or (provider in MAKERS and route in RESELLERS):
            return route, prefixed[2]
        if provider in ("azure", "vertex") and route in MAKERS:
            return provider, prefixed[2]
    return provider, model


def seller_of(provider: str | None, model: str, has_region: bool) -> str | None:
    """Bedrock's and Vertex's model ids give them away, whichever SDK was used."""
    if provider in (None, "anthropic", "openai") and (BEDROCK_ID.match(model) or model.startswith("arn:aws")):
        return "bedrock"
    if provider in (None, "anthropic") and model.startswith("claude") and "@" in model:
        return "vertex"
    # The Gemini API has neither Claude nor regions.
    if provider == "gemini" and model.startswith("claude"):
        return "vertex"
    if provider is None and model.startswith("gemini") and has_region:
        return "vertex"
    return provider or maker_of(model)


def bedrock_family(model: str) -> str:
    return API_SUFFIX.sub("", family(model))


def region_of_arn(model: str) -> str | None:
    found = ARN_REGION.match(model)
    return found[1] if found else None


def maker_of(model: str) -> str | None:
    return next((maker for maker, pattern in MAKERS.items() if pattern.match(model)), None)
