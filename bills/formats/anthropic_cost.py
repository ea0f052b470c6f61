"""Anthropic's analytics/cost, and the cost reports before it. Amounts are cents, after discounts."""

from bills.formats.anthropic_details import bucket, charge_of
from bills.lines import Report, Sums
from bills.rows import USD_PLACES, Columns, Row

NAME = "Anthropic's cost API"
PROVIDER = "anthropic"
REQUIRED = ("starting_at", "ending_at", "amount")
WORKSPACES = ("workspace_id", "organization_id")
CENTS_PER_DOLLAR = 100


def matches(columns: Columns) -> bool:
    return columns.has("starting_at", "ending_at") and columns.has("amount", "currency")


def report(row: Row) -> Report:
    return Report.COST


def read(row: Row) -> Sums:
    row.check_currency("currency")
    line = bucket(row)
    line.usd = round(row.amount("amount") / CENTS_PER_DOLLAR, USD_PLACES)
    line.charge = charge_of(row, line)
    return line
