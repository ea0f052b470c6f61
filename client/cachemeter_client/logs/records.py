"""The last step of every reader's records: the user's choices go in, and anything but counts and names goes out."""

from dataclasses import dataclass, field
from typing import Any

from cachemeter_client.counts import INNER_WORDS, WORDS
from cachemeter_client.logs.shape import Json

# The only keys in `usage` and `diagnostics` whose text is kept.
NAMES = frozenset((*WORDS, *INNER_WORDS, "reason", "adjustment"))
BLOCKS = ("usage", "diagnostics")
NUMBERS = (int, float, bool)
LONGEST_NAME = 256
# These stand in for what is left out, so that the server still rejects a wrong value by its field's name.
TEXT_LEFT_OUT = "(text)"
LEFT_OUT: list[Any] = []


@dataclass(frozen=True)
class Choices:
    app: str | None = None
    user: str | None = None
    tags: dict[str, str] = field(default_factory=dict)


def finished(read: Json, coding_agent: str, choices: Choices) -> Json:
    record = {"coding_agent": coding_agent}
    record.update(only_fields(read))
    return with_choices(record, choices)


def only_fields(read: Json) -> Json:
    record = {}
    for key, value in read.items():
        if value is None:
            continue
        if type(value) is str and key not in BLOCKS:
            record[key] = value if len(value) <= LONGEST_NAME else LEFT_OUT
        elif key in BLOCKS:
            record[key] = only_counts(value)
        elif key == "tags" or type(value) in NUMBERS:
            record[key] = value
        else:
            record[key] = LEFT_OUT
    return record


def only_counts(block: Any, depth: int = 5) -> Any:
    if type(block) is list and depth:
        return [only_counts(item, depth - 1) for item in block]
    if type(block) is not dict or not depth:
        return TEXT_LEFT_OUT
    kept = dict(block)
    for key, value in block.items():
        if type(value) in NUMBERS or value is None:
            continue
        if type(value) is not str or key not in NAMES or len(value) > LONGEST_NAME:
            kept[key] = only_counts(value, depth - 1)
    return kept


def with_choices(record: Json, choices: Choices) -> Json:
    record["app"] = choices.app or record.get("app") or record["coding_agent"]
    record["app_from"] = "option" if choices.app else "folder"
    if choices.user:
        record["user"] = choices.user
    if choices.tags:
        record["tags"] = record.get("tags", {}) | choices.tags
    return record
