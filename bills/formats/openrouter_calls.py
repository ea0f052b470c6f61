"""The CSV of OpenRouter's Activity page, as a bill. It has one row for each call, and reaches further back."""

from datetime import timedelta
from decimal import Decimal

from bills.lines import TOKENS, Report, Sums
from bills.rows import Columns, Row
from ingest.files.exports import openrouter
from ingest.files.exports.entry import Entry

NAME = "the CSV of OpenRouter's activity"
PROVIDER = "openrouter"
REQUIRED = (*openrouter.REQUIRED, "cost_total")
WORKSPACES = ()


def matches(columns: Columns) -> bool:
    return openrouter.matches(columns.keys)


def report(row: Row) -> Report:
    return Report.ACTIVITY


def read(row: Row) -> Sums:
    start = row.time("created_at")
    # An export can begin and end at any moment, so a row speaks for no longer than that.
    line = Sums(start, start + timedelta.resolution)
    entry = Entry(row.fields, row.options, row.delimiter)
    if usage := openrouter.usage_of(entry):
        row.require("generation_id")
        line.model, line.charge = openrouter.model_of(entry) or "", TOKENS
        line.fresh, line.read, line.output = usage.fresh, usage.read or 0, usage.output
        line.requests = 1
        line.usd = usage.billed_usd or Decimal(0)
    return line
