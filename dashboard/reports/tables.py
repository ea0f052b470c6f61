"""A report's tables as text, for the page and the PDF alike."""

from dataclasses import dataclass, field
from decimal import Decimal
from itertools import zip_longest

from analysis.outcomes.kinds import LOST
from dashboard.glossary import GLOSSARY
from dashboard.reports.document import Document
from dashboard.reports.rounding import HEADINGS, Amounts, rounded_rows, shares, sum_of
from dashboard.reports.rows import Row, is_unpriced
from dashboard.templatetags.figures import cents, compact, exact, percent, whole

MOST_ROWS = 200
EXTRA_COLUMNS = ("Hit rate", "Calls", "Without caching", "Source", "First used")


@dataclass
class Table:
    title: str
    head: list[str]
    rows: list[list[str]]
    total: list[str] | None = None
    note: str = ""
    # How many of the first columns hold words. The rest hold figures.
    text_columns: int = 1
    # In the table by user: each row's, or None where it is not one user's.
    users: list[str | None] = field(default_factory=list)

    @property
    def rows_with_users(self) -> list[tuple[list[str], str | None]]:
        return list(zip_longest(self.rows, self.users))

    @property
    def extra_columns(self) -> list[int]:
        """Those that a phone leaves out, counted from 1."""
        return [number for number, name in enumerate(self.head, 1) if name in EXTRA_COLUMNS]


def shown(entry: Row, amount: Decimal) -> str:
    return "unpriced" if is_unpriced(entry) else cents(amount)


def origins(document: Document) -> Table:
    discount, premium = shares([Decimal(document["read_discount_usd"]), -Decimal(document["write_premium_usd"])])
    rows = [["Discount on reads", shown(document, discount)], ["Premium on writes", shown(document, premium)]]
    total = ["Net savings", shown(document, Decimal(document["savings_usd"]))]
    return Table("Where savings came from", ["Part", "Amount"], rows, total)


def causes_of_loss(document: Document) -> list[str]:
    """Dearest first."""
    outcomes = document["outcomes"]
    causes = [cause for cause in LOST if cause in outcomes]
    return sorted(causes, key=lambda cause: -Decimal(outcomes[cause]["lost_usd"]))


def losses(document: Document) -> Table:
    causes = causes_of_loss(document)
    found = [document["outcomes"][cause] for cause in causes]
    amounts = shares([Decimal(entry["lost_usd"]) for entry in found])
    rows = [
        [GLOSSARY[cause].label, whole(entry["calls"]), shown(document, amount)]
        for cause, entry, amount in zip(causes, found, amounts, strict=True)
    ]
    total = ["Total", whole(sum(entry["calls"] for entry in found)), shown(document, Decimal(document["lost_usd"]))]
    return Table("Lost to misses", ["Cause", "Calls", "Lost"], rows, total)


def cells(name: str, entry: Row, amounts: Amounts) -> list[str]:
    dollars = [shown(entry, amount) for amount in amounts.columns]
    return [name, whole(entry["calls"]), percent(entry["hit_rate"]), *dollars]


def breakdown(document: Document, name: str, entries: list[Row]) -> Table:
    amounts = rounded_rows([Amounts.of_row(entry) for entry in entries])
    listed, rest = entries[:MOST_ROWS], entries[MOST_ROWS:]
    rows = [cells(entry["name"], entry, rounded) for entry, rounded in zip(listed, amounts, strict=False)]
    if rest:
        calls = whole(sum(entry["calls"] for entry in rest))
        rows.append(["(the rest)", calls, "", *map(cents, sum_of(amounts[MOST_ROWS:]).columns)])
    total = cells("Total", document, Amounts.of_row(document).rounded())
    users = [entry.get("user") for entry in listed]
    return Table(f"By {name}", [name.capitalize(), "Calls", "Hit rate", *HEADINGS], rows, total, users=users)


def appendix(document: Document) -> list[Table]:
    def rate(value: str | None) -> str:
        return exact(None if value is None else Decimal(value))

    rates = [
        [
            *(entry["model"], entry["source"], entry["from"], rate(entry["input"]), rate(entry["read"])),
            "\n".join(f"{ttl} {rate(value)}" for ttl, value in sorted(entry["write"].items())) or "as input",
            rate(entry["output"]),
        ]
        for entry in document["rates"][:MOST_ROWS]
    ]
    note = "Standard rates per million tokens. Other tiers, regions and long prompts have their own."
    head = ["Model", "Source", "First used", "Input", "Read", "Write", "Output"]
    unpriced = [
        [entry["name"], whole(entry["unpriced_calls"]), compact(sum(entry["tokens"].values()))]
        for entry in document["unpriced"][:MOST_ROWS]
    ]
    tables = [
        Table("Rates used", head, rates, note=note, text_columns=2),
        Table("Left out, for want of a price", ["Model", "Unpriced calls", "The model's tokens"], unpriced),
    ]
    return [table for table in tables if table.rows]
