"""Gemini CLI's sessions: a line for each change, or in older versions and exports one object.

A reply keeps its id wherever it is repeated. What a rewind or a compaction hides was still paid for, so
`$rewindTo` and `$patch` lines change nothing here.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from cachemeter_client.logs import gemini_folders, names
from cachemeter_client.logs.fields import COPY_DELAY, count, moment, required_moment, text
from cachemeter_client.logs.lines import parse
from cachemeter_client.logs.shape import Form, Found, Json, Lines, Log, Place, Problem, Reader, dig, folder_from

# The log's names for Gemini's own counts.
COUNTS = {
    "input": "promptTokenCount",
    "cached": "cachedContentTokenCount",
    "output": "candidatesTokenCount",
    "thoughts": "thoughtsTokenCount",
    "tool": "toolUsePromptTokenCount",
    "total": "totalTokenCount",
}
# Gemini CLI puts these words in the model's mouth after a compaction's summary.
AFTER_SUMMARY = [{"text": "Got it. Thanks for the additional context!"}]
# A message older than this did not start the request that follows it.
LONGEST_WAIT = timedelta(minutes=30)
UUID_LENGTH = 36


def places() -> list[Place]:
    home = folder_from("GEMINI_CLI_HOME", "~")
    # The second is used in macOS' sandbox.
    return [Place(home / root / "tmp", "*/chats/**/*.json*") for root in (".gemini", ".cache/.gemini")]


def is_header(entry: Json) -> bool:
    return "sessionId" in entry and "projectHash" in entry


def claims_line(entry: Json) -> bool:
    return is_header(entry) or (entry.get("type") == "gemini" and "id" in entry and "tokens" in entry)


def claims_document(document: Json) -> bool:
    return "sessionId" in document and "messages" in document and ("projectHash" in document or "startTime" in document)


def labels_of(header: Json, path: Path | None) -> Json:
    """The fields that all calls of a session share."""
    session_id = text(header.get("sessionId"))
    project = gemini_folders.project_name(path) if path else None
    labels = {"app": project, "conversation": session_id, "tags": names.tags(project)}
    if header.get("kind") == "subagent" and session_id:
        parent = gemini_folders.parent_session(path) if path else None
        name = gemini_folders.subagent_name(path, session_id) if path and parent else None
        labels["conversation"] = parent or session_id
        labels["agent"] = session_id
        labels["tags"] = names.tags(project, agent_type=name or "subagent")
    return labels


@dataclass
class Session:
    labels: Json = field(default_factory=dict)
    started_at: datetime | None = None
    model: str | None = None
    last_input_at: datetime | None = None
    is_compacted: bool = False
    summary_ids: set[str | None] = field(default_factory=set)
    # By the message's id: its last place, and its record.
    calls: dict[str, tuple[int, Json]] = field(default_factory=dict)

    def add(self, place: int, message: Any) -> None:
        if not isinstance(message, dict):
            raise Problem("a message must be an object")
        if message.get("type") == "user":
            self.note_input(message.get("timestamp"))
        if message.get("type") != "gemini" and not message.get("tokens"):
            return
        message_id = text(message.get("id"))
        self.model = text(message.get("model")) or self.model
        if message.get("content") == AFTER_SUMMARY and message_id not in self.summary_ids:
            self.summary_ids.add(message_id)
            self.is_compacted = True

        usage = usage_of(message)
        if any(usage.values()):
            if message_id is None:
                raise Problem("id is missing, or is not text")
            # The first sighting knows when the call began, and the last has its final counts.
            record = self.calls[message_id][1] if message_id in self.calls else self.new_call(message)
            self.calls[message_id] = place, record | {"usage": usage}
        # Older versions log a tool's result only here.
        for tool_call in gemini_folders.tool_calls_of(message):
            self.note_input(dig(tool_call, "timestamp"))

    def note_input(self, timestamp: Any) -> None:
        if stated := moment(timestamp):
            self.last_input_at = max(stated, self.last_input_at or stated)

    def new_call(self, message: Json) -> Json:
        answered = required_moment(message.get("timestamp"), "timestamp")
        record = {
            "id": self.call_id(message["id"]),
            "model": self.model or "unknown",
            "timestamp": self.start_of(answered).isoformat(),
            **self.labels,
            "compacted": self.is_compacted or None,
        }
        self.last_input_at, self.is_compacted = None, False
        return record

    def call_id(self, message_id: str) -> str:
        """Only a UUID is sure to differ between sessions."""
        if len(message_id) >= UUID_LENGTH:
            return f"gemini:{message_id}"
        return f"gemini:{self.labels.get('agent') or self.labels.get('conversation')}:{message_id}"

    def start_of(self, answered: datetime) -> datetime:
        """A reply is logged when it ends. The input before it is nearer the request's start."""
        if self.started_at and answered < self.started_at:  # copied from another session by --session-file
            return answered + COPY_DELAY
        start = answered
        if self.last_input_at and timedelta() <= answered - self.last_input_at <= LONGEST_WAIT:
            start = self.last_input_at
        if self.labels.get("app") is None:  # an export or an upload, which has no project or parent around it
            return start + COPY_DELAY
        return start


def usage_of(message: Json) -> Json:
    usage = {}
    for logged, name in COUNTS.items():
        usage[name] = count(message, f"tokens.{logged}")
    return usage


def messages_in(lines: Lines) -> Iterator[tuple[int, Any]]:
    """Also the header, and a Problem for a line that cannot be read."""
    for number, line in lines:
        try:
            entry = parse(line)
        except Problem as problem:
            yield number, problem
            continue
        yield number, entry
        listed = entry.get("messages") or dig(entry, "$set", "messages")
        if isinstance(listed, list):
            yield from ((number, message) for message in listed)


def calls_in(messages: Iterable[tuple[int, Any]], path: Path | None) -> Iterator[Found]:
    session = Session()
    for place, message in messages:
        if isinstance(message, Problem):
            yield Found(place, message)
            continue
        if not session.labels and dig(message, "sessionId"):
            session.labels, session.started_at = labels_of(message, path), moment(message.get("startTime"))
        try:
            session.add(place, message)
        except Problem as problem:
            yield Found(place, problem)
    for place, record in session.calls.values():
        yield Found(place, record)


def read_lines(lines: Lines, log: Log) -> Iterator[Found]:
    return calls_in(messages_in(lines), log.path)


def read_document(document: Json, log: Log) -> Iterator[Found]:
    if not isinstance(document["messages"], list):
        raise Problem("messages must be a list")
    return calls_in(enumerate([document, *document["messages"]]), log.path)


READER = Reader(
    "gemini_cli",
    "Gemini CLI",
    places,
    lines=Form(claims_line, read_lines),
    document=Form(claims_document, read_document),
)
