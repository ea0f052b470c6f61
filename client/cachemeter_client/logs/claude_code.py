"""Claude Code's session logs. A call is logged once for each content block, and may be nested in a
subagent's progress line."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, TypedDict

from cachemeter_client.logs import names
from cachemeter_client.logs.claude_replies import Reply, check_counts, content_of
from cachemeter_client.logs.lines import Unopened, parse, parser_for
from cachemeter_client.logs.shape import Form, Found, Json, Lines, Log, Place, Problem, Reader, dig, folder_from

OWN_TYPES = ("summary", "file-history-snapshot", "queue-operation")
# Other agents have these too.
COMMON_TYPES = ("assistant", "user", "progress")
COMPACTIONS = ("compact_boundary", "microcompact_boundary")
# How many of the latest lines and replies are kept while a file is read, and between runs.
MOST_KEPT, LINKS_REMEMBERED, REPLIES_REMEMBERED = 5000, 40, 4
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
        self.last_tagged: tuple[Any, ...] = ()
        self.last_tags: dict[str, str] = {}
        self.replies: dict[Any, Reply] = {}
        for key, fields in memory.get("replies", ()):
            self.replies[key] = Reply(**fields)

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
        if reply.start_from(entry.get("timestamp") or line.get("timestamp"), trigger):
            self.label(reply.record, line, agent)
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
        tagged = self.repository, line.get("gitBranch"), agent and self.type_of(agent, line)
        if tagged != self.last_tagged:
            self.last_tagged, self.last_tags = tagged, names.tags(*tagged)
        record["tags"] = self.last_tags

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
