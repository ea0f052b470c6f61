from enum import StrEnum

from msgspec import Struct


class Change(StrEnum):
    ADDED = "added"
    REMOVED = "removed"
    MOVED = "moved"
    EDITED = "edited"


class Place(Struct, frozen=True):
    """Positions count tools, system blocks or messages from 1. Those of what was removed are in the earlier call."""

    change: Change
    position: int
    # Later than `position` if several were added or removed, or if an edit is only known to lie between the two.
    last_position: int
    moved_from: int | None = None
    name: str | None = None
    # Estimates of where the first difference lies, from the start of the system prompt or of the history.
    from_token: int | None = None
    to_token: int | None = None
