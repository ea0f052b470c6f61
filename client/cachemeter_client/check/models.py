"""Which rules of caching apply to a request."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from cachemeter_client.check.tables import CLAUDE_SETTINGS, OPENAI_SETTINGS, Setting
from cachemeter_client.families import BEDROCK_ID, NOISE, family
from cachemeter_client.model_caches import MODEL_CACHES, ModelCache, model_cache

LONGEST_NAME = 256
# Token counts are estimates, so a prefix this near the minimum is taken to reach it.
MARGIN = 0.2
# As in "anthropic:claude-sonnet-4-6" and "databricks-claude-sonnet-4-6".
ROUTE = re.compile(r"^[a-z_-]+:|^[a-z]+-(?=claude-)")
LOWEST_MINIMUM = min(cache.minimum for cache in MODEL_CACHES)


class Model(NamedTuple):
    name: str
    cache: ModelCache
    is_known: bool
    # Bedrock and Vertex count each tool call and result in a marker's look-back.
    is_on_a_cloud: bool

    @property
    def settings(self) -> tuple[Setting, ...]:
        return CLAUDE_SETTINGS if self.cache.kind == "marked" else OPENAI_SETTINGS

    def can_cache(self, tokens: int) -> bool:
        return tokens >= self.cache.minimum * (1 - MARGIN)

    def is_near_minimum(self, tokens: int) -> bool:
        return self.can_cache(tokens) and tokens < self.cache.minimum * (1 + MARGIN)


def model_of(body: Mapping[str, Any], has_markers: bool, default: str | None) -> Model:
    """`default` stands in for a name that is missing or unknown."""
    stated = body.get("model") or body.get("modelId")
    name = stated.strip().lower()[:LONGEST_NAME] if isinstance(stated, str) else ""
    is_for_a_cloud = "anthropic_version" in body or "modelId" in body
    is_on_a_cloud = is_for_a_cloud or bool(BEDROCK_ID.search(name)) or "@" in name
    for candidate in (name, (default or "").strip().lower()[:LONGEST_NAME]):
        known_name = family(ROUTE.sub("", NOISE.sub("", candidate).rpartition("/")[2]))
        if cache := model_cache(known_name):
            return Model(known_name, cache, True, is_on_a_cloud)
    needs_markers = has_markers or is_for_a_cloud or bool(body.get("system"))
    guess = ModelCache("", "marked" if needs_markers else "automatic", LOWEST_MINIMUM, minutes=5)
    return Model(name, guess, False, is_on_a_cloud)
