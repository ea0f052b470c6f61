"""The exports that the ledger takes.

Each is a module with:

- `NAME`, for messages, and `PROVIDER`.
- `REQUIRED`, the columns that it cannot do without, and `WORKSPACES`, those that may name a row's workspace.
- `matches`, which is given the columns. It also matches an export that has lost some.
- `report`, which says from a row which `Report` this is. It returns None for an idle bucket.
- `read`, which makes `Sums` of a row.
"""

from types import ModuleType

from bills.formats import (
    anthropic_cost,
    anthropic_usage,
    console_cost,
    console_usage,
    openai_costs,
    openai_usage,
    openrouter_activity,
    openrouter_calls,
)
from bills.rows import Columns
from ingest.values import Rejected

FORMATS = (
    console_cost,
    console_usage,
    anthropic_usage,
    anthropic_cost,
    openai_costs,
    openai_usage,
    openrouter_calls,
    openrouter_activity,
)


def matching(columns: Columns) -> ModuleType | None:
    return next((known for known in FORMATS if known.matches(columns)), None)


def missing(known: ModuleType, columns: Columns) -> list[str]:
    return [name for name in known.REQUIRED if not columns.has(name)]


def format_of(columns: Columns) -> ModuleType:
    matched = matching(columns)
    nearest = matched or max(FORMATS, key=lambda known: sum(map(columns.has, known.REQUIRED)))
    lacking = ", ".join(missing(nearest, columns))
    if lacking and matched:
        raise Rejected(f"this looks like {matched.NAME}, but lacks these columns: {lacking}")
    if lacking:
        raise Rejected(f"this is no export that Cachemeter knows. To be {nearest.NAME}, it lacks: {lacking}")
    return nearest
