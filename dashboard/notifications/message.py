from typing import Any, NamedTuple


class Message(NamedTuple):
    id: str
    subject: str
    # Its last line is our own link. All else may hold users' text.
    body: str
    alert: dict[str, Any] | None = None

    @property
    def title(self) -> str:
        return " ".join(self.subject.split())

    @property
    def text(self) -> str:
        return self.body.rpartition("\n")[0].rstrip()

    @property
    def link(self) -> str:
        return self.body.rpartition("\n")[2]
