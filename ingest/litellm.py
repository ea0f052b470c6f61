"""One payload of LiteLLM's generic API callback. Its messages and reply are never looked at."""

import re
from datetime import datetime
from typing import Any

from cachemeter_client.litellm_details import VERTEX_LOCATION, with_request_tags
from ingest import values
from ingest.call import TTL_SECONDS, Call
from ingest.records import read_record
from ingest.values import Fields, Json, Skipped, dig

# Calls of these types have no prompt to cache.
OTHER_CALLS = ("embedding", "image", "speech", "transcription", "moderation", "rerank", "mcp")
# These manage objects at the provider. They have tokens only if they fetch the results of a background call or a batch.
MANAGING_CALLS = re.compile(r"batch|file|vector_store|fine_tuning|container|get_|list_|cancel_|delete_")
SESSIONS = ("realtime", "websocket")
WHOLE_BATCH = "LiteLLM reports a whole batch as one call, which cannot be priced; import the batch's results file"
WHOLE_SESSION = "LiteLLM reports a whole WebSocket session as one call."


def read_payload(value: Any, now: datetime) -> Call | None:
    payload = Fields(values.fields(value, "a payload").data)
    call_type = payload.text("call_type") or ""
    # `cache_hit` means LiteLLM's own response cache: no provider was called.
    if payload.text("status") == "failure" or value.get("cache_hit") is True:
        return None
    if any(word in call_type for word in OTHER_CALLS):
        return None
    metadata = payload.child("metadata")
    usage = usage_of(value, metadata)
    if MANAGING_CALLS.search(call_type) and not (dig(usage, "prompt_tokens") or dig(usage, "input_tokens")):
        return None
    if "batch" in call_type or dig(value, "response", "object") == "batch":
        raise Skipped(WHOLE_BATCH)
    sent = metadata.child("requester_metadata")
    started = values.instant(value.get("startTime"), "startTime", now)
    provider = payload.text("custom_llm_provider")
    record = {
        "id": values.shortened_id(value.get("id")),
        "model": (payload.text("model") or "").removeprefix(f"{provider}/"),
        "provider": provider,
        "usage": usage,
        "service_tier": dig(value, "response", "service_tier") or dig(value, "model_parameters", "service_tier"),
        "app": sent.text("app") or metadata.text("user_api_key_alias", "user_api_key_team_alias"),
        # Not trace_id, which LiteLLM makes up for each request that has no session.
        "conversation": sent.text("conversation", "session_id") or payload.text("session_id"),
        "agent": sent.text("agent"),
        "user": value.get("end_user") or metadata.data.get("user_api_key_end_user_id"),
        "release": sent.text("release"),
        "tags": tags(payload, metadata),
        "duration_ms": since(started, value, "endTime", now),
        "first_token_ms": since(started, value, "completionStartTime", now) if value.get("stream") else None,
    }
    call = read_record(record, started or now)
    call.source = "LiteLLM"
    call.undated = None if started else True
    add_pricing_details(call, value)
    if any(word in call_type for word in SESSIONS):
        call.add_note(WHOLE_SESSION)
    return call


def add_pricing_details(call: Call, payload: Json) -> None:
    # LiteLLM drops the TTL split from OpenAI's usage, but logs what the request asked for.
    ttl = dig(payload, "model_parameters", "prompt_cache_options", "ttl")
    if isinstance(ttl, str) and ttl in TTL_SECONDS:
        call.correct(ttl=ttl)
    location = VERTEX_LOCATION.search(str(payload.get("api_base")))
    if location and (call.provider or "").startswith("vertex"):
        call.correct(region=location[1] or location[2])


def usage_of(payload: Json, metadata: Fields) -> Any:
    """Only the usage object has cache counts."""
    totals = {key: payload.get(key) for key in ("prompt_tokens", "completion_tokens", "total_tokens")}
    return metadata.data.get("usage_object") or dig(payload, "hidden_params", "usage_object") or totals


def since(started: datetime | None, payload: Json, key: str, now: datetime) -> float | None:
    moment = values.instant(payload.get(key), key, now)
    return (moment - started).total_seconds() * 1000 if started and moment and moment >= started else None


def tags(payload: Fields, metadata: Fields) -> Json | None:
    return with_request_tags({"team": metadata.text("user_api_key_team_alias")}, payload.data)
