"""The CSV of the Usage page in Anthropic's console. It does not say how long its buckets are."""

from bills.formats.anthropic_details import with_details
from bills.lines import Report, Sums
from bills.rows import Columns, Row

NAME = "the usage export of Anthropic's console"
PROVIDER = "anthropic"
REQUIRED = (
    "usage_date_utc",
    "model_version",
    "usage_input_tokens_no_cache",
    "usage_input_tokens_cache_write_5m",
    "usage_input_tokens_cache_write_1h",
    "usage_input_tokens_cache_read",
    "usage_output_tokens",
)
WORKSPACES = ("workspace",)


def matches(columns: Columns) -> bool:
    if columns.has("usage_date_utc") and columns.has("model_version", "usage_output_tokens"):
        return True
    return columns.has("usage_input_tokens_no_cache")


def report(row: Row) -> Report:
    return Report.USAGE


def read(row: Row) -> Sums:
    start = row.time("usage_date_utc")
    line = Sums(start, start, model=row.text("model_version"))
    line.fresh = row.required_count("usage_input_tokens_no_cache")
    line.read = row.count("usage_input_tokens_cache_read")
    line.write_5m = row.count("usage_input_tokens_cache_write_5m")
    line.write_1h = row.count("usage_input_tokens_cache_write_1h")
    line.write = line.write_5m + line.write_1h
    line.output = row.required_count("usage_output_tokens")
    line.searches = row.count("web_search_count")
    return with_details(line, row, row.text("usage_type"))
