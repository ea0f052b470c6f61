"""OpenAI's usage, from its API or its dashboard. The input count includes cache reads and writes."""

from bills.lines import Report, Sums
from bills.rows import Columns, Row
from ingest.values import Rejected, Skipped

NAME = "OpenAI's usage"
PROVIDER = "openai"
REQUIRED = ("start_time", "end_time", "input_tokens")
WORKSPACES = ("project_id", "organization_id")
TIME_COLUMNS = ("start_time", "end_time", "start_time_iso", "end_time_iso")
# What its other usage endpoints count.
OTHER_UNITS = ("images", "characters", "seconds", "usage_bytes", "num_sessions", "num_requests")
# Only in exports of completions.
COMPLETION_COLUMNS = ("output_tokens", "input_cached_tokens", "batch")


def matches(columns: Columns) -> bool:
    if columns.has("num_model_requests"):
        return True
    return columns.has("start_time") and columns.has("input_cached_tokens", "start_time_iso", "object")


def has_only_times(columns: Columns) -> bool:
    """The dashboard's export of a range with no usage, or no cost."""
    return columns.keys == Columns(TIME_COLUMNS).keys


def counts_no_tokens(columns: Columns) -> bool:
    return matches(columns) and columns.has(*OTHER_UNITS) and not columns.has("input_tokens")


def report(row: Row) -> Report | None:
    if is_idle(row):
        return None
    endpoint = row.text("object")
    if "moderation" in endpoint or "moderation" in row.text("model"):
        raise Skipped("moderation is free, so its tokens are no part of a bill")
    if "decisions" in endpoint:
        return Report.DECISIONS
    if "completions" in endpoint or any(map(row.has, COMPLETION_COLUMNS)):
        return Report.USAGE
    return Report.EMBEDDINGS


def is_idle(row: Row) -> bool:
    return all(row.value(name) is None for name in ("input_tokens", "output_tokens", "num_model_requests", "model"))


def read(row: Row) -> Sums:
    line = Sums(row.time("start_time"), row.time("end_time"), model=row.text("model"), tier=tier_of(row))
    if is_idle(row):
        return line
    line.read = row.count("input_cached_tokens")
    line.write_30m = row.count("input_cache_write_30m_tokens")
    line.write_12h = row.count("input_cache_write_12h_tokens")
    line.write = max(row.count("input_cache_write_tokens"), line.write_30m + line.write_12h)
    prompt = row.required_count("input_tokens")
    line.fresh = prompt - line.read - line.write
    if line.fresh < 0:
        raise Rejected(f"input_tokens is {prompt:,} and includes the cache, but {line.read + line.write:,} are cached")
    if report(row) != Report.EMBEDDINGS:
        line.output = row.required_count("output_tokens")
    line.audio_fresh = row.count("input_audio_tokens")
    line.audio_read = row.count("input_cached_audio_tokens")
    line.audio_output = row.count("output_audio_tokens")
    line.image_output = row.count("output_image_tokens")
    line.requests = row.count("num_model_requests")
    return line


def tier_of(row: Row) -> str:
    if row.is_true("batch"):
        return "batch"
    return row.text("service_tier").lower().removesuffix("-tier")
