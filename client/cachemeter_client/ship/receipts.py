"""What can come of sending a batch."""

from dataclasses import dataclass, field


class NotSent(Exception):
    """The message says what is wrong."""


class ServerAway(NotSent):
    pass


class WrongAddress(NotSent):
    pass


class WrongKey(NotSent):
    pass


@dataclass
class Receipt:
    accepted: int = 0
    duplicates: int = 0
    kept_app: int = 0
    # Reasons, by index in the batch.
    rejected: dict[int, str] = field(default_factory=dict)

    def add(self, later: "Receipt", first_index: int) -> None:
        self.accepted += later.accepted
        self.duplicates += later.duplicates
        self.kept_app += later.kept_app
        for index, reason in later.rejected.items():
            self.rejected[first_index + index] = reason
