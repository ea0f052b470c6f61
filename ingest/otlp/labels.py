"""The fields of a record that every span and event gives in the same way."""

import hashlib

from ingest.otlp import names
from ingest.otlp.attributes import pick
from ingest.otlp.wire import Signal
from ingest.responses import present
from ingest.telemetry import EVENT_ID
from ingest.values import Json

TAG_PREFIX = "cachemeter.tag."


def shared_fields(signal: Signal, found: Json) -> Json:
    service = str(found.get("service.name", ""))
    tags = {name.removeprefix(TAG_PREFIX): value for name, value in found.items() if name.startswith(TAG_PREFIX)}
    return {
        "timestamp": signal.start_ns / 1e9 or found.get("event.timestamp"),
        "app": found.get("cachemeter.app") or (None if service.startswith("unknown_service") else service),
        "release": found.get("service.version"),
        "conversation": pick(found, names.CONVERSATION),
        "user": pick(found, names.USER),
        "provider": found.get("cachemeter.provider"),
        "ttl": found.get("cachemeter.ttl"),
        "region": found.get("cachemeter.region"),
        "tags": present({"environment": pick(found, names.ENVIRONMENT), **tags}),
    }


def content_id(event: Signal) -> str:
    """Makes an exporter's retry safe where there is no other id. Stored calls have it, so it must not change."""
    content = repr((event.end_ns, sorted(event.attributes.items())))
    return EVENT_ID + hashlib.sha256(content.encode()).hexdigest()[:32]
