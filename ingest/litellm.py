"""One payload of LiteLLM's generic API callback. Its messages and reply are never looked at."""

from datetime import datetime
from typing import Any

from ingest import values
from ingest.call import MAX_TAG_KEY, MAX_TAGS, Call
from ingest.records import read_record
from ingest.values import Fields, Json, dig

# Calls of these types have no prompt to cache.
OTHER_CALLS = ("embedding", "image", "speech", "transcription", "moderation", "rerank", "mcp")


def read_payload(value: Any, now: datetime) -> Call | None:
    payload = Fields(values.fields(value, "a payload").data)
    call_type = payload.text("call_type") or ""
    # `cache_hit` means LiteLLM's own response cache: no provider was called.
    if payload.text("status") == "failure" or value.get("cache_hit") is True:
        return None
    if any(word in call_type for word in OTHER_CALLS):
        return None
    metadata = payload.child("metadata")
    sent = metadata.child("requester_metadata")
    started = values.instant(value.get("startTime"), "startTime", now)
    provider = payload.text("custom_llm_provider")
    totals = {key: value.get(key) for key in ("prompt_tokens", "completion_tokens", "total_tokens")}
    record = {
        "id": payload.text("id"),
        "model": (payload.text("model") or "").removeprefix(f"{provider}/"),
        "provider": provider,
        "usage": metadata.data.get("usage_object") or dig(value, "hidden_params", "usage_object") or totals,
        "service_tier": dig(value, "response", "service_tier") or dig(value, "model_parameters", "service_tier"),
        "app": sent.text("app") or metadata.text("user_api_key_alias", "user_api_key_team_alias"),
        # Not trace_id, which LiteLLM makes up for each request that has no session.
        "conversation": sent.text("conversation", "session_id") or payload.text("session_id"),
        "agent": sent.text("agent"),
        "release": sent.text("release"),
        "tags": tags(payload, metadata),
        "duration_ms": since(started, value, "endTime", now),
        "first_token_ms": since(started, value, "completionStartTime", now) if value.get("stream") else None,
    }
    return read_record(record, started or now)


def since(started: datetime | None, payload: Json, key: str, now: datetime) -> float | None:
    moment = values.instant(payload.get(key), key, now)
    return (moment - started).total_seconds() * 1000 if started and moment and moment >= started else None


def tags(payload: Fields, metadata: Fields) -> Json:
    found: Json = {"team": metadata.text("user_api_key_team_alias")}
    given = payload.data.get("request_tags")
    for tag in given if isinstance(given, list) else ():
        key, colon, value = str(tag).partition(":")
        # LiteLLM adds the User-Agent tags by itself.
        if 0 < len(key) <= MAX_TAG_KEY and key != "User-Agent" and len(found) < MAX_TAGS:
            found[key] = value.strip()[: values.MAX_TEXT] if colon else "true"
    return found
