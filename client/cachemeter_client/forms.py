"""Where each provider's request body keeps its tools, system prompt and messages."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from cachemeter_client.canonical import camel_cased, is_cache_point
from cachemeter_client.spelling import plain

Json = dict[str, Any]
MARKER = "cache_control"
CHAT_ROLES = ("developer", "tool", "function")


class Body(NamedTuple):
    tools: list[Any]
    system: list[Any]
    # Each message, and its content blocks.
    messages: list[tuple[Json, list[Any]]]


def listed(value: Any) -> list[Any]:
    """Never iterates anything else, because that could use up a generator that the SDK needs."""
    if isinstance(value, str):
        return [{"type": "text", "text": value}] if value else []
    return [plain(item) for item in value] if isinstance(value, list | tuple) else []


def form_of(request: Mapping[str, Any]) -> str:
    """A guess, for callers that do not know which API the body is for."""
    if "contents" in request:
        return "gemini"
    if "messages" not in request:
        return "converse" if "modelId" in request else "responses"
    messages = listed(request["messages"])
    first = messages[0] if messages else {}
    is_untyped = any(isinstance(block, dict) and "type" not in block for block in listed(first.get("content")))
    if request.keys() & {"modelId", "toolConfig", "inferenceConfig"}:
        return "converse"
    if is_untyped and not request.keys() & {"model", "tools"}:
        return "converse"
    if listed(request.get("system")):
        return "messages"
    has_chat_turns = first.get("role") == "system" or any(message.get("role") in CHAT_ROLES for message in messages)
    has_functions = any(isinstance(tool, Mapping) and "function" in tool for tool in listed(request.get("tools")))
    if has_chat_turns or has_functions:
        return "chat"
    is_claude = "claude" in str(request.get("model")) or "anthropic_version" in request
    return "messages" if is_claude else "chat"


def read_body(request: Mapping[str, Any], form: str) -> Body:
    if form == "gemini":
        return read_gemini(request)
    if form == "converse":
        return read_converse(request)
    given = request.get("messages") or request.get("input")
    entries = [{"role": "user", "content": given}] if isinstance(given, str) else listed(given)
    messages = [(entry, content_of(entry)) for entry in entries]
    system = listed(request.get("system")) or listed(request.get("instructions"))
    return Body(listed(request.get("tools")), system, messages)


def content_of(message: Json) -> list[Any]:
    """Gateways take a marker on a message for one on its last block."""
    blocks = listed(message.get("content"))
    if message.get(MARKER) and blocks and isinstance(blocks[-1], Mapping):
        blocks[-1] = {**blocks[-1], MARKER: message[MARKER]}
    return blocks


def read_gemini(request: Mapping[str, Any]) -> Body:
    body, tools = camel_cased(request), []
    for group in listed(body.get("tools")):
        others = {key: value for key, value in camel_cased(group).items() if value is not None}
        tools += listed(others.pop("functionDeclarations", None))
        if others:
            tools.append(others)
    instruction = plain(body.get("systemInstruction"))
    system = listed(instruction.get("parts")) if isinstance(instruction, Mapping) else []
    return Body(tools, system, [(entry, listed(entry.get("parts"))) for entry in listed(body.get("contents"))])


def read_converse(request: Mapping[str, Any]) -> Body:
    """Each `cachePoint` becomes a marker on the block before it, as the other forms have it."""
    so_far: list[Json] = []

    def without_cache_points(blocks: Any) -> list[Json]:
        start = len(so_far)
        for block in listed(blocks):
            if not is_cache_point(block):
                so_far.append(dict(block))
            elif so_far:
                so_far[-1][MARKER] = {**block["cachePoint"], "type": "ephemeral"}
        return so_far[start:]

    tools = without_cache_points((request.get("toolConfig") or {}).get("tools"))
    system = without_cache_points(request.get("system"))
    messages = [(entry, without_cache_points(entry.get("content"))) for entry in listed(request.get("messages"))]
    return Body(tools, system, messages)
