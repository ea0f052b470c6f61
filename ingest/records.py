"""Reads one record of `POST /api/v1/usage` into a Call, and writes a Call back as a record."""

from datetime import datetime
from typing import Any

import msgspec

from ingest import billing, notes, telemetry, times, values
from ingest.call import APP_ORIGINS, DEFAULT_APP, MAX_TAG_KEY, MAX_TAGS, TTL_SECONDS, Call, Reported
from ingest.formats import read_usage
from ingest.quick_reader import read_quickly
from ingest.responses import is_providers_own, present, read_diagnostics, read_response, unwrap, usage_block
from ingest.segments import read_segments
from ingest.values import NO_FIELDS, Fields, Json, Rejected, choice, dig

KINDS = ("warmup", "keep_warm")
MODEL_KEYS = ("model", "modelVersion", "model_version", "model_name", "modelId")
ID_KEYS = ("id", "responseId", "response_id")
WRAPPER_IDS = ("lc_run-", "run-", "batch_req_")
# Senders were once free to put anything under these names, so an odd value must not cost the call.
LENIENT_FIELDS = ("user", "coding_agent")


def read_record(value: Any, now: datetime) -> Call:
    """Raises Rejected. A call without a time of its own gets `now`."""
    call = read_quickly(value, now) or read_any(value, now)
    if call.coding_agent:
        telemetry.restore_source(call)
    return call


def read_any(value: Any, now: datetime) -> Call:
    record, response = separate(value)
    answer = response if response.data else record
    block = usage_block(record) or usage_block(response) or answer
    block.is_providers_own = is_providers_own(block, answer)
    call = read_usage(block)
    if call is None:
        raise Rejected(f"{block.path.rstrip('.') or 'the record'} has no token counts in a known format")

    # Frameworks keep the provider's own fields one level down.
    inner = answer.child("response_metadata") if "response_metadata" in answer else NO_FIELDS
    sources = [source for source in (record, response, inner) if source.data]
    call.model = first_text(sources, MODEL_KEYS) or ""
    if not call.model:
        raise Rejected("model is missing; give it in the record or in its response")

    # A framework's run id and a batch line's id are not the provider's, which other routes will send.
    call.id = first_id(sources)
    if call.id and call.id.startswith(WRAPPER_IDS):
        call.id = first_id(sources[::-1])
    billing.settle(call, block, record, answer)
    for tokens in filter(None, (call.tokens, call.own)):
        if max(tokens.fresh + tokens.read + tokens.write, tokens.output) > values.MAX_COUNT:
            raise Rejected(f"{block.path}token counts must add up to at most {values.MAX_COUNT:,}")

    notes.compare_with_own_total(call, block)
    if any(map(is_unfinished, sources)):
        call.add_note(notes.OUTPUT_UNDERSTATED)

    times.read_start(call, sources, now)
    if record.data.get("undated") is True:  # as in an export, where the time is when the call arrived
        call.undated = True
    call.request_id = first_text(sources, ("request_id", "_request_id"))
    call.app = record.text("app") or DEFAULT_APP
    call.app_from = choice(record.data.get("app_from"), "app_from", APP_ORIGINS)
    call.conversation = read_conversation(record)
    call.agent = record.text("agent")
    call.release = record.text("release")
    call.tags = read_tags(record)
    call.ttl = choice(record.data.get("ttl") or dig(answer.data, "prompt_cache_options", "ttl"), "ttl", TTL_SECONDS)
    call.duration_ms = values.milliseconds(record.data.get("duration_ms"), "duration_ms")
    call.first_token_ms = values.milliseconds(record.data.get("first_token_ms"), "first_token_ms")
    call.kind = choice(record.data.get("kind"), "kind", KINDS)
    call.compacted = read_flag(record, "compacted") or call.compacted
    read_segments(record, call)
    for name in LENIENT_FIELDS:
        if name in record:
            read_leniently(record, name, call)
    for source in reversed(sources):
        if "diagnostics" in source or "prompt_cache_diagnostics" in source:
            call.miss_reason, call.missed_tokens = read_diagnostics(source)
    return call


def separate(value: Any) -> tuple[Fields, Fields]:
    """The sender's fields, and the provider's response if that is not the record itself."""
    if isinstance(value, list):
        return NO_FIELDS, read_response(value, "stream")
    record = Fields(values.fields(value, "a record").data)
    if isinstance(value.get("response"), dict | list):
        try:
            return record, read_response(value["response"], "response")
        except Rejected:
            if usage_block(record) is None:
                raise
    elif usage_block(record) is None and (unwrapped := unwrap(value)):
        return record, Fields(unwrapped)
    return record, NO_FIELDS


def first_text(sources: list[Fields], keys: tuple[str, ...]) -> str | None:
    for source in sources:
        if found := source.text(*keys):
            return found
    return None


def is_unfinished(source: Fields) -> bool:
    return source.data.get("unfinished") is True or (source.path == "" and source.data.get("type") == "message_start")


def first_id(sources: list[Fields]) -> str | None:
    for source in sources:
        given = source.data.get("id")
        if isinstance(given, str) and given.startswith("resp_"):
            return values.text(values.shortened_id(given), source.path + "id")
        if found := source.text(*ID_KEYS):
            return found
    return None


def read_conversation(record: Fields) -> str | None:
    if isinstance(record.data.get("conversation"), dict):  # as OpenAI's Responses API returns it
        return record.child("conversation").text("id")
    return record.text("conversation", "conversation_id", "session_id")


def read_leniently(record: Fields, name: str, call: Call) -> None:
    try:
        setattr(call, name, record.text(name))
    except Rejected as error:
        call.add_note(f"The {name} was left out: {error}.")


def read_flag(record: Fields, key: str) -> bool | None:
    value = record.data.get(key)
    if value is not None and not isinstance(value, bool):
        raise values.wrong(key, "true or false", value)
    return value or None


def read_tags(record: Fields) -> dict[str, str] | None:
    given = record.child("tags").data
    if len(given) > MAX_TAGS:
        raise Rejected(f"tags must have at most {MAX_TAGS} entries, got {len(given):,}")
    tags = {}
    for key, value in sorted(given.items()):
        if not values.text(key, "a key in tags") or len(key) > MAX_TAG_KEY:
            raise Rejected(f"a key in tags must have 1 to {MAX_TAG_KEY} characters")
        plain = str(value).lower() if isinstance(value, bool | float) else value
        if found := values.text(plain, f"tags.{key}"):
            tags[key] = found
    return tags or None


def write_record(call: Call) -> Json:
    """The record that `read_record` reads back to the same call."""
    usage = {
        "fresh": call.fresh,
        "read": call.read if call.read or call.reported >= Reported.READS else None,
        "write": call.write if call.write or call.reported == Reported.READS_AND_WRITES else None,
        "output": call.output,
        "split": call.tokens.split,
        "adjustment": call.note and call.note[: values.MAX_TEXT],
        **{name: getattr(call, name) for name in ("parts", "own", "modalities", "searches", "billed_usd")},
        "search_context_size": call.search_context,
    }
    same = "id request_id model provider app conversation agent release tags user region ttl kind compacted segments"
    record = {
        "timestamp": call.started_at,
        "undated": call.undated,
        "app_from": call.app_from,
        "usage": present(usage),
        "service_tier": call.tier,
        "upstream_provider": call.host,
        "diagnostics": call.miss_reason and {"type": call.miss_reason, "cache_missed_tokens": call.missed_tokens},
        **{name: getattr(call, name) for name in (*same.split(), "coding_agent", "duration_ms", "first_token_ms")},
    }
    written: Json = msgspec.to_builtins(present(record))
    return written
