"""A request's prompt in the order that providers cache it: tools, system, memory, history."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from cachemeter_client.canonical import TEXT_TYPES
from cachemeter_client.forms import MARKER as MARKER
from cachemeter_client.forms import Json as Json
from cachemeter_client.forms import form_of, read_body
from cachemeter_client.forms import listed as listed
from cachemeter_client.spelling import plain as plain
from cachemeter_client.threads import is_continued

BREAKPOINT = "prompt_cache_breakpoint"
SYSTEM_ROLES = ("system", "developer")


def marker_of(block: Any) -> Any:
    marker = block.get(MARKER) if isinstance(block, Mapping) else None
    return marker if isinstance(marker, Mapping) else None


def markers_in(block: Any) -> list[Any]:
    """A tool's result can have markers inside it."""
    is_result = isinstance(block, dict) and block.get("type") == "tool_result"
    inner = listed(block.get("content")) if is_result else []
    return [marker for one in (*inner, block) if (marker := marker_of(one))]


def breakpoint_of(block: Any) -> Any:
    """OpenAI's marker."""
    marker = block.get(BREAKPOINT) if isinstance(block, Mapping) else None
    return marker if isinstance(marker, Mapping) else None


def unmarked(block: Any) -> Any:
    """Markers move from call to call, and are no part of what is cached. A tool's result can have them inside."""
    if not isinstance(block, Mapping):
        return block
    if MARKER in block or BREAKPOINT in block:
        block = {key: value for key, value in block.items() if key not in (MARKER, BREAKPOINT)}
    for key in ("content", "output"):
        if isinstance(block.get(key), list | tuple):
            block = {**block, key: [unmarked(inner) for inner in listed(block[key])]}
    return block


def as_if_a_string(blocks: list[Any]) -> list[Any]:
    """A string has to become a list of one block to carry a marker. This spells the two alike."""
    block = unmarked(blocks[0]) if len(blocks) == 1 else None
    if not isinstance(block, Mapping) or block.keys() != {"type", "text"} or block["type"] not in TEXT_TYPES:
        return blocks
    markers = {key: blocks[0][key] for key in (MARKER, BREAKPOINT) if key in blocks[0]}
    return [{"type": "text", "text": block["text"], **markers}]


def respelled(message: Json, blocks: list[Any]) -> tuple[Json, list[Any]]:
    if isinstance(message.get("output"), str | list | tuple):
        message = {**message, "output": as_if_a_string(listed(message["output"]))}
    return message, as_if_a_string(blocks)


def breakpoints_in(message: Json, blocks: list[Any]) -> list[Any]:
    return [marker for block in blocks + listed(message.get("output")) if (marker := breakpoint_of(block))]


def fallback(value: Any) -> Any:
    return plain(value) if hasattr(value, "model_dump") else type(value).__name__


# Keys are not sorted: their order on the wire is part of the prompt.
serialized = json.JSONEncoder(separators=(",", ":"), default=fallback, check_circular=False).encode


@dataclass
class Prompt:
    tools: list[Any]
    system: list[Any]
    # Each message, and its content blocks.
    messages: list[tuple[Json, list[Any]]]
    top_marker: Any
    breakpoints: list[Any]
    # The API that the body is for, or the framework whose own messages it holds.
    form: str

    @classmethod
    def of(cls, request: Mapping[str, Any], form: str | None = None, *, respell: bool = False) -> "Prompt":
        form = form or form_of(request)
        tools, system, messages = read_body(request, form)
        breakpoints = [marker for message in messages for marker in breakpoints_in(*message)]
        if respell:
            messages = [respelled(*message) for message in messages]
        # In a thread that the provider holds, even the first message comes after the history.
        while messages and messages[0][0].get("role") in SYSTEM_ROLES and not is_continued(request):
            system += messages.pop(0)[1]
        return cls(tools, system, messages, marker_of(request), breakpoints, form)

    @property
    def history_markers(self) -> list[Any]:
        inside = [marker for _, blocks in self.messages for block in blocks for marker in markers_in(block)]
        return inside + ([self.top_marker] if self.top_marker else [])

    @property
    def markers(self) -> list[Any]:
        return [marker for block in self.tools + self.system if (marker := marker_of(block))] + self.history_markers

    def loaded_tools(self) -> list[Any]:
        """Anthropic leaves a deferred tool out of the prompt until a search finds it."""
        if self.form != "messages":
            return self.tools
        return [tool for tool in self.tools if tool.get("defer_loading") is not True]

    def system_and_memory(self) -> tuple[list[Any], list[Any]]:
        """Memory is what lies between the system prompt's first marker and a later one."""
        marked = [index + 1 for index, block in enumerate(self.system) if marker_of(block)]
        end = len(self.system)
        if (marked or any(map(marker_of, self.tools))) and not self.history_markers:
            end = max(marked, default=0)  # what follows the last marker is free to change
        split = marked[0] if len(marked) > 1 else end
        return self.system[:split], self.system[split:end]

    def reply_starts(self) -> list[int]:
        """Where the model's turns begin. On the Responses API, one turn can be several items."""
        starts, was_reply = [], False
        for index, (message, _) in enumerate(self.messages):
            is_reply = is_from_the_model(message)
            if is_reply and not was_reply:
                starts.append(index)
            was_reply = is_reply
        return starts


def is_from_the_model(message: Json) -> bool:
    role, kind = message.get("role"), message.get("type")
    if role or not isinstance(kind, str):
        return role in ("assistant", "model")
    return not kind.endswith(("_output", "_response"))
