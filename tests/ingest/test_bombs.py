"""Small bodies and uploads that would take much memory or time."""

import gzip
import json
import random
import resource
from contextlib import contextmanager

import psutil
import pytest
import zstandard
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from ingest.models import StoredCall
from ingest.otlp import sizes
from tests.bills.ledgers import sample
from tests.support.api import record
from tests.support.caps import cpu_cap

MEGABYTE = 1 << 20
GOOD = json.dumps(record()).encode()

pytestmark = pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="only Linux caps a process's data")


@contextmanager
def capped():
    before = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (psutil.Process().memory_info().data + 300 * MEGABYTE, before[1]))
    try:
        with cpu_cap(10):
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, before)


def within(numbers, content):
    """The content, as protobuf's fields of those numbers, each inside the one before."""
    for number in reversed(numbers):
        length, size = bytearray(), len(content)
        while size > 127:
            length.append(size & 127 | 128)
            size >>= 7
        content = bytes([number << 3 | 2, *length, size]) + content
    return content


def empty(number, count=9_000_000):
    return within([number], b"") * count


def spans_as_json(spans):
    return b'{"resourceSpans": [{"scopeSpans": [{"spans": [%b]}]}]}' % spans


EXPORTS = {
    "resources": ("traces", lambda: empty(1), "resources and scopes"),
    "spans": ("traces", lambda: within([1, 2], empty(2)), "10,000 records"),
    "log events": ("logs", lambda: within([1, 2], empty(2)), "10,000 records"),
    "attributes": ("traces", lambda: within([1, 2, 2], empty(9)), "items of lists"),
    "values of an array": ("logs", lambda: within([1, 2, 2, 5, 5], empty(1)), "items of lists"),
    "spans in JSON": ("traces", lambda: spans_as_json(b"{}," * 900_000 + b"{}"), "10,000 records"),
    "numbers in JSON": ("logs", lambda: b'{"x": [%b0]}' % (b"1e1," * 4_000_000), "values"),
}


@pytest.mark.parametrize("kind", EXPORTS)
def test_exports_of_millions_of_empty_items(api, kind):
    route, make, reason = EXPORTS[kind]
    content_type = "application/json" if "JSON" in kind else "application/x-protobuf"
    body = gzip.compress(make(), 1)
    with capped():
        reply = api.post(body, f"/v1/{route}", content_type, **{"Content-Encoding": "gzip"})
    assert reply.status_code == 413 and reason.encode() in reply.content


def test_a_full_export_is_within_the_limits():
    export = ExportTraceServiceRequest()
    span = export.resource_spans.add().scope_spans.add().spans.add(name="chat", start_time_unix_nano=1, flags=1)
    for number in range(40):
        span.attributes.add(key=f"key {number}").value.int_value = -number
    body = within([1, 2], within([2], span.SerializeToString()) * 10_000)
    tally = sizes.Tally()
    sizes.walk(body, 0, len(body), export.DESCRIPTOR, tally)
    assert (tally.records, tally.groups, tally.items) == (10_000, 2, 410_002)
    with pytest.raises(ValueError, match="cut short"):
        sizes.check_protobuf(body[:-20], export.DESCRIPTOR)


def noise():
    """Enough that cannot be compressed for 40 MB to follow it."""
    return b'"%b"' % random.Random(1).randbytes(200_000).hex().encode()


def bill_with(rest):
    return gzip.compress(sample("console_cost.csv").encode() + rest, 1)


def bulky(kind):
    return b'{"type": "%b", "a": [%b0]}\n' % (kind.encode(), b'{"a": 1},' * 150_000)


STREAM_START = b'{"type": "message_start", "message": {"model": "m", "usage": {"input_tokens": 1}, "a": %b}}\n'
UPLOADS = {
    "one record, repeated": (lambda: gzip.compress((GOOD + b"\n") * 300_000), "200 times its size"),
    "one long text": (lambda: zstandard.compress(b'[{"content": "' + b"x" * 100 * MEGABYTE), "200 times its size"),
    "empty objects": (lambda: gzip.compress(b"[" + b"{}," * 3_000_000 + b"{}]"), "empty"),
    "empty lines": (lambda: gzip.compress(GOOD + b"\n" * 5_000_000), "empty"),
    "empty lists in a record": (lambda: gzip.compress(b'{"data": [%b,' % noise() + b"[]," * 9_000_000), "empty"),
    "objects in a record": (lambda: gzip.compress(b"[[%b," % noise() + b'{"a": 1},' * 4_000_000), "objects and lists"),
    "numbers in a line": (lambda: gzip.compress(b'{"a": [%b,' % noise() + b"1e1," * 9_000_000), "values"),
    "events of one stream": (lambda: gzip.compress(STREAM_START % noise() + bulky("message_delta") * 25), "objects"),
    "lines of no known kind": (lambda: gzip.compress(b'{"a": %b}\n' % noise() + bulky("other") * 19), "objects"),
    "cells in a row": (lambda: gzip.compress(b"model,input_tokens\n%b," % noise() + b"ab," * 9_000_000), "values"),
    "cells in a bill": (lambda: bill_with(noise() + b"ab," * 9_000_000), "shorter range"),
}


@pytest.mark.parametrize("kind", UPLOADS)
def test_uploads_that_expand_hugely(api, browser_client, kind):
    make, reason = UPLOADS[kind]
    body, address = make(), f"/projects/{api.project.pk}/upload/?name=f"
    assert len(body) < MEGABYTE
    with capped():
        reply = browser_client.post(address, body, content_type="application/octet-stream")
    [error] = reply.json()["errors"]
    assert reply.status_code == 413 and reason in error
    assert not StoredCall.objects.exists()


def test_a_large_upload_of_ordinary_records_is_within_the_limits(api, browser_client):
    entry = json.dumps(record(content=[[1, 2, 3]] * 1100))
    for body in ("\n".join([entry] * 1000), "[" + ",".join([entry] * 1000) + "]"):
        reply = browser_client.post(f"/projects/{api.project.pk}/upload/", body, content_type="text/plain")
        assert reply.status_code == 200 and reply.json()["errors"] == []
    assert StoredCall.objects.count() == 1000
