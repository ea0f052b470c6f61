"""Builds exports, puts them into a project's ledger, and reads it back."""

import io
import json
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from bills.importer import import_bill
from bills.sums import billed
from ingest.files.reading import Options

EXPORTS = Path(__file__).with_name("exports")
NOVEMBER = datetime(2026, 11, 1, tzinfo=UTC)
CONSOLE_HEADER = (
    "usage_date_utc,model_version,workspace,usage_input_tokens_no_cache,usage_input_tokens_cache_write_5m,"
    "usage_input_tokens_cache_write_1h,usage_input_tokens_cache_read,usage_output_tokens"
)
SONNET, HAIKU = "claude-sonnet-4-6", "claude-haiku-4-5"


def sample(name):
    return (EXPORTS / name).read_text()


def add(project, export, whole=False):
    """Returns what the import said."""
    text = export if isinstance(export, str) else json.dumps(export)
    return " ".join(import_bill(project.pk, "export", io.BytesIO(text.encode()), Options(), whole))


def entries(project):
    return billed(project.pk, date(2020, 1, 1), date(2030, 1, 1))


def fresh_by_day(project):
    totals = {}
    for entry in entries(project):
        totals[entry.day.day] = totals.get(entry.day.day, 0) + entry.tokens.fresh
    return totals


def console(*rows):
    """Each row is a time in November such as "03" or "03 10:00", fresh tokens, and maybe a workspace and a model."""
    lines = [CONSOLE_HEADER]
    for time, fresh, *rest in rows:
        workspace, model = [*rest, *["Default", SONNET][len(rest) :]]
        lines.append(f"2026-11-{time},{model},{workspace},{fresh},0,0,0,0")
    return "\n".join(lines) + "\n"


def span(day, hour=0, hours=24):
    start = NOVEMBER + timedelta(days=day - 1, hours=hour)
    return start, start + timedelta(hours=hours)


def anthropic_times(*when):
    start, end = span(*when)
    return {"starting_at": start.isoformat(), "ending_at": end.isoformat()}


def anthropic_usage(fresh):
    writes = {"ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": 0}
    counts = {"uncached_input_tokens": fresh, "cache_read_input_tokens": 0, "output_tokens": 0}
    return counts | {"cache_creation": writes, "server_tool_use": {"web_search_requests": 0}}


def analytics_row(day, fresh, **group):
    return anthropic_times(day) | {"group": group, "usage": anthropic_usage(fresh) | {"total_tokens": fresh}}


def legacy_bucket(when, *results):
    return anthropic_times(*when) | {"results": [anthropic_usage(fresh) | {"model": model} for fresh, model in results]}


def openai_bucket(day, *results):
    start, end = span(day)
    times = {"start_time": int(start.timestamp()), "end_time": int(end.timestamp())}
    return {"object": "bucket", **times, "results": list(results)}


def openai_usage(fresh, endpoint="completions", **fields):
    result = {"object": f"organization.usage.{endpoint}.result", "input_tokens": fresh, "num_model_requests": 1}
    if endpoint in ("completions", "decisions"):
        result["output_tokens"] = 0
    return result | {"model": "gpt-5.4"} | fields


def openai_cost(usd, line_item, **fields):
    amount = {"value": usd, "currency": "usd"}
    return {"object": "organization.costs.result", "amount": amount, "line_item": line_item} | fields


def page(*items, more=False, **fields):
    return {"data": list(items), "has_more": more, "next_page": f"after {json.dumps(items)}" if more else None} | fields
