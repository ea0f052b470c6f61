"""Codex's `codex.sse_event` event. It names no response, so its session and counts join it to a rollout log's call."""

from datetime import datetime

from ingest import telemetry
from ingest.call import Call
from ingest.otlp.attributes import detail, label, number
from ingest.otlp.coding_agents import agent_fields
from ingest.otlp.labels import content_id
from ingest.otlp.wire import Signal
from ingest.records import read_record

EVENT = "codex.sse_event"


def is_usage(event: Signal) -> bool:
    """Codex logs the same kind without counts when the event arrives, and when a stream fails."""
    found = event.attributes
    # The record's own name is a place in Codex's source.
    is_named = EVENT in (event.name, found.get("event.name"))
    return is_named and found.get("event.kind") == "response.completed" and "input_token_count" in found


def read(event: Signal, now: datetime) -> Call:
    found = event.resource | event.attributes
    record = {
        **agent_fields(event, found, "codex"),
        "id": content_id(event),
        "model": found.get("model") or found.get("slug"),
        "conversation": found.get("conversation.id"),
        "service_tier": label(found.get("service_tier")),
        "first_token_ms": detail(found, ("ttft_ms",)) or None,
        "usage": {
            "input_tokens": number(found, ("input_token_count",)),
            "input_tokens_details": {
                "cached_tokens": number(found, ("cached_token_count",)),
                "cache_write_tokens": number(found, ("cache_write_token_count",)),
            },
            "output_tokens": number(found, ("output_token_count",)),
        },
    }
    record["release"] = record["release"] or found.get("app.version")
    call = read_record(record, now)
    call.source = telemetry.CODEX
    return call
