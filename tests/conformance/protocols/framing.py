"""How a stream's events are put on the wire. Each function gives a content type and a body."""

import base64
import json
import struct
import zlib

STRING_HEADER = 7


def server_sent(events, done=False):
    lines = []
    for event in events:
        if "type" in event:
            lines.append(f"event: {event['type']}\n")
        lines.append(f"data: {json.dumps(event)}\n\n")
    if done:
        lines.append("data: [DONE]\n\n")
    return "text/event-stream", "".join(lines).encode()


def json_document(value):
    return "application/json", json.dumps(value).encode()


def aws_event_stream(events):
    frames = [aws_frame(kind, payload) for event in events for kind, payload in event.items()]
    return "application/vnd.amazon.eventstream", b"".join(frames)


def aws_chunks(events):
    """InvokeModel passes the model's own events on, in base64."""
    encoded = [base64.b64encode(json.dumps(event).encode()).decode() for event in events]
    return aws_event_stream({"chunk": {"bytes": text}} for text in encoded)


def aws_frame(kind, payload):
    return aws_message({":event-type": kind, ":content-type": "application/json", ":message-type": "event"}, payload)


def aws_message(fields, payload):
    headers = b""
    for name, value in fields.items():
        headers += bytes([len(name)]) + name.encode() + struct.pack(">BH", STRING_HEADER, len(value)) + value.encode()
    body = json.dumps(payload).encode()
    # The length includes the two lengths and the two checksums.
    prelude = struct.pack(">II", 16 + len(headers) + len(body), len(headers))
    return with_checksum(with_checksum(prelude) + headers + body)


def with_checksum(data):
    return data + struct.pack(">I", zlib.crc32(data))
