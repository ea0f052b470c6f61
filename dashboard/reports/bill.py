"""The reconciliation that a report's document holds, in words and cents."""

from decimal import Decimal
from typing import Any, NamedTuple

from dashboard.reconciliation import wording
from dashboard.reports.document import Document
from dashboard.reports.tables import Table
from dashboard.templatetags.figures import cents

# What decides whether a reconciliation has moved. Its words can change with the settings alone.
FIGURES = ("billed_usd", "cost_usd", "coverage", "parts", "charges", "missing_days")


class Step(NamedTuple):
    label: str
    usd: Decimal


def steps(reconciliation: Document) -> list[Step]:
    """In cents, from our cost to the bill."""
    parts = {name: Decimal(usd) for name, usd in reconciliation["parts"].items()}
    shown = wording.parts_in_cents(Decimal(reconciliation["billed_usd"]), Decimal(reconciliation["cost_usd"]), parts)
    return [Step(wording.part_label(name, usd), usd) for name, usd in shown.items() if usd]


def bridge(reconciliation: Document) -> Table | None:
    """None if the bill has only tokens."""
    if reconciliation["billed_usd"] is None:
        return None
    rows = [["Our cost for the days billed", cents(Decimal(reconciliation["cost_usd"]))]]
    rows += [[step.label, wording.with_sign(step.usd)] for step in steps(reconciliation)]
    total = ["Billed", cents(Decimal(reconciliation["billed_usd"]))]
    return Table("From our cost to the bill", ["Part", "Amount"], rows, total)


def section(document: Document) -> dict[str, Any] | None:
    """None for a month with no bill, and in reports from earlier releases."""
    reconciliation = document.get("reconciliation")
    if not reconciliation:
        return None
    notes = list(reconciliation["notes"])
    if document["tz"] != "UTC":
        notes.insert(0, "Providers bill by UTC days, so this section uses those.")
    return {
        "sentence": reconciliation["sentence"],
        "explanation": reconciliation["explanation"],
        "note": " ".join(notes),
        "table": bridge(reconciliation),
    }


def news(issued: Document, reconciliation: Document | None) -> str:
    """What has become of an issued report's reconciliation, given the current one. Empty if nothing has."""
    before = issued.get("reconciliation")
    if not before:
        return "A reconciliation is available" if reconciliation else ""
    if not reconciliation:
        return "The bill has been removed"
    has_moved = any(before[name] != reconciliation[name] for name in FIGURES)
    return "The reconciliation has moved" if has_moved else ""
