"""Langfuse's observations: its API's pages, its exports to blob storage, and the download from its tables."""

from datetime import datetime

from ingest.call import FROM_FOLDER, Call
from ingest.files.exports.entry import Entry
from ingest.files.exports.langfuse_usage import read_usage
from ingest.records import read_record
from ingest.values import Rejected, wrong

NAME = "Langfuse's observations"
REQUIRED = ("id", "start_time", "usage_details")
SOURCE = "Langfuse"
# A span or an agent can carry the sum of the generations inside it, so only those are read.
OTHER_TYPES = ("SPAN", "EVENT", "AGENT", "TOOL", "CHAIN", "RETRIEVER", "EVALUATOR", "EMBEDDING", "GUARDRAIL")


def matches(names: set[str]) -> bool:
    if "starttime" not in names or "calltype" in names:  # only LiteLLM's payloads have that
        return False
    if "usagedetails" in names:
        return True
    # Old downloads have only `promptTokens`, and are read like any other table.
    return {"traceid", "type", "parentobservationid"} <= names and "prompttokens" not in names


def read(entry: Entry) -> Call | None:
    model = entry.text("model") or entry.text("providedModelName")
    kind = (entry.text("type") or "").upper()
    if not entry.has("type"):
        kind = "GENERATION" if model else "SPAN"
    if kind in OTHER_TYPES:
        return None
    if not entry.has("usageDetails"):
        raise Rejected("usageDetails is missing; ask Langfuse for it with fields=basic,time,model,usage,trace_context")
    usage = read_usage(entry.nested("usageDetails"))
    if usage is None:
        return None
    if kind != "GENERATION":
        raise wrong("type", "one of Langfuse's, such as GENERATION", kind)
    started = entry.start("startTime")
    record = {
        "id": entry.id("id"),
        "timestamp": started.isoformat(),
        "model": model,
        "usage": usage.block,
        "service_tier": usage.tier,
        "conversation": entry.text("sessionId"),
        "user": entry.value("userId"),
        "release": entry.text("release"),
        "tags": {"environment": entry.text("environment")},
        # Not `latency`, which is in seconds in one form and in milliseconds in another.
        "duration_ms": milliseconds_between(started, entry.time("endTime")),
        "first_token_ms": milliseconds_between(started, entry.time("completionStartTime")),
    }
    if not entry.options.app and (app := entry.text("traceName")):
        record |= {"app": app, "app_from": FROM_FOLDER}
    call = read_record(record, entry.options.now)
    call.source = SOURCE
    return call


def milliseconds_between(start: datetime, end: datetime | None) -> float | None:
    if end is None or end < start:
        return None
    return (end - start).total_seconds() * 1000
