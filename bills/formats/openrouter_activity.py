"""OpenRouter's /api/v1/activity. The prompt count includes reads, and writes are billed but not counted."""

from bills.lines import DAY, TOKENS, Report, Sums
from bills.rows import Columns, Row

NAME = "OpenRouter's activity"
PROVIDER = "openrouter"
REQUIRED = ("date", "model", "usage", "prompt_tokens", "completion_tokens")
WORKSPACES = ("workspace_id",)


def matches(columns: Columns) -> bool:
    if columns.has("date") and columns.has("requests") and columns.has("usage"):
        return True
    return columns.has("model_permaslug", "endpoint_id") and columns.has("requests", "date")


def report(row: Row) -> Report:
    return Report.ACTIVITY


def read(row: Row) -> Sums:
    start = row.time("date")
    line = Sums(start, start + DAY, model=row.text("model_permaslug") or row.text("model"), charge=TOKENS)
    if row.text("model").endswith(":free") and not line.model.endswith(":free"):
        line.model += ":free"
    prompt = row.required_count("prompt_tokens")
    # After hits on OpenRouter's own cache of responses, the cached count can be the larger.
    line.read = min(row.count("cached_tokens"), prompt)
    line.fresh = prompt - line.read
    line.output = row.required_count("completion_tokens")
    line.requests = row.count("requests")
    line.usd = row.amount("usage")
    # With the user's own upstream key, `usage` is only OpenRouter's fee. A call's cost has both parts too.
    if row.value("byok_usage_inference") is not None:
        line.usd += row.amount("byok_usage_inference")
    return line
