"""Other products' exports that have one entry for each call.

Each is a module with `NAME`; `REQUIRED`, the fields that it cannot do without; `matches`, which is given the
squashed names of an entry's fields; and `read`, which returns None for an entry that is no billed call.
"""

from collections.abc import Iterable
from types import ModuleType

from ingest.files.columns import squashed
from ingest.files.exports import bedrock, langfuse, openrouter
from ingest.values import Rejected

EXPORTS = (bedrock, langfuse, openrouter)


def export_with(fields: Iterable[str]) -> ModuleType | None:
    names = {squashed(name) for name in fields}
    for export in EXPORTS:
        if export.matches(names):
            return export
    return None


def cells_needed(export: ModuleType, header: list[str]) -> int:
    """A spreadsheet may leave out a row's last empty cells, but a row that ends among the counts was cut."""
    required = {squashed(name) for name in export.REQUIRED}
    needed = 0
    for position, name in enumerate(map(squashed, header), 1):
        if name in required or name.startswith("tokens"):
            needed = position
    return needed


def check_header(export: ModuleType, header: list[str]) -> None:
    names = [squashed(name) for name in header]
    missing = [name for name in export.REQUIRED if squashed(name) not in names]
    if missing:
        raise Rejected(f"this looks like {export.NAME}, but lacks these columns: {', '.join(missing)}")
    for name in export.REQUIRED:
        if names.count(squashed(name)) > 1:
            raise Rejected(f"two columns hold {name}; remove one")
