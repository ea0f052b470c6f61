"""Claude Code's session logs. A call is logged once for each content block, and may be nested in a
subagent's progress line."""

import os
import re
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any, TypedDict

from cachemeter_client.logs import names
from cachemeter_client.logs.lines import parse, parser_for
from cachemeter_client.logs.shape import Form, Found, Json, Lines, Log, Place, Problem, Reader, dig, folder_from

OWN_TYPES = ("summary", "file-history-snapshot", "queue-operation")
# Other agents have these too.
COMMON_TYPES = ("assistant", "user", "progress")
COMPACTIONS = ("compact_boundary", "microcompact_boundary")
PROMPT_KEYS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
# A line older than this did not start the request that follows it.
LONGEST_WAIT_SECONDS = 30 * 60
# Text averages four. A line without text is judged by its count: placeholders in real logs stay under 30.
MOST_CHARACTERS_PER_TOKEN, LARGEST_PLACEHOLDER = 8, 30
# Only the latest are kept, so that memory stays flat in a file of any length. Fewer are kept between runs.
MOST_KEPT, LINKS_REMEMBERED, REPLIES_REMEMBERED = 5000, 100, 10
NO_LINK = (None, None)


class Message(TypedDict, total=False):
    id: Any
    model: Any
    usage: Any
    diagnostics: Any
    # Null while the reply is still being written.
    stop_reason: Any


class Entry(TypedDict, total=False):
    type: Any
    uuid: Any
    requestId: Any
    timestamp: Any
    message: Message | str | None


class Progress(TypedDict, total=False):
    agentId: Any
    message: Entry | str | None


class Line(Entry, total=False):
    """The keys that are read."""

    subtype: Any
    parentUuid: Any
    logicalParentUuid: Any
    parentToolUseID: Any
    sessionId: Any
    agentId: Any
    attributionAgent: Any
    isSidechain: Any
    cwd: Any
    gitBranch: Any
    version: Any
    forkedFrom: Any
    data: Progress | None


parse_line = parser_for(Line)


def places() -> list[Place]:
    homes = [folder_from("CLAUDE_CONFIG_DIR", "~/.claude")]
    if not os.environ.get("CLAUDE_CONFIG_DIR"):  # some versions kept them here instead
        homes.append(folder_from("XDG_CONFIG_HOME", "~/.config") / "claude")
    return [Place(home / "projects", "**/*.jsonl") for home in homes]


def claims(entry: Json) -> bool:
    if entry.get("type") in COMMON_TYPES and ("message" in entry or "uuid" in entry):
        return True
    return entry.get("type") in OWN_TYPES or ("sessionId" in entry and "type" in entry)


@dataclass(slots=True)
class Reply:
    """A call, from those of its lines that have been read."""

    record: Json
    start: float
    has_ended: bool
    # Counted only in lines whose output count may be a placeholder.
    characters: int
    # None if an earlier run read all of its lines.
    last_line: int | None

    def add(self, later: "Reply") -> None:
        """The counts are those of the line with the most output, and all else comes from the earliest."""
        first, second = (later, self) if later.start < self.start else (self, later)
        record = first.record
        if later.record["usage"] != self.record["usage"]:
            smaller, larger = sorted((self.record, later.record), key=size_of)
            record["usage"] = smaller["usage"] | present(larger["usage"])
            record["model"] = larger["model"]
        for key in ("request_id", "diagnostics", "compacted", "release"):
            record[key] = record[key] or second.record[key]
        self.record, self.start, self.last_line = record, first.start, later.last_line
        self.has_ended |= later.has_ended
        self.characters += later.characters

    def found(self) -> Iterator[Found]:
        if self.last_line is not None:
            yield Found(self.last_line, self.record | {"unfinished": self.has_placeholder() or None})

    def has_placeholder(self) -> bool:
        output: int = self.record["usage"].get("output_tokens") or 0
        if self.characters:
            return self.characters > output * MOST_CHARACTERS_PER_TOKEN
        return not self.has_ended and output <= LARGEST_PLACEHOLDER


def size_of(record: Json) -> tuple[int, int]:
    usage = record["usage"]
    return usage.get("output_tokens") or 0, sum(usage.get(key) or 0 for key in PROMPT_KEYS)


def present(block: Json) -> Json:
    return {key: value for key, value in block.items() if value is not None}


def content_of(text: bytes) -> list[Any]:
    """The blocks that the model wrote in this line."""
    if b'"content"' not in text:
        return []
    line = parse(text)
    blocks = dig(line, "message", "content") or dig(line, "data", "message", "message", "content")
    return blocks if isinstance(blocks, list) else []


def characters_in(text: bytes) -> int:
    characters = 0
    for block in content_of(text):
        for key in ("text", "thinking", "input"):
            characters += len(str(dig(block, key) or ""))
    return characters


def seconds_of(timestamp: Any) -> float:
    """Unix time, or infinity if it cannot be told."""
    if type(timestamp) in (int, float):
        return float(timestamp / 1000 if timestamp >= 1e11 else timestamp)
    try:
        moment = datetime.fromisoformat(timestamp.replace("Z", "+00:00"))
    except (AttributeError, ValueError):
        return float("inf")
    return (moment if moment.tzinfo else moment.replace(tzinfo=timezone.utc)).timestamp()


class Session:
    def __init__(self, log: Log) -> None:
        self.path = log.path
        memory = log.memory
        self.app: str | None = memory.get("app")
        self.repository: str | None = memory.get("repository")
        # For each recent line: the subagent it belongs to, and when the request after it could start.
        self.links: OrderedDict[str, Any] = OrderedDict(memory.get("links", ()))
        self.nested_triggers: dict[str | None, Any] = dict(memory.get("nested_triggers", ()))
        self.compacted: set[str | None] = set(memory.get("compacted", ()))
        # By the id of the subagent, or of the tool call that started it.
        self.agent_types: dict[str, Any] = dict(memory.get("agent_types", ()))
        self.replies: OrderedDict[str, Reply] = OrderedDict()
        for key, fields in memory.get("replies", ()):
            self.replies[key] = Reply(**fields, last_line=None)

    def memory(self) -> Json:
        replies = []
        for key, reply in list(self.replies.items())[-REPLIES_REMEMBERED:]:
            fields = {name: getattr(reply, name) for name in ("record", "start", "has_ended", "characters")}
            replies.append((key, fields))
        return {
            "app": self.app,
            "repository": self.repository,
            "links": list(self.links.items())[-LINKS_REMEMBERED:],
            "nested_triggers": list(self.nested_triggers.items()),
            "compacted": list(self.compacted),
            "agent_types": [(key, kind) for key, kind in self.agent_types.items() if kind],
            "replies": replies,
        }

    def follow(self, line: Json) -> tuple[Json, str | None, Any]:
        """The line or the one nested in it, its subagent, and the time of the line before it in its thread."""
        if self.app is None:
            self.app = names.folder_name(line.get("cwd"))
            self.repository = names.repository_name(line.get("cwd"))
        uuid = line.get("uuid")
        parent_agent, trigger = self.links.get(line.get("parentUuid") or line.get("logicalParentUuid") or "", NO_LINK)
        agent = line.get("agentId") or None
        if agent is None and line.get("isSidechain"):
            # Old versions give a subagent no id: it is known by the line that began its chain.
            agent = parent_agent or uuid
        if uuid:
            self.links[uuid] = agent, line.get("timestamp")
            if len(self.links) > MOST_KEPT:
                self.links.popitem(last=False)
        if line.get("subtype") in COMPACTIONS:
            self.compacted.add(agent)

        data = line.get("data")
        if not isinstance(data, dict) or not isinstance(data.get("message"), dict):
            return line, agent, trigger
        nested, agent = data["message"], data.get("agentId")
        trigger = self.nested_triggers.get(agent)
        self.nested_triggers[agent] = nested.get("timestamp")
        return nested, agent, trigger

    def reply_in(self, number: int, text: bytes) -> Reply | None:
        line = parse_line(text)
        entry, agent, trigger = self.follow(line)
        message = entry.get("message")
        if entry.get("type") != "assistant" or not isinstance(message, dict):
            return None
        usage = message.get("usage")
        if usage is None or message.get("model") == "<synthetic>":
            return None
        check_counts(usage)
        if b'"subagent_type"' in text:
            for block in content_of(text):
                self.agent_types[dig(block, "id")] = dig(block, "input", "subagent_type")

        timestamp = entry.get("timestamp") or line.get("timestamp")
        start, triggered = seconds_of(timestamp), seconds_of(trigger)
        # A line is logged as the answer arrives. The line before it is nearer the request's start.
        if 0 <= start - triggered <= LONGEST_WAIT_SECONDS:
            timestamp, start = trigger, triggered
        record = {
            "id": message.get("id"),
            "request_id": entry.get("requestId") or (None if message.get("id") else entry.get("uuid")),
            "model": message.get("model"),
            "usage": usage,
            "diagnostics": message.get("diagnostics"),
            "timestamp": timestamp,
            "app": self.app,
            # A fork's copies of earlier calls belong to the session that made them.
            "conversation": dig(line.get("forkedFrom"), "sessionId") or line.get("sessionId"),
            "agent": agent,
            "release": line.get("version"),
            "compacted": agent in self.compacted or None,
            "tags": names.tags(self.repository, line.get("gitBranch"), agent and self.type_of(agent, line)),
        }
        self.compacted.discard(agent)
        has_ended = message.get("stop_reason", "not logged") is not None
        is_final = has_ended and (usage.get("output_tokens") or 0) > LARGEST_PLACEHOLDER
        return Reply(record, start, has_ended, 0 if is_final else characters_in(text), number)

    def type_of(self, agent: str, line: Json) -> Any:
        if agent not in self.agent_types:
            self.agent_types[agent] = self.type_on_file(agent)
        started_as = self.agent_types.get(line.get("parentToolUseID") or "")
        return self.agent_types[agent] or line.get("attributionAgent") or started_as

    def type_on_file(self, agent: str) -> Any:
        """A small file lies beside each subagent's own log, in a folder that is named after the session's."""
        if self.path is None or not re.fullmatch(r"[\w-]+", agent):
            return None
        for folder in (self.path.parent, self.path.with_suffix("") / "subagents"):
            with suppress(OSError, Problem):
                return parse((folder / f"agent-{agent}.meta.json").read_bytes()).get("agentType")
        return None


def check_counts(usage: Any) -> None:
    """A line's counts are compared with those of the call's other lines, before the server sees any."""
    if not isinstance(usage, dict):
        raise Problem("usage must be an object")
    for key in ("output_tokens", *PROMPT_KEYS):
        count = usage.get(key)
        if count is not None and (type(count) not in (int, float) or count < 0):
            raise Problem(f"usage.{key} must be a whole number ≥ 0")


def read(lines: Lines, log: Log) -> Iterator[Found]:
    session = Session(log)
    replies = session.replies
    for number, text in lines:
        try:
            reply = session.reply_in(number, text)
        except Problem as problem:
            yield Found(number, problem)
            continue
        except (TypeError, OverflowError):
            yield Found(number, Problem("an id or a time is of the wrong type"))
            continue
        if reply is None:
            continue
        key = str(reply.record["id"] or reply.record["request_id"] or number)
        if key in replies:
            replies[key].add(reply)
            continue
        replies[key] = reply
        if len(replies) > MOST_KEPT:
            yield from replies.popitem(last=False)[1].found()
    for reply in replies.values():
        yield from reply.found()
    log.memory = session.memory()


READER = Reader("claude-code", "Claude Code", places, lines=Form(claims, read))
