"""A request's body, as bytes and as records, within the stated limits."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterable
from itertools import islice
from typing import Any

import msgspec
from django.http import HttpRequest

from ingest.values import MAX_CONTAINERS, MAX_VALUES, Rejected, attempt, count_containers, parse_json
from projects.access import Refusal

MAX_BYTES = 20 * 1024 * 1024
MAX_RECORDS = 10_000
LINE = re.compile(rb"\S[^\r\n]*")
# The next bracket or comma outside a string. It never backtracks, and matches at the end too.
PUNCTUATION = re.compile(rb'(?s)(?:[^][{},"]++|"(?:[^"\\]++|\\.?)*+"?)*+(.?)')


def read_body(request: HttpRequest) -> bytes:
    # Django reads nothing without a Content-Length, which chunked senders do not give under another WSGI server.
    stream = request.META["wsgi.input"] if "chunked" in request.META.get("HTTP_TRANSFER_ENCODING", "") else request
    body: bytes = stream.read(MAX_BYTES + 1)
    encoding = request.META.get("HTTP_CONTENT_ENCODING", "").strip().lower()
    if encoding not in ("", "identity", "gzip"):
        raise Refusal(400, "Content-Encoding must be gzip, or absent")
    if encoding == "gzip" and len(body) <= MAX_BYTES:
        try:
            body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise Refusal(400, "the body is marked as gzip, but is not whole gzip data") from error
    if len(body) > MAX_BYTES:
        raise Refusal(413, f"the body is over {MAX_BYTES >> 20} MB after decompression; send smaller batches")
    return body


def split_records(body: bytes) -> list[Any]:
    """One record, an array or JSON Lines. An unreadable record stands in the list as its Rejected."""
    body = body.removeprefix(codecs.BOM_UTF8).strip()
    if not body:
        raise Refusal(400, "the body is empty")
    check_json(body)
    try:
        document = parse_json(body)
    except Rejected as whole:
        return parse_each(array_items(body) or lines(body), whole)
    if not isinstance(document, dict | list):
        raise Refusal(400, "the body must be a JSON object, a JSON array or JSON Lines")
    return within_limit(document if isinstance(document, list) else [document])


def check_json(body: bytes) -> None:
    """Three bytes of JSON make an object of sixty, so the body's size alone does not bound memory."""
    if count_containers(body) > MAX_CONTAINERS:
        raise too_many(MAX_CONTAINERS, "objects and lists")
    if body.count(b",") > MAX_VALUES:
        within_limit(array_items(body))
        raise too_many(MAX_VALUES, "values")


def too_many(limit: int, things: str) -> Refusal:
    return Refusal(413, f"the body is over the limit of {limit:,} {things} in a request; send smaller batches")


def array_items(body: bytes) -> list[bytes]:
    """Cuts an array up without parsing it, which no nesting can stop. Empty unless the body is one array."""
    items, depth, start = [], 0, 1
    for token in PUNCTUATION.finditer(body) if body.startswith(b"[") else ():
        sign = token[1]
        depth += (sign in b"[{") - (sign in b"]}")
        if depth == 0 or (depth == 1 and sign == b","):
            items.append(body[start : token.start(1)])
            start = token.end()
        if depth == 0 or len(items) > MAX_RECORDS:
            return items if depth or start == len(body) else []
    return []


def lines(body: bytes) -> list[bytes]:
    found = [line[0] for line in islice(LINE.finditer(body), MAX_RECORDS + 1)]
    # A broken document that spans lines can have some that are JSON, but they are not its records.
    return [] if found[0].strip() in (b"[", b"{") else found


def parse_each(texts: list[bytes], whole: Rejected) -> list[Any]:
    if not any(map(is_object, texts)):
        raise Refusal(400, f"cannot read the body: {whole}")
    return [attempt(parse_json, text) for text in within_limit(texts)]


def is_object(text: bytes) -> bool:
    try:
        return bytes(msgspec.json.decode(text, type=msgspec.Raw)).startswith((b"{", b"[{"))
    except (ValueError, RecursionError):
        return False


def within_limit(records: Iterable[Any]) -> list[Any]:
    if len(kept := list(islice(records, MAX_RECORDS + 1))) > MAX_RECORDS:
        raise too_many(MAX_RECORDS, "records")
    return kept
