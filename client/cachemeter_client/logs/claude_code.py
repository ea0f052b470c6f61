"""Claude Code's session logs. A call is logged once for each content block, and may be nested in a
subagent's progress line."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from typing import Any, TypedDict

from cachemeter_client.logs import names
from cachemeter_client.logs.lines import Unopened, opened, parse, parser_for
from cachemeter_client.logs.shape import Form, Found, Json, Lines, Log, Place, Problem, Reader, dig, folder_from

OWN_TYPES = ("summary", "file-history-snapshot", "queue-operation")
# Other agents have these too.
COMMON_TYPES = ("assistant", "user", "progress")
COMPACTIONS = ("compact_boundary", "microcompact_boundary")
PROMPT_KEYS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
COUNT_KEYS = (*PROMPT_KEYS, "output_tokens")
# A line older than this did not start the request that follows it.
LONGEST_WAIT = timedelta(minutes=30)
EPOCH, NEVER = (datetime(year, 1, 1, tzinfo=timezone.utc) for year in (1970, 9999))
# Text averages four. A line without text is judged by its count: placeholders in real logs stay under 30.
MOST_CHARACTERS_PER_TOKEN, LARGEST_PLACEHOLDER = 8, 30
# How many of the latest lines and replies are kept while a file is read, and between runs.
MOST_KEPT, LINKS_REMEMBERED, REPLIES_REMEMBERED = 5000, 40, 4
NUMBERS = (int, float)
READS_Z = sys.version_info >= (3, 11)
NO_LINK = (None, None)


class Message(TypedDict, total=False):
    id: Any
    model: Any
    usage: Any
    diagnostics: Any
    content: Unopened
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
    """A call, from those of its lines that have been read. Its labels are those of the earliest."""

    record: Json
    has_ended: bool = False
    # Counted only in lines whose output count may be a placeholder.
    characters: int = 0
    start: datetime = NEVER
    # None if an earlier run read all of its lines.
    last_line: int | None = None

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
        record = self.record.copy()
        record["usage"] = without_lone_pass(record["usage"])
        if self.has_placeholder():
            record["unfinished"] = True
        return Found(last_line, record)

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


def moment_of(timestamp: Any) -> datetime:
    """NEVER if it cannot be told."""
    try:
        if type(timestamp) is not str:
            return EPOCH + timedelta(seconds=timestamp / 1000 if timestamp >= 1e11 else timestamp)
        moment = datetime.fromisoformat(timestamp if READS_Z else timestamp.replace("Z", "+00:00"))
    except (TypeError, ValueError, OverflowError):
        return NEVER
    return moment if moment.tzinfo else moment.replace(tzinfo=timezone.utc)


class Session:
    def __init__(self, log: Log) -> None:
        self.path = log.path
        memory = log.memory
        self.app: str | None = memory.get("app")
        self.repository: str | None = memory.get("repository")
        # For each recent line: the subagent it belongs to, and when the request after it could start.
        self.links: dict[str, Any] = dict(memory.get("links", ()))
        self.nested_triggers: dict[str | None, Any] = dict(memory.get("nested_triggers", ()))
        self.compacted: set[str | None] = set(memory.get("compacted", ()))
        # By the id of the subagent, or of the tool call that started it.
        self.agent_types: dict[str, Any] = dict(memory.get("agent_types", ()))
        self.replies: dict[Any, Reply] = {}
        for key, fields in memory.get("replies", ()):
            self.replies[key] = Reply(**fields, start=moment_of(fields["record"]["timestamp"]))

    def memory(self) -> Json:
        replies = []
        for key, reply in list(self.replies.items())[-REPLIES_REMEMBERED:]:
            fields = {name: getattr(reply, name) for name in ("record", "has_ended", "characters")}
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

    def read_line(self, number: int, text: bytes) -> None:
        line = parse_line(text)
        if self.app is None:
            self.app = names.folder_name(line.get("cwd"))
            self.repository = names.repository_name(line.get("cwd"))
        agent, trigger = self.follow(line)
        entry, data = line, line.get("data")
        if type(data) is dict and type(data.get("message")) is dict:
            entry, agent = data["message"], data.get("agentId")
            trigger = self.nested_triggers.get(agent)
            self.nested_triggers[agent] = entry.get("timestamp")
        if entry.get("type") != "assistant":
            return
        message = entry.get("message")
        if type(message) is not dict or message.get("usage") is None or message.get("model") == "<synthetic>":
            return
        if text.find(b'"subagent_type"') >= 0:
            for block in content_of(message):
                self.agent_types[dig(block, "id")] = dig(block, "input", "subagent_type")

        key = message.get("id") or entry.get("requestId") or entry.get("uuid") or number
        reply = self.replies.get(key) or Reply({"id": message.get("id")})
        if message["usage"] != reply.record.get("usage"):
            check_counts(message["usage"])
        timestamp = entry.get("timestamp") or line.get("timestamp")
        start, triggered = moment_of(timestamp), moment_of(trigger)
        # A line is logged as the answer arrives. The line before it is nearer the request's start.
        if triggered <= start and start - triggered <= LONGEST_WAIT:
            timestamp, start = trigger, triggered
        if start < reply.start or "timestamp" not in reply.record:
            self.label(reply.record, line, agent)
            reply.record["timestamp"], reply.start = timestamp, start
        if agent in self.compacted:
            reply.record["compacted"] = True
            self.compacted.remove(agent)
        if not message.get("id"):
            reply.record["request_id"] = entry.get("requestId") or entry.get("uuid")
        reply.add(entry, message)
        reply.last_line = number
        self.replies[key] = reply

    def follow(self, line: Json) -> tuple[str | None, Any]:
        """The line's subagent, and the time of the line before it in its thread."""
        uuid = line.get("uuid")
        parent_agent, trigger = self.links.get(line.get("parentUuid") or line.get("logicalParentUuid") or "", NO_LINK)
        agent = line.get("agentId") or None
        if agent is None and line.get("isSidechain"):
            # Old versions give a subagent no id: it is known by the line that began its chain.
            agent = parent_agent or uuid
        if uuid:
            self.links[uuid] = agent, line.get("timestamp")
        if line.get("subtype") in COMPACTIONS:
            self.compacted.add(agent)
        return agent, trigger

    def label(self, record: Json, line: Json, agent: str | None) -> None:
        record["app"], record["agent"], record["release"] = self.app or "claude-code", agent, line.get("version")
        record["conversation"] = line.get("sessionId")
        if "forkedFrom" in line:  # a fork's copies of earlier calls belong to the session that made them
            record["conversation"] = dig(line, "forkedFrom", "sessionId") or line.get("sessionId")
        record["tags"] = names.tags(self.repository, line.get("gitBranch"), agent and self.type_of(agent, line))

    def forget_old_lines(self) -> Iterator[Found]:
        """So that memory stays flat in a file of any length."""
        self.links = dict(list(self.links.items())[-MOST_KEPT:])
        yield from self.found(list(self.replies)[:-MOST_KEPT])

    def found(self, keys: list[Any]) -> Iterator[Found]:
        for key in keys:
            reply = self.replies.pop(key)
            if reply.last_line is not None:
                yield reply.found(reply.last_line)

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
    for key in COUNT_KEYS:
        count = usage.get(key)
        if count is not None and (type(count) not in NUMBERS or count < 0):
            raise Problem(f"usage.{key} must be a whole number ≥ 0")


def read(lines: Lines, log: Log) -> Iterator[Found]:
    session, next_clearing = Session(log), MOST_KEPT
    for number, text in lines:
        try:
            session.read_line(number, text)
        except Problem as problem:
            yield Found(number, problem)
        except TypeError:
            yield Found(number, Problem("an id is of the wrong type"))
        if number >= next_clearing:
            next_clearing = number + MOST_KEPT
            yield from session.forget_old_lines()
    log.memory = session.memory()
    yield from session.found(list(session.replies))


READER = Reader("claude_code", "Claude Code", places, lines=Form(claims, read), resumes=True)
