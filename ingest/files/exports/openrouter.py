"""The CSV of OpenRouter's Activity page. It bills cache writes but does not count them."""

from decimal import Decimal
from typing import NamedTuple

from ingest.call import FROM_FOLDER, Call
from ingest.files.exports.entry import Entry
from ingest.records import read_record
from ingest.values import Rejected

NAME = "OpenRouter's activity"
REQUIRED = ("generation_id", "created_at", "model_permaslug", "tokens_prompt", "tokens_completion")


def matches(names: set[str]) -> bool:
    if "model" in names:  # a table or a record of the user's own
        return False
    return "generationid" in names and bool(names & {"modelpermaslug", "tokensprompt"})


class Usage(NamedTuple):
    fresh: int
    read: int | None
    output: int
    billed_usd: Decimal | None


def usage_of(entry: Entry) -> Usage | None:
    """None for a call that failed or was cancelled."""
    prompt = entry.count("tokens_prompt")
    output = entry.count("tokens_completion") or 0
    billed_usd = bill_of(entry)
    if not (prompt or output or billed_usd):
        return None
    if prompt is None:
        raise Rejected("tokens_prompt is empty")
    cached = entry.count("tokens_cached")
    # After a hit on OpenRouter's own cache of responses, the cached count can be the larger.
    read_tokens = None if cached is None else min(cached, prompt)
    return Usage(prompt - (read_tokens or 0), read_tokens, output, billed_usd)


def read(entry: Entry) -> Call | None:
    usage = usage_of(entry)
    if usage is None:
        return None
    record = {
        "id": entry.id("generation_id"),
        "timestamp": entry.start("created_at").isoformat(),
        "model": model_of(entry),
        "provider": "openrouter",
        "upstream_provider": entry.text("provider_name"),
        "usage": usage._asdict(),
        "user": entry.value("user"),
        "tags": {"api_key": entry.text("api_key_name")},
        "duration_ms": entry.number("generation_time_ms"),
        "first_token_ms": entry.number("time_to_first_token_ms"),
    }
    if not entry.options.app and (app := entry.text("app_name")):
        record |= {"app": app, "app_from": FROM_FOLDER}
    return read_record(record, entry.options.now)


def model_of(entry: Entry) -> str | None:
    model = entry.text("model_permaslug")
    if model and entry.text("variant") == "free" and not model.endswith(":free"):
        return f"{model}:free"
    return model


def bill_of(entry: Entry) -> Decimal | None:
    """With the user's own upstream key, `cost_total` is only OpenRouter's fee."""
    total = entry.dollars("cost_total")
    upstream = entry.dollars("byok_usage_inference")
    if upstream:
        return upstream + (total or 0)
    return total
