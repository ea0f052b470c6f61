"""Reads what LangChain hands to a callback. That never includes the body that goes to the provider."""

import os
from typing import Any
from urllib.parse import urlsplit

from cachemeter_client.counts import field
from cachemeter_client.prompt import MARKER, Json, listed
from cachemeter_client.wrap_anthropic_openai import HOSTS

ROLES = {"human": "user", "ai": "assistant"}
# Those that bear on the cache, or say that the provider holds the history.
REQUEST_FIELDS = (MARKER, "prompt_cache_options", "previous_response_id", "conversation")
PROVIDERS = {"amazon_bedrock": "bedrock", "azure": "azure"}
# ChatVertexAI leaves its location out of its settings when it is this one.
DEFAULT_VERTEX_LOCATION = "us-central1"
DEFAULT_RESPONSES_TTL = "30m"


def settings_of(serialized: Json | None, invocation: Json | None) -> Json:
    """The model's own settings, overridden by those of this call."""
    own, given = field(serialized, "kwargs") or {}, invocation or {}
    settings = {**own, **(own.get("model_kwargs") or {}), **(given.get("model_kwargs") or {})}
    settings |= {name: value for name, value in given.items() if value is not None}
    return settings | (settings.get("extra_body") or {})


def request_of(messages: list[Any], settings: Json) -> Json:
    request = {name: settings[name] for name in REQUEST_FIELDS if name in settings}
    request["tools"] = with_markers(settings.get("tools") or field(settings.get("toolConfig"), "tools"))
    request["system"] = with_markers(settings.get("system"))
    request["messages"] = [message_of(message) for message in messages]
    return request


def message_of(message: Any) -> Json:
    kind = message.type.removesuffix("MessageChunk").lower()  # a streamed reply is often kept as its sum of chunks
    return {
        "role": field(message, "role") or ROLES.get(kind, kind),
        "name": message.name,
        "content": with_markers(message.content),
        "tool_calls": field(message, "tool_calls"),
        "tool_call_id": field(message, "tool_call_id"),
        MARKER: message.additional_kwargs.get(MARKER),
    }


def with_markers(content: Any) -> list[Any]:
    """As blocks, with each of Bedrock's `cachePoint` blocks as a marker on the one before it."""
    blocks: list[Any] = []
    for block in listed(content):
        if isinstance(block, str):
            blocks += listed(block)
        elif field(block, "cachePoint") is None:
            blocks.append(block)
        elif blocks:
            blocks[-1] = {**blocks[-1], MARKER: block["cachePoint"]}
    return blocks


def seller(settings: Json, metadata: Json) -> Json:
    integration = metadata.get("ls_provider", "")
    host = urlsplit(str(settings.get("openai_api_base"))).hostname or ""
    fields = {"provider": PROVIDERS.get(integration) or HOSTS.get(host)}
    if integration == "amazon_bedrock":
        fields["region"] = field(metadata.get("ls_invocation_params"), "region_name") or settings.get("region_name")
        # Only the id that was asked for says which region's price applies. LangChain looks up a profile's own.
        if "application-inference-profile" not in settings.get("model_id", ""):
            fields["model"] = settings.get("model_id")
    elif integration == "google_vertexai":
        fields |= {"provider": "vertex", "region": settings.get("location", DEFAULT_VERTEX_LOCATION)}
    elif integration == "google_genai" and uses_vertex(settings):
        fields |= {"provider": "vertex", "region": settings.get("location")}
    return fields


def uses_vertex(settings: Json) -> bool:
    """ChatGoogleGenerativeAI does not say which backend it chose. It goes by the first of these that is set."""
    if settings.get("vertexai") is not None:
        return bool(settings["vertexai"])
    variable = os.environ.get("GOOGLE_GENAI_USE_VERTEXAI", "").lower()
    if variable in ("true", "1", "yes", "false", "0", "no"):
        return variable in ("true", "1", "yes")
    return "credentials" in settings or "project" in settings


def graph_thread(metadata: Json) -> Json:
    """A LangGraph thread is a conversation. Each of its nodes has a prompt of its own, and so is an agent."""
    if metadata.get("thread_id") is None or "langgraph_node" not in metadata:
        return {}
    # The namespace is like `tools:ID|model:ID`, with a step for each graph that the node is inside.
    steps = [step.partition(":")[0] for step in metadata.get("langgraph_checkpoint_ns", "").split("|")]
    path = "/".join(filter(None, steps)) or metadata["langgraph_node"]
    name = metadata.get("lc_agent_name")
    return {"conversation": str(metadata["thread_id"]), "agent": f"{name}:{path}" if name else path}


def messages_in(result: Any) -> list[Any]:
    messages = []
    for candidates in field(result, "generations") or ():
        messages += [candidate.message for candidate in candidates if hasattr(candidate, "message")]
    return messages


def message_with_usage(result: Any) -> Any:
    """Where a call has several candidates, each carries the usage of the whole call."""
    return next((message for message in messages_in(result) if field(message, "usage_metadata")), None)


def unparsed_answer(result: Any) -> Any:
    """The provider's body, where the error is that it was cut off or malformed. It has been paid for all the same."""
    for message in messages_in(result):
        if message.response_metadata.get("status_code") == 200:
            return message.response_metadata.get("body")
    return None


def is_from_own_cache(message: Any) -> bool:
    """LangChain repeats the first answer's usage, and marks it in this way."""
    return bool(field(field(message, "usage_metadata"), "total_cost") == 0)


def complete_fields(fields: Json, message: Any, asked_model: str | None) -> None:
    metadata = message.response_metadata
    if not (metadata.get("model_name") or metadata.get("model")):
        fields.setdefault("model", asked_model)
    if request_id := field(metadata.get("ResponseMetadata"), "RequestId"):
        fields.update(id=request_id, request_id=request_id)
    has_writes = field(message.usage_metadata.get("input_token_details"), "cache_creation")
    if has_writes and metadata.get("object") == "response" and not fields.get("ttl"):
        fields["ttl"] = DEFAULT_RESPONSES_TTL  # the request was seen, and asked for no other
