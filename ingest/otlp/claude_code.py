"""Claude Code's `api_request` event, and the span that repeats it."""

import re
from datetime import datetime

from ingest import telemetry, values
from ingest.call import Call
from ingest.otlp import ttls
from ingest.otlp.attributes import detail, label, number
from ingest.otlp.coding_agents import agent_fields
from ingest.otlp.labels import content_id
from ingest.otlp.wire import Signal
from ingest.records import read_record
from ingest.values import Json

SPAN = "claude_code.llm_request"
EVENTS = ("api_request", "claude_code.api_request", SPAN)
COUNTS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_creation_tokens")
WRITES_BY_TTL = {"5m": "cache_creation_5m_tokens", "1h": "cache_creation_1h_tokens"}
MAIN_THREAD = ("repl_main_thread", "main", "sdk")
SUBAGENT_PREFIX = re.compile(r"^agent:((builtin|custom):)?")
# Earlier versions may cost every write at the 5-minute rate.
COSTS_BY_TTL_SINCE = (2, 1, 216)


def read(signal: Signal, now: datetime) -> Call | None:
    found = signal.resource | signal.attributes
    if "input_tokens" not in found:
        return None
    duration = duration_ms(found)
    thread = thread_of(found)
    is_main = thread.startswith(MAIN_THREAD) and not found.get("agent_id")
    record = {
        **agent_fields(signal, found, "claude_code", None if is_main else agent_type_of(found, thread)),
        "model": found.get("model"),
        "request_id": found.get("request_id") or content_id(signal),
        "agent": None if is_main else found.get("agent_id") or thread,
        "service_tier": found.get("speed"),
        "usage": {name: number(found, (name,)) for name in COUNTS},
        "duration_ms": duration,
        "first_token_ms": number(found, ("ttft_ms",)),
    }
    # In a subagent's span, `gen_ai.conversation.id` is the subagent's own id.
    record["conversation"] = found.get("session.id") or record["conversation"]
    if signal.start_ns == signal.end_ns > 0:  # the event is logged when the call ends
        record["timestamp"] = signal.end_ns / 1e9 - (duration or 0) / 1000
    call = read_record(record, now)
    call.source = telemetry.CLAUDE_CODE
    split = {ttl: count for ttl, name in WRITES_BY_TTL.items() if (count := detail(found, (name,)))}
    if split and sum(split.values()) <= call.write:
        call.state_ttls(split)
    call.ttl = ttl_of(call, found, is_main)
    return call


def thread_of(found: Json) -> str:
    """The main thread, a kind of subagent, or a side call's purpose. A span has dots where the event has colons."""
    if "query_source" in found:
        return str(found["query_source"])
    return str(found.get("query_source_safe", "main")).replace(".", ":")


def agent_type_of(found: Json, thread: str) -> str | None:
    """Such as `Explore` for `agent:builtin:Explore`. A side call's is its purpose, such as `compact`."""
    if thread.startswith(MAIN_THREAD):
        return label(found.get("agent.name"))
    if thread.startswith(telemetry.SUBAGENT_KIND):
        return label(found.get("agent.name")) or SUBAGENT_PREFIX.sub("", thread)
    return thread


def ttl_of(call: Call, found: Json, is_main: bool) -> str | None:
    """Recent versions state it. `cachemeter.ttl`, which is in `call.ttl`, describes only the main thread."""
    if found.get("cache_ttl") in WRITES_BY_TTL:
        return str(found["cache_ttl"])
    if call.write_ttl:
        return call.write_ttl
    costed_at = ttls.in_cost(call, found.get("cost_usd"))
    if costed_at == "1h" or (costed_at and version_of(call) >= COSTS_BY_TTL_SINCE):
        return costed_at
    return call.ttl if is_main else "5m"


def duration_ms(found: Json) -> int | None:
    value = found.get("duration_ms")
    return values.milliseconds(value, "duration_ms") if isinstance(value, float) else number(found, ("duration_ms",))


def version_of(call: Call) -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"[0-9]+", call.release or ""))
