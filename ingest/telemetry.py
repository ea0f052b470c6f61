"""A coding agent reports a call twice: live in its telemetry, and in its log. This tells the two apart."""

import re

from ingest.call import Call

CLAUDE_CODE, CODEX = SOURCES = ("Claude Code", "Codex")
SOURCE_OF_AGENT = {"claude_code": CLAUDE_CODE, "codex": CODEX}
# Begins an id that was made from an event's content, because the event had none.
EVENT_ID = "event:"
# Begins the `agent` of a subagent that Claude Code's telemetry names only by its kind.
SUBAGENT_KIND = "agent:"
# Claude Code makes one up for each installation.
ANONYMOUS_USER = re.compile(r"[0-9a-f]{64}")

SessionKey = tuple[str, int, int]


def is_telemetry(call: Call) -> bool:
    return call.source in SOURCES


def lacks_ids(call: Call) -> bool:
    """Whether it is telemetry that only its session and its counts can join to a log."""
    return is_telemetry(call) and has_event_id(call)


def has_event_id(call: Call) -> bool:
    return (call.id or call.request_id or "").startswith(EVENT_ID)


def restore_source(call: Call) -> None:
    """An export names no source. Without one, an exported event would be taken for a log's call, and never join it."""
    if has_event_id(call):
        call.source = SOURCE_OF_AGENT.get(call.coding_agent or "")


def is_logged(call: Call) -> bool:
    return bool(call.coding_agent and call.conversation and not call.source)


def session_key(call: Call) -> SessionKey | None:
    """What both routes agree on. A log's output count may be a placeholder."""
    return (call.conversation, call.prompt, call.read) if call.conversation else None


def names_only_a_kind(call: Call) -> bool:
    """Whether the call's `agent` is shared by all subagents of its kind, or all side calls with its purpose."""
    if call.agent is None or not (call.coding_agent or is_telemetry(call)):
        return False
    return call.agent.startswith(SUBAGENT_KIND) or is_side_call(call)


def is_side_call(call: Call) -> bool:
    """Such as one that writes a summary or a title. Its `agent` is its purpose."""
    return call.coding_agent == "claude_code" and call.agent == (call.tags or {}).get("agent_type", "")


def names_nobody(call: Call) -> bool:
    return is_telemetry(call) and bool(ANONYMOUS_USER.fullmatch(call.user or ""))
