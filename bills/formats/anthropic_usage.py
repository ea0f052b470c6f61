"""Anthropic's analytics/usage, and the usage reports before it. The input count leaves out the cache."""

from bills.formats.anthropic_details import bucket
from bills.lines import Report, Sums
from bills.rows import Columns, Row

NAME = "Anthropic's usage API"
PROVIDER = "anthropic"
REQUIRED = ("starting_at", "ending_at", "uncached_input_tokens", "cache_read_input_tokens", "output_tokens")
WORKSPACES = ("workspace_id", "organization_id")


def matches(columns: Columns) -> bool:
    return columns.has("starting_at", "ending_at") and columns.has("uncached_input_tokens", "output_tokens")


def report(row: Row) -> Report:
    return Report.USAGE


def read(row: Row) -> Sums:
    line = bucket(row)
    line.fresh = row.required_count("uncached_input_tokens")
    line.read = row.count("cache_read_input_tokens")
    line.write_5m = row.count("cache_creation.ephemeral_5m_input_tokens")
    line.write_1h = row.count("cache_creation.ephemeral_1h_input_tokens")
    line.write = max(line.write_5m + line.write_1h, row.count("cache_creation_input_tokens"))
    line.output = row.required_count("output_tokens")
    line.searches = row.count("server_tool_use.web_search_requests")
    line.requests = row.count("requests")
    return line
