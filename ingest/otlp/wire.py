"""OTLP's two encodings, reduced to a list of spans or log events with plain attributes."""

import base64
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from google.protobuf import json_format
from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import KeyValue

from ingest.bodies import check_json
from ingest.otlp import sizes
from ingest.values import Json, Rejected, parse_json
from projects.access import Refusal

# JavaScript leaves one when it cuts a long attribute short. It must not cost the whole export.
HALF_EMOJI = re.compile(rb"(?i)\\ud[89ab][0-9a-f]{2}(?!\\ud[c-f])")
SCALARS = ("string_value", "int_value", "double_value", "bool_value")


@dataclass(slots=True)
class Signal:
    """A span, or a log event, for which start and end are the same."""

    name: str
    attributes: Json
    resource: Json
    scope: str
    start_ns: int
    end_ns: int
    span_id: str | None = None
    # Anthropic's beta headers, which are a list, and so not among the attributes.
    betas: tuple[str, ...] = ()
    # A call is stored under `span_id` already. See ingest.otlp.views.
    is_stored: bool = False


def decode(body: bytes, message: Message, is_json: bool) -> None:
    try:
        if is_json:
            check_json(body)
            document = parse_json(HALF_EMOJI.sub(rb"\\ufffd", body) or b"{}")
            if not isinstance(document, dict):
                raise Rejected("the body must be a JSON object")
            sizes.check_document(document, message.DESCRIPTOR, sizes.Tally())
            json_format.ParseDict(document, message, ignore_unknown_fields=True)
        else:
            sizes.check_protobuf(body, message.DESCRIPTOR)
            message.ParseFromString(body)
    except Rejected as error:
        raise Refusal(400, f"cannot read the body: {error}") from error
    except (DecodeError, json_format.Error, TypeError, ValueError, OverflowError, SystemError) as error:
        # The parser's own message would quote the body, which may hold prompts.
        raise Refusal(400, f"the body is not an OTLP {message.DESCRIPTOR.name}") from error


def plain(attributes: Iterable[KeyValue]) -> Json:
    found = {}
    for attribute in attributes:
        value = attribute.value
        if (kind := value.WhichOneof("value")) in SCALARS:
            found[attribute.key] = getattr(value, kind)
    return found


def listed(attributes: Iterable[KeyValue], key: str) -> tuple[str, ...]:
    for attribute in attributes:
        if attribute.key == key:
            return tuple(item.string_value for item in attribute.value.array_value.values)
    return ()


def hex_id(raw: bytes, is_json: bool) -> str:
    # OTLP's JSON spells ids in hex, which protobuf's parser took for base64.
    return base64.b64encode(raw).decode().lower() if is_json and len(raw) in (12, 24) else raw.hex()


def id_of(item: Any, is_json: bool) -> str | None:
    return f"span:{hex_id(item.trace_id, is_json)}:{hex_id(item.span_id, is_json)}" if item.span_id else None


def spans(body: bytes, is_json: bool) -> Iterator[Signal]:
    decode(body, request := ExportTraceServiceRequest(), is_json)
    for group in request.resource_spans:
        resource = plain(group.resource.attributes)
        for scoped in group.scope_spans:
            for span in scoped.spans:
                start, end = span.start_time_unix_nano, span.end_time_unix_nano
                attributes = plain(span.attributes)
                signal = Signal(span.name, attributes, resource, scoped.scope.name, start, end, id_of(span, is_json))
                if "anthropic.request.id" in attributes:
                    signal.betas = listed(span.attributes, "anthropic.beta")
                yield signal


def log_events(body: bytes, is_json: bool) -> Iterator[Signal]:
    decode(body, request := ExportLogsServiceRequest(), is_json)
    for group in request.resource_logs:
        resource = plain(group.resource.attributes)
        for scoped in group.scope_logs:
            for event in scoped.log_records:
                attributes = plain(event.attributes)
                name: Any = event.event_name or attributes.get("event.name") or event.body.string_value
                moment = event.time_unix_nano or event.observed_time_unix_nano
                yield Signal(str(name), attributes, resource, scoped.scope.name, moment, moment, id_of(event, is_json))
