"""GitHub Copilot CLI. A call is a row of its database, and in newer versions also an event in its session's log."""

import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from cachemeter_client.logs import names
from cachemeter_client.logs.fields import COPY_DELAY, content_id, count, required_moment, text, usage_block
from cachemeter_client.logs.lines import parse
from cachemeter_client.logs.rows import has_table, rows, rows_by_id
from cachemeter_client.logs.shape import (
    Form,
    Found,
    Json,
    Lines,
    Log,
    Place,
    Problem,
    Reader,
    Refused,
    dig,
    folder_from,
)

GITHUB = "github-copilot"
USAGE_TABLE = "assistant_usage_events"
# The database's columns, and the events' names for them. The input count includes reads and writes.
COLUMNS = {
    "input_tokens": "inputTokens",
    "output_tokens": "outputTokens",
    "cache_read_tokens": "cacheReadTokens",
    "cache_write_tokens": "cacheWriteTokens",
}
TTLS = {300: "5m", 1800: "30m", 3600: "1h", 43200: "12h"}
ONLY_SUMS = (
    "this GitHub Copilot CLI log has only sums, which cannot show misses; "
    "newer versions keep single calls in ~/.copilot/session-store.db"
)
NO_USAGE_TABLE = "this GitHub Copilot CLI database has no single calls; newer versions of Copilot CLI keep them"
LONGEST_CALL_MS = 24 * 3600 * 1000


def places() -> list[Place]:
    home = folder_from("COPILOT_HOME", "~/.copilot")
    return [Place(home / "session-state", "*/events.jsonl"), Place(home, "session-store.db")]


def milliseconds(value: Any) -> float | None:
    """An odd value is left out, since it must not cost the call."""
    is_sound = type(value) in (int, float) and 0 <= value <= LONGEST_CALL_MS
    return round(float(value), 3) if is_sound else None


def record_of(model: Any, counts: list[int], ended: datetime, duration: Any, first_token: Any) -> Json:
    """What a row and an event have in common."""
    prompt, output, read, write = counts
    if read + write > prompt:
        raise Problem(f"the input count is {prompt:,} and includes the cache, but {read + write:,} tokens were cached")
    duration_ms, first_token_ms = milliseconds(duration), milliseconds(first_token)
    # The two share no id, and their times differ slightly. What they measured is the same.
    measured = (duration_ms, first_token_ms) if duration_ms else (ended.isoformat(timespec="minutes"),)
    return {
        "id": content_id("copilot", *counts, *measured),
        "model": model,
        "usage": usage_block(model, prompt - read - write, read, write or None, output),
        "timestamp": (ended - timedelta(milliseconds=duration_ms or 0)).isoformat(),
        "duration_ms": duration_ms,
        "first_token_ms": first_token_ms,
    }


def claims_event(entry: Json) -> bool:
    return "data" in entry and str(entry.get("type")).startswith(("session.", "user.", "assistant.", "tool."))


@dataclass
class Session:
    """All of it is plain JSON, and is the reader's memory."""

    id: Any = None
    release: Any = None
    folder: Any = None
    repository: Any = None
    branch: Any = None
    provider: Any = None
    agent_types: Json = field(default_factory=dict)
    compacted: list[str | None] = field(default_factory=list)
    has_replies: bool = False
    has_calls: bool = False

    def call_in(self, event: Json) -> Json | None:
        kind, agent = event.get("type"), text(event.get("agentId"))
        if kind == "session.start":
            self.id, self.release = dig(event, "data", "sessionId"), dig(event, "data", "copilotVersion")
        if kind in ("session.start", "session.resume"):
            self.note_context(dig(event, "data", "context"))
        elif kind == "session.context_changed":
            self.note_context(event.get("data"))
        elif kind == "subagent.started" and agent:
            self.agent_types[agent] = dig(event, "data", "agentName")
        elif kind == "assistant.message":
            self.has_replies = True
        elif kind == "session.usage_record":
            self.has_calls = True
            self.provider = provider_of(dig(event, "data", "usage"))
            return self.call(event, "usage")
        elif kind == "session.compaction_complete" and self.has_calls:
            call = self.call(event, "compactionTokensUsed")
            if dig(event, "data", "success"):
                self.compacted.append(agent)
            return call
        return None

    def note_context(self, context: Any) -> None:
        if isinstance(context, dict):
            self.folder = self.folder or names.folder_name(context.get("cwd"))
            self.repository = names.folder_name(context.get("repository") or context.get("gitRoot"))
            self.branch = context.get("branch")

    def call(self, event: Json, key: str) -> Json | None:
        counts = [count(event, f"data.{key}.{name}") for name in COLUMNS.values()]
        if not any(counts):
            return None
        usage, agent = event["data"][key], text(event.get("agentId"))
        is_compacted = agent in self.compacted
        self.compacted = [other for other in self.compacted if other != agent]
        agent_type = (self.agent_types.get(agent) or "subagent") if agent else None
        ended = required_moment(event.get("timestamp"), "timestamp")
        return {
            **record_of(usage.get("model"), counts, ended, usage.get("duration"), usage.get("timeToFirstTokenMs")),
            "provider": self.provider,
            "ttl": TTLS.get(count(usage, "cacheTtlSeconds")),
            "app": self.folder,
            "conversation": self.id,
            "agent": agent,
            "release": self.release,
            "tags": names.tags(self.repository or self.folder, self.branch, agent_type),
            "compacted": is_compacted or None,
        }


def provider_of(usage: Any) -> Any:
    if not dig(usage, "isByok"):
        return GITHUB
    stated = dig(usage, "modelProvider")
    return None if stated == "other" else stated


def read_events(lines: Lines, log: Log) -> Iterator[Found]:
    session = Session(**log.memory)
    for number, line in lines:
        try:
            if call := session.call_in(parse(line)):
                yield Found(number, call)
        except Problem as problem:
            yield Found(number, problem)
    if session.has_replies and not session.has_calls:
        raise Refused(ONLY_SUMS)
    log.memory = vars(session)


def claims_database(tables: set[str]) -> bool:
    return USAGE_TABLE in tables or {"sessions", "turns", "checkpoints"} <= tables


def record_in(row: Json, session: Json, is_compacted: bool) -> Json | None:
    counts = [count(row, column) for column in COLUMNS]
    if not any(counts):
        return None
    folder = names.folder_name(session.get("cwd"))
    repository = names.folder_name(session.get("repository")) or folder
    # The event, if there is one, knows more.
    ended = required_moment(row.get("created_at"), "created_at") + COPY_DELAY
    return {
        **record_of(row.get("model"), counts, ended, row.get("duration_ms"), row.get("time_to_first_token_ms")),
        # Only GitHub bills in its own units. A row does not name any other provider.
        "provider": GITHUB if row.get("total_nano_aiu") or row.get("request_multiplier") else None,
        "app": folder,
        "conversation": row.get("session_id"),
        "agent": row.get("agent_id"),
        "tags": names.tags(repository, session.get("branch"), "subagent" if row.get("agent_id") else None),
        "compacted": is_compacted or None,
    }


def read_database(database: sqlite3.Connection, log: Log) -> Iterator[Found]:
    if not has_table(database, USAGE_TABLE):
        raise Refused(NO_USAGE_TABLE)
    sessions = rows_by_id(database, "sessions")
    last_initiators: dict[tuple[Any, Any], Any] = {}
    for row in rows(database, f"SELECT rowid AS place, * FROM {USAGE_TABLE} ORDER BY rowid"):
        thread = row.get("session_id"), row.get("agent_id")
        is_compacted = last_initiators.get(thread) == "compaction"
        last_initiators[thread] = row.get("initiator")
        try:
            if record := record_in(row, sessions.get(row.get("session_id"), {}), is_compacted):
                yield Found(row["place"], record)
        except Problem as problem:
            yield Found(row["place"], problem)


READER = Reader(
    "copilot_cli",
    "GitHub Copilot CLI",
    places,
    lines=Form(claims_event, read_events),
    database=Form(claims_database, read_database),
    resumes=True,
)
