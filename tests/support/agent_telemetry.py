"""Coding agents' OTLP log events, with the attributes that Claude Code 2.1.358 and Codex 0.177.3 send."""

from datetime import datetime, timedelta

COUNTS = {
    "input_tokens": "input_tokens",
    "output_tokens": "output_tokens",
    "cache_read_tokens": "cache_read_input_tokens",
    "cache_creation_tokens": "cache_creation_input_tokens",
}


def as_attributes(found):
    kinds = {str: "stringValue", int: "intValue", float: "doubleValue"}
    return [{"key": key, "value": {kinds[type(value)]: value}} for key, value in found.items() if value is not None]


def export(api, events, service="claude-code"):
    records = []
    for event in events:
        nanoseconds = round(datetime.fromisoformat(event["event.timestamp"]).timestamp() * 1000) * 10**6
        records.append({"timeUnixNano": nanoseconds, "attributes": as_attributes(event)})
    resource = {"attributes": as_attributes({"service.name": service})}
    for start in range(0, len(records), 2000):
        group = {"resource": resource, "scopeLogs": [{"logRecords": records[start : start + 2000]}]}
        assert api.post({"resourceLogs": [group]}, "/v1/logs").json() == {}


def claude_event(logged, query_source="repl_main_thread", lead=0.0, **more):
    """For a call as its log's reader gives it. By the event, the call starts `lead` seconds sooner."""
    ended = datetime.fromisoformat(logged["timestamp"]) + timedelta(seconds=0.5 - lead)
    return {
        "event.name": "api_request",
        "event.timestamp": ended.isoformat(),
        "session.id": logged["conversation"],
        "user.id": "cd71" * 16,
        "model": logged["model"],
        "request_id": logged.get("request_id"),
        "duration_ms": 500,
        "query_source": query_source,
        **{name: logged["usage"].get(key) or 0 for name, key in COUNTS.items()},
        **more,
    }


def codex_event(logged, seconds=8, **more):
    usage = logged["usage"]
    return {
        "event.name": "codex.sse_event",
        "event.kind": "response.completed",
        "event.timestamp": (datetime.fromisoformat(logged["timestamp"]) + timedelta(seconds=seconds)).isoformat(),
        "conversation.id": logged["conversation"],
        "model": logged["model"],
        "input_token_count": str(usage["input_tokens"]),
        "cached_token_count": usage["cached_input_tokens"],
        "output_token_count": str(usage["output_tokens"]),
        **more,
    }
