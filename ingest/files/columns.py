"""Which field of a record each column of a table holds."""

import re
from functools import lru_cache

from ingest.call import TTL_SECONDS
from ingest.values import Rejected

Path = tuple[str, ...]

RECORD_FIELDS = """
    id request_id timestamp model provider app conversation agent release user ttl kind compacted
    service_tier region duration_ms first_token_ms coding_agent
"""
USAGE_FIELDS = """
    fresh read write output searches speed inference_geo search_context_size
    input_tokens output_tokens total_tokens cache_read_input_tokens cache_creation_input_tokens
    server_tool_use.web_search_requests
    prompt_tokens completion_tokens cached_tokens reasoning_tokens cached_input_tokens
    prompt_cache_hit_tokens prompt_cache_miss_tokens num_cached_tokens cached_prompt_text_tokens
    prompt_tokens_details.cached_tokens prompt_tokens_details.cache_write_tokens
    prompt_tokens_details.cache_creation_tokens completion_tokens_details.reasoning_tokens
    input_tokens_details.cached_tokens input_tokens_details.cache_write_tokens
    input_token_details.cache_read input_token_details.cache_creation
    cache_read_tokens cache_write_tokens cache_creation_tokens
    prompt_token_count cached_content_token_count candidates_token_count thoughts_token_count
    tool_use_prompt_token_count total_token_count
    total_input_tokens total_output_tokens total_cached_tokens total_thought_tokens
"""
SYNONYMS = {
    "timestamp": "datetime created created_at create_time started_at start_time",
    "model": "model_id model_name model_version",
    "id": "message_id response_id call_id",
    "conversation": "conversation_id session_id",
    "usage.fresh": "fresh_tokens",
    "usage.read": "read_tokens",
    "usage.write": "write_tokens",
    "usage.input_tokens": "uncached_input_tokens",
    "usage.cache_creation_input_tokens": "cache_write_input_tokens",
    "usage.input_token_details.cache_read": "inputTokenDetails.cacheReadTokens",
    "usage.input_token_details.cache_creation": "inputTokenDetails.cacheWriteTokens",
    **{
        f"usage.cache_creation.ephemeral_{ttl}_input_tokens": (
            f"ephemeral_{ttl}_input_tokens cache_creation.ephemeral_{ttl}_input_tokens"
        )
        for ttl in TTL_SECONDS
    },
    **{f"usage.split.{ttl}": f"write_{ttl}" for ttl in TTL_SECONDS},
}
PROMPT_COUNTS = ("fresh", "input_tokens", "prompt_tokens", "prompt_token_count", "total_input_tokens")
AGGREGATE_COLUMNS = ("nummodelrequests", "nrequests")
TAG = re.compile(r"tags?[.:]\s*+(.+)", re.IGNORECASE)
USAGE_PREFIX = re.compile(r"^(usagemetadata|usage|tokens)")


@lru_cache(maxsize=1000)
def squashed(name: str) -> str:
    """Case, spaces and punctuation do not matter: 'Input Tokens' is input_tokens."""
    return re.sub(r"[\W_]", "", name).lower()


KNOWN: dict[str, Path] = {
    **{squashed(name): (name,) for name in (*RECORD_FIELDS.split(), "date", "time")},
    **{squashed(name): ("usage", *name.split(".")) for name in USAGE_FIELDS.split()},
    **{squashed(name): tuple(path.split(".")) for path, names in SYNONYMS.items() for name in names.split()},
}


def path_of(heading: str) -> Path | None:
    if tag := TAG.fullmatch(heading.strip()):
        return "tags", tag[1]
    name = squashed(heading)
    return KNOWN.get(name) or KNOWN.get(USAGE_PREFIX.sub("", name))


def is_header(cells: list[str]) -> bool:
    return len(cells) > 1 and any((path_of(cell) or ("",))[-1] in PROMPT_COUNTS for cell in cells)


def read_header(cells: list[str]) -> list[Path | None]:
    paths = [path_of(cell) for cell in cells]
    for cell, path in zip(cells, paths, strict=True):
        name = squashed(cell)
        if name in AGGREGATE_COLUMNS:
            raise Rejected(f"the column '{cell}' shows that rows are totals; each row must be one call")
        if path is None and "cache" in name and re.search("token|read|write|creation", name):
            if not re.search("cost|usd|price|rate", name):
                raise Rejected(f"the column '{cell}' looks like a cache count; rename it as in docs/importing.md")
        elif path and paths.count(path) > 1:
            raise Rejected(f"two columns hold {path[-1]}; remove one")
    if ("model",) not in paths:
        raise Rejected("the header has no 'model' column")
    if ("usage", "fresh") in paths:
        paths = [("usage", "output") if path == ("usage", "output_tokens") else path for path in paths]
    if ("usage", "cached_input_tokens") in paths:  # Codex's write count is part of an inclusive input
        writes = ("usage", "cache_write_input_tokens")
        paths = [writes if path == ("usage", "cache_creation_input_tokens") else path for path in paths]
    return paths
