"""Cuts a response down to its ids and usage. Only fields that are named here are ever sent."""

import re
from collections.abc import Mapping
from typing import Any

from cachemeter_client.prompt import Json, plain

USAGE = ("usage", "usageMetadata", "usage_metadata")
WHOLE = (*USAGE, "token_usage", "diagnostics", "prompt_cache_diagnostics", "prompt_cache_options", "serviceTier")
IDS = ("id", "responseId", "response_id")
MODELS = ("model", "modelId", "modelVersion", "model_version", "model_name")
# These tell the server that the counts are the provider's own.
KINDS = ("type", "object", "role", "stopReason")
NAMES = (*IDS, *MODELS, *KINDS, "service_tier", "provider", "model_provider")
TIMES = ("created", "created_at")
WRAPPERS = ("message", "response", "interaction", "metadata", "response_metadata", "x_groq", "result", "body")

# A bare usage block may stand among an app's other fields. These name its numbers, and its few words.
NUMBERS = re.compile(r"token|cache|cost|search|server_(side_)?tool|^iterations$|^is_byok$|^num_sources", re.IGNORECASE)
WORDS = (
    *("service_tier", "serviceTier", "speed", "inference_geo", "traffic_type", "trafficType"),
    *("search_context_size", "server_side_tools_used"),
)
INNER_WORDS = ("type", "model", "modality", "ttl")


def field(value: Any, name: str) -> Any:
    return value.get(name) if isinstance(value, Mapping) else getattr(value, name, None)


def counts_of(response: Any, depth: int = 3) -> Json:
    kept = {name: plain(value) for name in WHOLE if (value := field(response, name)) is not None}
    kept |= {name: value for name in NAMES if isinstance(value := field(response, name), str)}
    kept |= {name: value for name in TIMES if isinstance(value := field(response, name), int | float)}
    for name in WRAPPERS if depth else ():
        inner = field(response, name)
        if inner is not None and not isinstance(inner, str) and (found := counts_of(inner, depth - 1)):
            kept[name] = found
    if isinstance(output := field(response, "output"), list):
        searches = [item for item in output if field(item, "type") == "web_search_call"]
        kept |= {"output": [{"type": "web_search_call"}] * len(searches)} if searches else {}
    return kept


def has_usage(counts: Json) -> bool:
    return any(name in counts for name in USAGE) or any(has_usage(counts[name]) for name in WRAPPERS if name in counts)


def is_gemini_without_counts(counts: Json) -> bool:
    """On Vertex, a stream's early chunks have a usage block that names only the kind of traffic."""
    return "usageMetadata" in counts and "promptTokenCount" not in counts["usageMetadata"]


def response_counts(response: Any) -> Any:
    """For a whole response, a stream's events, or a bare usage block."""
    if isinstance(response, list | tuple):
        return [counts for event in response if has_usage(counts := counts_of(event))]
    counts = counts_of(response)
    if not has_usage(counts) and isinstance(flat := plain(response), Mapping):
        counts["usage"] = bare_usage(flat)
    return counts


def bare_usage(block: Mapping[str, Any]) -> Json:
    usage = {}
    for name, value in block.items():
        if name in WORDS:
            usage[name] = value
        elif NUMBERS.search(str(name)) and (numbers := without_text(value)) is not None:
            usage[name] = numbers
    return usage


def without_text(value: Any) -> Any:
    """A list of plain numbers counts as text, since it could be a prompt's token ids."""
    value = plain(value)
    if isinstance(value, int | float):
        return value
    if isinstance(value, list):
        return [without_text(item) for item in value if isinstance(plain(item), Mapping)] or None
    if not isinstance(value, Mapping):
        return None
    kept = {}
    for name, inner in value.items():
        if name in INNER_WORDS and isinstance(inner, str):
            kept[name] = inner
        elif (numbers := without_text(inner)) is not None:
            kept[name] = numbers
    return kept


def is_batch_result(response: Any) -> bool:
    envelope = field(field(response, "result"), "message") or field(field(response, "response"), "body")
    return bool(envelope) and field(response, "custom_id") is not None


def has_placeholder_output(response: Any) -> bool:
    """Anthropic's stream opens with an output count of about 1, and gives the real one only at its end."""
    if isinstance(response, list | tuple):
        kinds = [field(event, "type") for event in response]
        return "message_start" in kinds and "message_delta" not in kinds
    if field(response, "type") == "message" and field(response, "stop_reason") is None:
        return isinstance(given := plain(response), Mapping) and "stop_reason" in given  # a snapshot of such a stream
    return False
