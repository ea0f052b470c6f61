"""The last step of every reader's records: the user's choices go in, and anything but counts and names goes out."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from cachemeter_client.counts import INNER_WORDS, WORDS
from cachemeter_client.logs.names import MAX_NAME, folder_name
from cachemeter_client.logs.shape import Json

# The only keys in `usage` and `diagnostics` whose text is kept.
NAMES = frozenset((*WORDS, *INNER_WORDS, "reason", "adjustment"))
BLOCKS = ("usage", "diagnostics")
FULL_PATH = re.compile(r"[/~\\]|[A-Za-z]:[/\\]")
# The server takes 20 tags, and the readers give up to 3.
MOST_TAGS, LONGEST_TAG_KEY = 17, 64
# These stand in for what is left out, so that the server still rejects a wrong value by its field's name.
TEXT_LEFT_OUT = "(text)"
LEFT_OUT: list[Any] = []


@dataclass(frozen=True)
class Choices:
    app: str | None = None
    user: str | None = None
    tags: dict[str, str] = field(default_factory=dict)


def checked_choices(app: str | None, user: str | None, tag_options: Iterable[str]) -> Choices:
    """From a command line. Raises ValueError, since the server would reject every record."""
    tags = {}
    for option in tag_options:
        key, _, value = (part.strip() for part in option.partition("="))
        if not value or not 0 < len(key) <= LONGEST_TAG_KEY or not key.isprintable():
            raise ValueError(f"--tag must be KEY=VALUE, with a key of 1 to {LONGEST_TAG_KEY} characters")
        tags[key] = value
    if len(tags) > MOST_TAGS:
        raise ValueError(f"--tag can be given at most {MOST_TAGS} times")
    for name, text in (("--app", app), ("--user", user), *(("A tag's value", value) for value in tags.values())):
        if text and (len(text) > MAX_NAME or re.search("[\0\ud800-\udfff]", text)):
            raise ValueError(f"{name} must be text of at most {MAX_NAME} characters")
    return Choices(app or None, user or None, tags)


def only_fields(read: Json, coding_agent: str) -> Json:
    record: Json = {"coding_agent": coding_agent}
    for key, value in read.items():
        if value is None:
            continue
        if key in BLOCKS:
            record[key] = only_counts(value)
        elif key == "model" and type(value) is str and FULL_PATH.match(value):  # a local model's file
            record[key] = folder_name(value)
        elif type(value) is str:
            record[key] = value if len(value) <= MAX_NAME else LEFT_OUT
        else:
            record[key] = value if key == "tags" or is_number(value) else LEFT_OUT
    return record


def only_counts(block: Any, depth: int = 5) -> Any:
    if type(block) is not dict or not depth:
        if type(block) is list and depth:
            return [only_counts(item, depth - 1) for item in block]
        return block if block is None or is_number(block) else TEXT_LEFT_OUT
    kept = block.copy()
    for key, value in block.items():
        if type(value) is int or (key in NAMES and type(value) is str and len(value) <= MAX_NAME):
            continue
        kept[key] = only_counts(value, depth - 1)
    return kept


def is_number(value: Any) -> bool:
    return isinstance(value, int) or (type(value) is float and math.isfinite(value))


def with_choices(record: Json, choices: Choices) -> Json:
    record["app"] = choices.app or record.get("app") or record["coding_agent"]
    record["app_from"] = "option" if choices.app else "folder"
    if choices.user:
        record["user"] = choices.user
    if choices.tags:
        record["tags"] = record.get("tags", {}) | choices.tags
    return record
