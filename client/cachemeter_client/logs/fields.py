"""Values from a log that a reader has to compute with, and so must check itself."""

import hashlib
import re
from datetime import datetime, timedelta, timezone
from typing import Any

from cachemeter_client.logs.shape import Json, Problem

EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
# Of a call's repeats, the server takes the earliest one's thread and tags. So a copy of a call, which may not know
# them, is dated this much later than the original.
COPY_DELAY = timedelta(milliseconds=1)
BILLS_WRITES = re.compile(r"claude|gpt-(5[.-][6-9]|[6-9])")
SMALLEST_CACHE = 1024
# The server knows this note by its wording.
WRITES_HIDDEN = "This source does not report cache writes, so any are priced as plain input."


def count(entry: Any, path: str) -> int:
    """The count at a path such as `tokens.input`, or 0 if there is none."""
    value = entry
    keys = path.split(".")
    for depth, key in enumerate(keys):
        if value is None:
            return 0
        if not isinstance(value, dict):
            raise Problem(f"{'.'.join(keys[:depth])} must be an object")
        value = value.get(key)
    if value is None:
        return 0
    is_whole = type(value) is int or (type(value) is float and value.is_integer())
    if not is_whole or value < 0:
        raise Problem(f"{path} must be a whole number ≥ 0")
    return int(value)


def text(value: Any) -> str | None:
    return value if value and isinstance(value, str) else None


def moment(value: Any) -> datetime | None:
    """From ISO 8601, in UTC unless it says otherwise, or from Unix milliseconds. None for anything else."""
    try:
        if type(value) in (int, float):
            return EPOCH + timedelta(milliseconds=value)
        parsed = datetime.fromisoformat(value.replace("Z", "+00:00"))
        return parsed.replace(tzinfo=parsed.tzinfo or timezone.utc).astimezone(timezone.utc)
    except (AttributeError, TypeError, ValueError, OverflowError):
        return None


def required_moment(value: Any, name: str) -> datetime:
    found = moment(value)
    # The bounds also leave room to add and subtract.
    if found is None or not 2000 <= found.year < 3000:
        raise Problem(f"{name} is missing, or is not a time")
    return found


def usage_block(model: Any, fresh: int, read: int, write: int | None, output: int) -> Json:
    """Four separate counts. `write` is None where the log's 0 may stand for a count that was not reported."""
    usage: Json = {"fresh": fresh, "read": read, "output": output}
    if write is not None:
        usage["write"] = write
    elif fresh >= SMALLEST_CACHE and BILLS_WRITES.search(str(model)):
        usage["adjustment"] = WRITES_HIDDEN
    return usage


def content_id(prefix: str, *content: float | str | None) -> str:
    """For a call that has no id that its copies share."""
    return f"{prefix}:{hashlib.sha256(ascii(content).encode()).hexdigest()[:32]}"
