"""The report as one CSV table, with exact amounts. New kinds of rows go last, and columns never change."""

from decimal import Decimal
from typing import Any

from dashboard.changes.wording import LABELS
from dashboard.export import BYTE_ORDER_MARK, COUNTS, lines, name_cell
from dashboard.reconciliation.wording import PARTS
from dashboard.reports.document import Document
from dashboard.reports.rows import ROW_AMOUNTS
from dashboard.serializers import money

COLUMNS = ("calls", "unpriced_calls", *COUNTS, "hit_rate", *ROW_AMOUNTS)


def line(section: str, name: str | None, entry: Document) -> list[Any]:
    """The columns that the entry lacks stay empty."""
    figures = entry | entry.get("tokens", {})
    return [section, name, *map(figures.get, COLUMNS)]


def change_lines(document: Document) -> list[list[Any]]:
    """The earlier month's cost, and what each cause added to it. Reports from earlier releases have none."""
    if "changes" not in document:
        return []
    changes = document["changes"]
    amounts = {"previous": changes["previous_usd"]} | {effect: changes["effects"][effect] for effect in LABELS}
    return [line("change", name, {"cost_usd": usd}) for name, usd in amounts.items()]


def bill_lines(document: Document) -> list[list[Any]]:
    """Our cost for the days billed and each part of the difference, which add up to the row `billed`."""
    reconciliation = document.get("reconciliation")
    if not reconciliation or reconciliation["billed_usd"] is None:
        return []
    rows = [line("reconciliation", "our cost", {"cost_usd": reconciliation["cost_usd"]})]
    for part in PARTS:
        rows.append(line("reconciliation", part.removesuffix("_usd"), {"cost_usd": reconciliation["parts"][part]}))
    return [*rows, line("billed", f"{document['month']} (UTC)", {"cost_usd": reconciliation["billed_usd"]})]


def revision_lines(document: Document) -> list[list[Any]]:
    """A report from an earlier release has no `project_tz`, and its file stays byte for byte as it was issued."""
    if "project_tz" not in document:
        return []
    return [line("revision", str(document["revision"] or "current"), {})]


def render(document: Document) -> str:
    sections = {"app": document["by_app"], "model": document["by_model"]}
    sections |= {f"tag: {tag}": rows for tag, rows in document["by_tag"].items()}
    sections["user"] = document.get("by_user", [])
    rows = [
        ["section", "name", *COLUMNS],
        line("total", f"{document['month']} ({document['tz']})", document),
        line("savings", "read discount", {"savings_usd": document["read_discount_usd"]}),
        line("savings", "write premium", {"savings_usd": money(-Decimal(document["write_premium_usd"]))}),
        *(line("outcome", outcome, entry) for outcome, entry in document["outcomes"].items()),
        *(line("day", entry["name"], entry) for entry in document["days"]),
        *(line(section, name_cell(entry["name"]), entry) for section, found in sections.items() for entry in found),
        *change_lines(document),
        *bill_lines(document),
        *revision_lines(document),
    ]
    return BYTE_ORDER_MARK + lines(rows)
