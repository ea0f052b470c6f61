"""Calls as CSV and as JSON Lines, streamed."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from django.conf import settings
from django.http import StreamingHttpResponse

from analysis.explained import Explained
from dashboard import serializers
from ingest.call import TTL_SECONDS, Call
from ingest.files.table import FORMULA_STARTS
from ingest.records import write_record
from pricing.cost import writes_by_ttl
from pricing.loading import price_book
from projects.models import Project
from stats import names
from stats.calls import explain

TEXT = (
    *("id", "request_id", "timestamp", "app", "model", "provider", "service_tier", "region"),
    *("conversation", "agent", "release"),
)
LAST_TEXT = ("user", "coding_agent")
BYTE_ORDER_MARK = "\ufeff"  # makes Excel read UTF-8
COUNTS = ("fresh", "read", "write", "output")
FIGURES = (
    *("cost_usd", "uncached_cost_usd", "savings_usd", "billed_usd", "lost_tokens", "lost_usd"),
    *("outcome", "certainty", "duration_ms", "first_token_ms", "searches"),
)
# A spreadsheet would turn "007" into 7, and "1-2" into a date.
LOOKS_NUMERIC = re.compile(r"\d[\d.,/:eE-]*")


def as_text(value: str | None) -> str | None:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{value}" if value and value.startswith(FORMULA_STARTS) else value


def name_cell(name: str) -> str | None:
    return f"'{name}" if LOOKS_NUMERIC.fullmatch(name) else as_text(name)


def lines(rows: list[list[Any]]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer).writerows(rows)
    return buffer.getvalue()


def record_lines(pages: Iterable[list[Call]]) -> Iterator[bytes]:
    for calls in pages:
        yield msgspec.json.Encoder().encode_lines(map(write_record, calls))


def records_file(pages: Iterable[list[Call]]) -> StreamingHttpResponse:
    headers = {"Content-Disposition": 'attachment; filename="calls.jsonl"'}
    return StreamingHttpResponse(record_lines(pages), content_type="application/x-ndjson", headers=headers)


def calls_csv(project: Project, pages: Iterable[list[Call]]) -> Iterator[str]:
    book, tags = price_book(project), names.tag_keys(project, settings.MAX_TAG_KEYS)
    ttls = [f"write_{ttl}" for ttl in TTL_SECONDS]
    header = [*TEXT, *COUNTS, *ttls, *FIGURES, "changed", *(f"tags.{tag}" for tag in tags), *LAST_TEXT]
    yield BYTE_ORDER_MARK + lines([header])
    for calls in pages:
        yield lines([cells(item, tags) for item in explain(project, calls, book)])


def cells(item: Explained, tags: list[str]) -> list[Any]:
    document = serializers.call(item)
    counts = write_record(item.call)["usage"]  # leaves out a count that was not reported
    writes = writes_by_ttl(item.call, item.call.tokens, item.model)
    return [
        *(as_text(document[name]) for name in TEXT),
        *(counts.get(name) for name in COUNTS),
        *(writes.get(ttl) for ttl in TTL_SECONDS),
        *(document[name] for name in FIGURES),
        as_text(document["changed"]),
        *(as_text(document["tags"].get(tag)) for tag in tags),
        *(as_text(document[name]) for name in LAST_TEXT),
    ]
