"""JSON and JSON Lines of records, responses, stream events, batch results or LiteLLM payloads."""

import io
import re
from collections.abc import Iterable, Iterator
from typing import Any

import ijson
import msgspec

from ingest.call import Call
from ingest.files.exports import export_with
from ingest.files.exports.entry import Entry
from ingest.files.gauge import Gauge, gathering
from ingest.files.reading import Found, Lines, NotUsage, Options, completed, parse_line
from ingest.litellm import read_payload
from ingest.records import read_record
from ingest.responses import USAGE_KEYS, unwrap
from ingest.values import Json, Rejected, attempt, dig, parse_json

DECODER = msgspec.json.Decoder(Any)
LIST_KEYS = ("records", "results", "calls", "data")
# CloudWatch Logs holds each of Bedrock's entries as the text of an event.
CLOUDWATCH_KEYS = ("events", "logEvents")
ANTHROPIC_EVENTS = ("message_delta", "message_stop", "content_block", "ping")
UNBILLED_RESULTS = ("errored", "canceled", "expired")
# An array, or an object whose first line is plainly not its last.
DOCUMENT_START = re.compile(rb'\[\s*(?:[\[\]{\d]|$)|\{[ \t]*(?:"[^\n]*[,\[{][ \t]*)?\r?\n(?!\{)')


def is_document(head: bytes) -> bool:
    return DOCUMENT_START.match(head) is not None


def recognises(entry: Json) -> bool:
    if any(key in entry for key in (*USAGE_KEYS, "model", "response", "custom_id", "input_tokens")):
        return True
    return export_with(entry) is not None


def read(lines: Lines, options: Options) -> Iterator[Found]:
    entries = ((number, attempt(parse_line, line, DECODER)) for number, line in lines)
    return completed(calls_in(entries, options, "line"), options)


def read_documents(entries: Iterable[tuple[int, Any]], options: Options) -> Iterator[Found]:
    return completed(calls_in(entries, options, "record"), options)


def document_entries(stream: io.BufferedReader) -> Iterator[tuple[int, Any]]:
    prefix = "item" if stream.peek(1).lstrip().startswith(b"[") else ""
    number = 0
    try:
        for number, entry in enumerate(ijson.items(stream, prefix, multiple_values=True, use_float=True), 1):
            yield number, entry
    except ijson.JSONError as error:
        # The lines after the first quote the file, which may hold prompts.
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        yield number + 1, Rejected(f"not valid JSON, so the rest was not read: {cause.splitlines()[0]}")


def calls_in(entries: Iterable[tuple[int, Any]], options: Options, unit: str) -> Iterator[Found]:
    """A file is of another kind only if nothing in its first entries even looks like usage."""
    doubts: list[Found] | None = []
    for place, entry in whole_records(entries, options.gauge):
        result = entry if isinstance(entry, Rejected) else attempt(read_entry, entry, options)
        if doubts is not None:
            if isinstance(result, Rejected) and result is not entry and is_foreign(entry):
                doubts.append(Found(place, result, unit))
                if len(doubts) == 100:
                    break
                continue
            yield from doubts
            doubts = None
        if result is not None:
            yield Found(place, result, unit)
    if doubts:
        raise NotUsage("it has no token usage in a known format")


def is_foreign(entry: Any) -> bool:
    if not isinstance(entry, dict):
        return True
    return not (unwrap(entry) or export_with(entry) or any("token" in key.lower() for key in entry))


def whole_records(entries: Iterable[tuple[int, Any]], gauge: Gauge | None) -> Iterator[tuple[int, Any]]:
    """Opens a list that is wrapped in an object, and gathers the events of an Anthropic stream."""
    events: list[Any] = []
    began = 0
    for place, entry in entries:
        kind = str(dig(entry, "type"))
        if events and kind.startswith(ANTHROPIC_EVENTS):
            if kind == "message_delta":
                events.append(entry)
                gathering(gauge, True)
            continue
        if events:
            yield began, events
            events = []
            gathering(gauge, False)
        wrapped = next((entry[key] for key in LIST_KEYS if isinstance(dig(entry, key), list)), None)
        if kind == "message_start":
            events, began = [entry], place
        elif wrapped is not None and not recognises(entry):
            yield from ((place, record) for record in wrapped)
        elif logged := cloudwatch_messages(entry):
            yield from ((place, attempt(parse_json, message.encode(errors="replace"))) for message in logged)
        else:
            yield place, entry
    if events:
        yield began, events


def cloudwatch_messages(entry: Any) -> list[str]:
    messages = []
    for key in CLOUDWATCH_KEYS:
        events = dig(entry, key)
        for event in events if isinstance(events, list) else ():
            message = dig(event, "message")
            if isinstance(message, str) and "ModelInvocationLog" in message:
                messages.append(message)
    return messages


def read_entry(entry: Any, options: Options) -> Call | None:
    if isinstance(entry, dict):
        if "call_type" in entry and "startTime" in entry:
            return read_payload(entry, options.now)
        if export := export_with(entry):
            exported: Call | None = export.read(Entry(entry, options))
            return exported
        if "custom_id" in entry and (dig(entry, "result", "type") in UNBILLED_RESULTS or entry.get("error")):
            return None
        is_event = entry.get("object") == "chat.completion.chunk" or str(entry.get("type")).startswith("response.")
        if is_event and not unwrap(entry):
            return None
    return read_record(entry, options.now)
