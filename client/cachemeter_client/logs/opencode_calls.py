"""One of OpenCode's assistant messages as a record. Its database, its older files and its exports all hold these."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from cachemeter_client.logs import names
from cachemeter_client.logs.fields import COPY_DELAY, content_id, count, moment, required_moment, text, usage_block
from cachemeter_client.logs.shape import Json, Problem, dig

COUNTS = ("input", "output", "reasoning", "cache.read", "cache.write")
# The earliest versions in which each change was seen.
INPUT_LEAVES_OUT_CACHE = (1, 0, 98)
OUTPUT_LEAVES_OUT_REASONING = (1, 14)

ZEN = "opencode"
# OpenCode's names for sellers that the server knows by another.
PROVIDERS = {"azure-cognitive-services": "azure", "github-copilot-enterprise": "github-copilot", "novita-ai": "novita"}
# A subscription's calls are priced as they would be through the same seller's API.
PLAN = re.compile(r"-coding-plan$")
# Zen resells these at or near their makers' prices.
PRICED_BY_MAKER = re.compile(r"(claude|gpt|gemini|grok)-(?!.*-free$)")
# Claude's writes get lost on the way through these.
HIDE_WRITES = ("github-copilot", "openrouter")


@dataclass(frozen=True)
class Session:
    id: str | None = None
    # For a subagent, the session that its user started.
    root_id: str | None = None
    created: Any = None
    # Of the OpenCode that created it. A later one may have gone on with it.
    version: str | None = None
    folder: Any = None
    repository: Any = None
    branch: Any = None

    @property
    def version_numbers(self) -> tuple[int, ...] | None:
        found = re.match(r"(\d{1,4})\.(\d{1,4})\.(\d{1,4})$", self.version or "")
        return tuple(map(int, found.groups())) if found else None


def root_of(session_id: str, parent_of: Callable[[str], Any]) -> str | None:
    """A subagent can start subagents. None for a session that has no parent."""
    line = [session_id]
    while (parent := text(parent_of(line[-1]))) and parent not in line:
        line.append(parent)
    return line[-1] if len(line) > 1 else None


def counts_of(message: Json) -> tuple[int, ...]:
    """All are 0 until the reply has ended, and if it failed."""
    return tuple(count(message, f"tokens.{name}") for name in COUNTS)


def is_summary(message: Json) -> bool:
    return message.get("summary") is True


def model_of(message: Json) -> Any:
    return message.get("modelID") or dig(message, "model", "id")


def provider_of(message: Json) -> str | None:
    stated = text(message.get("providerID") or dig(message, "model", "providerID"))
    if stated is None or (stated == ZEN and PRICED_BY_MAKER.match(str(model_of(message)))):
        return None
    return PROVIDERS.get(stated, PLAN.sub("", stated))


def reports_claudes_counts(message: Json) -> bool:
    return "claude" in str(model_of(message)) and provider_of(message) not in HIDE_WRITES


def input_includes_cache(message: Json, session: Session) -> bool:
    """Early versions kept each provider's own count, and only Anthropic's and Bedrock's leave the cache out."""
    version, provider = session.version_numbers, provider_of(message)
    if version is None or version >= INPUT_LEAVES_OUT_CACHE or count(message, "tokens.total"):
        return False
    if reports_claudes_counts(message) or provider == "amazon-bedrock" or count(message, "tokens.cache.write"):
        return False
    return count(message, "tokens.input") >= count(message, "tokens.cache.read")


def output_includes_reasoning(message: Json, session: Session) -> bool:
    fresh, output, reasoning, read, write = counts_of(message)
    beyond_output = count(message, "tokens.total") - fresh - read - write - output
    if beyond_output in (0, reasoning):
        return beyond_output == 0
    is_newer_form = "modelID" not in message
    if reasoning > output or is_newer_form or (session.version_numbers or ()) >= OUTPUT_LEAVES_OUT_REASONING:
        return False
    is_googles_api = provider_of(message) in ("google", "google-vertex", None)
    return not (is_googles_api and "gemini" in str(model_of(message)))


def usage_of(message: Json, session: Session) -> Json:
    fresh, output, reasoning, read, write = counts_of(message)
    if input_includes_cache(message, session):
        fresh -= read
    if not output_includes_reasoning(message, session):
        output += reasoning
    is_write_known = write or reports_claudes_counts(message)
    return usage_block(model_of(message), fresh, read, write if is_write_known else None, output)


def record_of(message: Json, session: Session, follows_summary: bool) -> Json | None:
    counts = counts_of(message)
    if not any(counts):
        return None
    start = required_moment(dig(message, "time", "created"), "time.created")
    # A fork gives its copies of messages new ids, and keeps their times.
    call_id = content_id("opencode", start.isoformat(), *counts)
    opened = moment(session.created)
    if opened is None or start < opened:
        start += COPY_DELAY

    agent, agent_type = None, None
    if is_summary(message):
        # It is asked for with a prompt of its own, so it continues no thread.
        agent, agent_type = f"compaction-{call_id[-8:]}", "compaction"
    elif session.root_id:
        agent, agent_type = session.id, message.get("agent") or message.get("mode")
    folder = session.folder or dig(message, "path", "cwd")
    # Outside git, the root is "/", which has no name.
    repository = names.folder_name(session.repository or dig(message, "path", "root")) or names.folder_name(folder)
    return {
        "id": call_id,
        "model": model_of(message),
        "provider": provider_of(message),
        "usage": usage_of(message, session),
        "timestamp": start.isoformat(),
        "app": names.folder_name(folder),
        "conversation": session.root_id or session.id,
        "agent": agent,
        "release": session.version,
        "tags": names.tags(repository, session.branch, agent_type),
        "compacted": (follows_summary and not is_summary(message)) or None,
    }


class Thread:
    """Is shown one session's messages, in order."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.follows_summary = False

    def result_of(self, message: Json) -> Json | Problem | None:
        try:
            record = record_of(message, self.session, self.follows_summary)
        except Problem as problem:
            return problem
        if record:
            self.follows_summary = is_summary(message) and not message.get("error")
        return record
