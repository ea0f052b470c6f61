"""The CSV of the Cost page in Anthropic's console. Amounts are dollars, and each row is rounded to a cent."""

import re

from bills.formats.anthropic_details import charge_of, with_details
from bills.lines import Report, Sums
from bills.rows import Columns, Row

NAME = "the cost export of Anthropic's console"
PROVIDER = "anthropic"
REQUIRED = ("usage_date_utc", "model", "cost_usd")
WORKSPACES = ("workspace",)
# Until Claude 4 an id had the version first, as in claude-3-5-haiku.
VERSION_LAST = re.compile(r"^claude-([a-z]+)-(3(?:-\d)?)\b")


def matches(columns: Columns) -> bool:
    if columns.has("usage_input_tokens_no_cache", "model_version"):
        return False
    if columns.has("usage_date_utc"):
        return columns.has("cost_usd", "token_type")
    return columns.has("cost_usd") and columns.has("token_type") and columns.has("usage_type")


def report(row: Row) -> Report:
    return Report.COST


def read(row: Row) -> Sums:
    start = row.time("usage_date_utc")
    line = Sums(start, start, model=model_id(row.text("model")), usd=row.amount("cost_usd"))
    line.charge = charge_of(row, line)
    usage_type = row.text("usage_type")
    return with_details(line, row, "" if usage_type == "message" else usage_type)


def model_id(display_name: str) -> str:
    """Claude Sonnet 4.6 is claude-sonnet-4-6."""
    words = re.findall(r"[^\s.]+", re.sub(r"\(.*?\)", "", display_name.lower()))
    return VERSION_LAST.sub(r"claude-\2-\1", "-".join(words))
