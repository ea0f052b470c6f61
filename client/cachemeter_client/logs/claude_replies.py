"""Makes one call of the lines in which Claude Code logs a reply: one for each of its content blocks."""

import sys
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from typing import Any

from cachemeter_client.logs.lines import opened
from cachemeter_client.logs.shape import Found, Json, Problem, dig

PROMPT_KEYS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
COUNT_KEYS = (*PROMPT_KEYS, "output_tokens")
# A line older than this did not start the request that follows it.
LONGEST_WAIT = timedelta(minutes=30)
EPOCH, NEVER = (datetime(year, 1, 1, tzinfo=timezone.utc) for year in (1970, 9999))
# Text averages four. A line without text is judged by its count: placeholders in real logs stay under 30.
MOST_CHARACTERS_PER_TOKEN, LARGEST_PLACEHOLDER = 8, 30
NUMBERS = (int, float)
READS_Z = sys.version_info >= (3, 11)


@dataclass(slots=True)
class Reply:
    """A call, from those of its lines that have been read. Its labels are those of the earliest."""

    record: Json
    has_ended: bool = False
    # Counted only in lines whose output count may be a placeholder.
    characters: int = 0
    # None if an earlier run read all of its lines.
    last_line: int | None = None

    def start_from(self, timestamp: Any, trigger: Any) -> bool:
        """Whether this line gives the call its start, as its first or earliest."""
        is_first = "timestamp" not in self.record
        if not is_first and is_no_later(self.record["timestamp"], timestamp, trigger):
            return False
        start, triggered = moment_of(timestamp), moment_of(trigger)
        # A line is logged as the answer arrives. The line before it is nearer the request's start.
        if triggered <= start and start - triggered <= LONGEST_WAIT:
            timestamp, start = trigger, triggered
        if not is_first and start >= moment_of(self.record["timestamp"]):
            return False
        self.record["timestamp"] = timestamp
        return True

    def add(self, entry: Json, message: Json) -> None:
        """The counts are those of the line with the most output."""
        record, usage = self.record, message["usage"]
        if "usage" not in record:
            record["usage"], record["model"] = usage, message.get("model")
        elif usage != record["usage"]:
            if size_of(usage) >= size_of(record["usage"]):
                record["usage"], record["model"] = record["usage"] | present(usage), message.get("model")
            else:
                record["usage"] = usage | present(record["usage"])
        if request_id := entry.get("requestId"):
            record.setdefault("request_id", request_id)
        if diagnostics := message.get("diagnostics"):
            record.setdefault("diagnostics", diagnostics)
        has_ended = message.get("stop_reason", "not logged") is not None
        self.has_ended |= has_ended
        if not has_ended or (usage.get("output_tokens") or 0) <= LARGEST_PLACEHOLDER:
            self.characters += characters_in(message)

    def found(self, last_line: int) -> Found:
        self.record["usage"] = without_lone_pass(self.record["usage"])
        self.record["unfinished"] = self.has_placeholder() or None
        return Found(last_line, self.record)

    def has_placeholder(self) -> bool:
        output: int = self.record["usage"].get("output_tokens") or 0
        if self.characters:
            return self.characters > output * MOST_CHARACTERS_PER_TOKEN
        return not self.has_ended and output <= LARGEST_PLACEHOLDER


def size_of(usage: Json) -> tuple[int, int]:
    return usage.get("output_tokens") or 0, sum(usage.get(key) or 0 for key in PROMPT_KEYS)


def present(block: Json) -> Json:
    return {key: value for key, value in block.items() if value is not None}


def without_lone_pass(usage: Json) -> Json:
    """Most calls list one pass, which only repeats their counts and would double what is sent."""
    passes = usage.get("iterations")
    if type(passes) is list and len(passes) == 1 and dig(passes[0], "type") == "message":
        usage = usage.copy()
        del usage["iterations"]
    return usage


def content_of(message: Json) -> list[Any]:
    blocks = opened(message.get("content"))
    return blocks if isinstance(blocks, list) else []


def characters_in(message: Json) -> int:
    """The length of what the model wrote in this line."""
    characters = 0
    for block in content_of(message):
        if isinstance(block, dict):
            for key in ("text", "thinking", "input"):
                if value := block.get(key):
                    characters += len(str(value))
    return characters


def is_no_later(start: Any, timestamp: Any, trigger: Any) -> bool:
    """A quick test for a call's later lines: times in UTC that are spelled alike sort as text."""
    if not type(start) is type(timestamp) is type(trigger) is str or not len(start) == len(timestamp) == len(trigger):
        return False
    return start <= trigger <= timestamp and start[-1:] == timestamp[-1:] == trigger[-1:] == "Z"


def moment_of(timestamp: Any) -> datetime:
    """NEVER if it cannot be told."""
    try:
        if type(timestamp) is not str:
            return EPOCH + timedelta(seconds=timestamp / 1000 if timestamp >= 1e11 else timestamp)
        moment = datetime.fromisoformat(timestamp if READS_Z else timestamp.replace("Z", "+00:00"))
    except (TypeError, ValueError, OverflowError):
        return NEVER
    return moment if moment.tzinfo else moment.replace(tzinfo=timezone.utc)


def check_counts(usage: Any) -> None:
    """A line's counts are compared with those of the call's other lines, before the server sees any."""
    if not isinstance(usage, dict):
        raise Problem("usage must be an object")
    for key in COUNT_KEYS:
        count = usage.get(key)
        if count is not None and (type(count) not in NUMBERS or count < 0):
            raise Problem(f"usage.{key} must be a whole number ≥ 0")
