"""Reads a call from an inference span: GenAI conventions old and new, OpenInference, OpenLLMetry and the AI SDK."""

from datetime import datetime
from typing import Any

from cachemeter_client.families import BEDROCK_ID
from ingest.billing import provider_by_id
from ingest.call import Call, Reported
from ingest.otlp import counts, endpoints, names, recorded, ttls
from ingest.otlp.attributes import detail, label, pick
from ingest.otlp.labels import content_id, shared_fields
from ingest.otlp.wire import Signal
from ingest.records import read_record
from ingest.values import MAX_TEXT, Json

VERTEX_NAMES = ("vertex", "vertex_ai", "gcp.vertex_ai", "google-vertex", "google-cloud")
BEDROCK_NAMES = ("aws", "aws.bedrock", "bedrock")
PROFILE_UNSTATED = "The span does not say if its Bedrock profile is global, 10% cheaper. Set cachemeter.region."
REGION_UNSTATED = "The span does not name its Vertex region, so the global price is used. Set cachemeter.region."
SPEED_UNSTATED = "The request allowed fast mode. The span does not say if it was used, so the price is standard."


def read(span: Signal, now: datetime) -> Call:
    found = span.resource | span.attributes
    model = model_of(found)
    response = recorded.read(found)
    usage = counts.read(span.scope, found, str(model).lower(), response)
    record = {
        **shared_fields(span, found),
        "model": model,
        "id": id_of(span, found, response),
        "request_id": label(found.get("anthropic.request.id")),
        "agent": pick(found, names.AGENT),
        "service_tier": pick(found, names.TIER) or response.tier,
        "usage": usage.block,
        "compacted": detail(found, names.COMPACTION_INPUT) > 0,
        "duration_ms": (span.end_ns - span.start_ns) / 1e6 if span.end_ns > span.start_ns > 0 else None,
        "first_token_ms": first_token_ms(found),
    }
    add_endpoint(record, span, found, response)
    call = read_record(record, now)
    call.source = label(span.scope.replace("\0", "")[:MAX_TEXT]) or "OTLP"
    call.ttl = call.ttl or shown_ttl(call, found)
    if usage.hides_reads:
        call.reported = int(Reported.NOTHING)
    for note in usage.notes + notes_on_rates(call, span, found):
        call.add_note(note)
    return call


def model_of(found: Json) -> Any:
    """At Bedrock, the profile in the requested name sets the price, and the response leaves it out."""
    requested = pick(found, names.REQUESTED_MODEL)
    if isinstance(requested, str) and BEDROCK_ID.match(requested):
        return requested
    return pick(found, names.MODEL)


def id_of(span: Signal, found: Json, response: recorded.Recorded) -> Any:
    """Without the response's id, the span's makes an exporter's retries safe."""
    if span.is_stored:
        return span.span_id
    return pick(found, names.RESPONSE_ID) or response.id or span.span_id or content_id(span)


def add_endpoint(record: Json, span: Signal, found: Json, response: recorded.Recorded) -> None:
    provider = record["provider"] or endpoints.provider_of(span.attributes) or pick(found, names.PROVIDER)
    if provider == "anthropic" and not record["provider"]:
        # Anthropic's SDK also talks to Bedrock and Vertex, whose ids give them away.
        provider = provider_by_id(str(record["id"])) or provider
    record["provider"] = provider
    record["region"] = record["region"] or endpoints.region_of(span.attributes, provider)
    if provider == "openrouter":
        record["upstream_provider"] = response.host


def first_token_ms(found: Json) -> Any:
    seconds = pick(found, ("gen_ai.response.time_to_first_chunk", "gen_ai.client.operation.time_to_first_chunk"))
    return seconds * 1000 if isinstance(seconds, int | float) else found.get("ai.response.msToFirstChunk")


def shown_ttl(call: Call, found: Json) -> str | None:
    if call.write_ttl or call.split:
        return None
    # Older versions of pydantic-ai cost every write at the 5-minute rate.
    if ttls.in_cost(call, found.get("operation.cost")) == "1h":
        return "1h"
    return ttls.in_request(found, call.model.lower())


def notes_on_rates(call: Call, span: Signal, found: Json) -> list[str]:
    """What would change the call's rates, and the span leaves open."""
    notes = []
    if call.provider in BEDROCK_NAMES and call.model.startswith("claude") and not found.get("cachemeter.region"):
        notes.append(PROFILE_UNSTATED)
    if call.provider in VERTEX_NAMES and call.region is None:
        notes.append(REGION_UNSTATED)
    if any(beta.startswith("fast-mode") for beta in span.betas):
        notes.append(SPEED_UNSTATED)
    return notes
