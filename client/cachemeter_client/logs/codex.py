"""Codex CLI's rollout logs. Forks and subagents replay their parent's counts, sometimes at new times,
so a call without a response id is known by the session's running total after it."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, TypedDict

from cachemeter_client.logs import names
from cachemeter_client.logs.lines import parser_for
from cachemeter_client.logs.shape import Form, Found, Json, Lines, Log, Place, Problem, Reader, dig, folder_from

LINE_TYPES = ("session_meta", "turn_context", "response_item", "event_msg", "token_usage_record")
COUNT_KEYS = ("input_tokens", "cached_input_tokens", "output_tokens")
TOTAL_KEYS = (*COUNT_KEYS, "reasoning_output_tokens", "total_tokens")


class Payload(TypedDict, total=False):
    """The keys that are read."""

    type: Any
    role: Any
    id: Any
    cwd: Any
    git: Any
    source: Any
    agent_role: Any
    cli_version: Any
    model: Any
    model_provider: Any
    effort: Any
    thread_settings: Any
    info: Any
    usage: Any
    response_id: Any


class Line(TypedDict, total=False):
    timestamp: Any
    type: Any
    payload: Payload | None


parse_line = parser_for(Line)


def places() -> list[Place]:
    home = folder_from("CODEX_HOME", "~/.codex")
    return [Place(home / folder, "**/*.jsonl*") for folder in ("sessions", "archived_sessions")]


def claims(entry: Json) -> bool:
    return entry.get("type") in LINE_TYPES and "payload" in entry


def labels_of(meta: Json) -> Json:
    """The fields that all calls of a session share."""
    git = meta.get("git")
    repository = names.repository_name(meta.get("cwd"), dig(git, "repository_url"))
    return {
        "provider": meta.get("model_provider"),
        "app": names.folder_name(meta.get("cwd")),
        "conversation": meta.get("id"),
        "release": meta.get("cli_version"),
        "tags": names.tags(repository, dig(git, "branch"), agent_type_of(meta)),
    }


def agent_type_of(meta: Json) -> Any:
    subagent = dig(meta, "source", "subagent")
    if subagent is None or isinstance(subagent, str):  # one of Codex's own, such as "review"
        return subagent
    role = meta.get("agent_role") or dig(subagent, "thread_spawn", "agent_role")
    return role or dig(subagent, "other") or "subagent"


@dataclass
class Rollout:
    """All of it is plain JSON, and is the reader's memory."""

    labels: Json | None = None
    model: Any = None
    last_input_at: Any = None
    request_at: Any = None
    last_total: Any = None
    has_records: bool = False
    compacted: bool = False
    # The reasoning effort and service tier in force, and those of the last call.
    settings: Json = field(default_factory=dict)
    last_settings: Json = field(default_factory=dict)
    last_call: Json | None = None

    def call_in(self, text: bytes) -> Json | None:
        line = parse_line(text)
        kind, timestamp, payload = line.get("type"), line.get("timestamp"), line.get("payload") or {}
        if not isinstance(payload, dict):
            raise Problem("payload must be an object")
        if kind == "session_meta":
            self.labels = self.labels or labels_of(payload)  # a fork repeats its parent's after its own
        self.note_settings(payload)
        if kind == "compacted":
            self.compacted = True
        elif kind == "response_item":
            # A request starts with the last input before the model's first item.
            if payload.get("role") in ("user", "developer") or str(payload.get("type")).endswith("_output"):
                self.last_input_at = timestamp
            elif self.request_at is None:
                self.request_at = self.last_input_at
        elif kind == "token_usage_record":
            self.has_records = True
            return self.call(timestamp, payload.get("response_id"), payload.get("usage"))
        elif payload.get("type") == "token_count" and not self.has_records:
            total = dig(payload, "info", "total_token_usage")
            if total and total != self.last_total:
                self.last_total = total
                return self.call(timestamp, id_from(total), dig(payload, "info", "last_token_usage"))
        return None

    def note_settings(self, payload: Json) -> None:
        thread = payload.get("thread_settings")
        self.model = payload.get("model") or dig(thread, "model") or self.model
        stated = {
            "reasoning_effort": payload.get("effort") or dig(thread, "reasoning_effort"),
            "service_tier": dig(thread, "service_tier"),
        }
        for name, value in stated.items():
            if isinstance(value, str) and value.isidentifier():  # an odd value must not cost the call
                self.settings[name] = value

    def changed_setting(self) -> Json | None:
        """As OpenAI's own diagnostics would say it."""
        for name, before in self.last_settings.items():
            if self.settings[name] != before:
                return {"reason": f"{name}_changed"}
        return None

    def call(self, timestamp: Any, call_id: Any, usage: Any) -> Json:
        record = {
            "id": call_id,
            "model": self.model or "unknown",
            "usage": usage,
            "timestamp": self.request_at or timestamp,
            **(self.labels or {}),
            "compacted": self.compacted or None,
            "service_tier": self.settings.get("service_tier"),
            "diagnostics": self.changed_setting(),
        }
        self.request_at, self.compacted, self.last_settings = None, False, dict(self.settings)
        return record


def id_from(total: Any) -> str:
    counts = []
    for key in TOTAL_KEYS:
        count = dig(total, key) or 0
        is_whole = isinstance(count, float) and count.is_integer()  # a tool may have saved 12 as 12.0
        counts.append(int(count) if is_whole else count)
    return f"codex:{hashlib.sha256(repr(counts).encode()).hexdigest()[:32]}"


def counts_of(record: Json) -> list[Any]:
    return [dig(record, "usage", key) or 0 for key in COUNT_KEYS]


def read(lines: Lines, log: Log) -> Iterator[Found]:
    rollout = Rollout(**log.memory)
    # Held back by one, because newer versions can log a call in the old way and then in the new.
    held: Found | None = None
    for number, text in lines:
        had_records = rollout.has_records
        try:
            call = rollout.call_in(text)
        except Problem as problem:
            yield Found(number, problem)
            continue
        if call is None:
            continue
        before, is_first_record = rollout.last_call, rollout.has_records and not had_records
        if before and is_first_record and counts_of(before) == counts_of(call):
            call["request_id"], call["timestamp"] = before["id"], before["timestamp"]
        elif held:
            yield held
        held, rollout.last_call = Found(number, call), call
    if held:
        yield held
    log.memory = vars(rollout)


READER = Reader("codex", "Codex", places, lines=Form(claims, read), resumes=True)
