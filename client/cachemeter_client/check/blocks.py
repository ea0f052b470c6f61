"""Cuts a request body into the blocks that a provider caches, in their order."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from cachemeter_client.blocks import tool_name
from cachemeter_client.canonical import Canonical
from cachemeter_client.check.tokens import json_tokens, text_tokens
from cachemeter_client.forms import Body, listed
from cachemeter_client.markers import UNMARKABLE
from cachemeter_client.prompt import SYSTEM_ROLES, breakpoint_of, is_from_the_model, marker_of
from cachemeter_client.threads import is_continued

TOOL_BLOCKS = ("tool_use", "tool_result")


class Keys(NamedTuple):
    tools: str = "tools"
    system: str = "system"
    messages: str = "messages"
    content: str = "content"


KEYS = {
    "responses": Keys(system="instructions", messages="input"),
    "gemini": Keys(system="systemInstruction.parts", messages="contents", content="parts"),
    "converse": Keys(tools="toolConfig.tools"),
}


@dataclass(frozen=True, slots=True)
class Block:
    place: str
    # "tools", "system" or "messages".
    part: str
    # Its words, and the canonical JSON of whatever else it has.
    text: str
    tokens: int
    role: str = ""
    is_reply: bool = False
    # The TTL of each of Anthropic's markers on it.
    ttls: tuple[str, ...] = ()
    has_breakpoint: bool = False
    # One of TOOL_BLOCKS, "thinking" or "".
    kind: str = ""
    # It carries on the tool result that the block before it began.
    is_inner: bool = False
    tool_name: str = ""


def ttls_of(*holders: Any) -> tuple[str, ...]:
    return tuple(str(marker.get("ttl") or "5m") for holder in holders if (marker := marker_of(holder)) is not None)


class BlockReader:
    """Reads each message once, since every request repeats the ones before it."""

    def __init__(self, form: str) -> None:
        self.form, self.keys, self.canonical = form, KEYS.get(form, Keys()), Canonical(form)
        self.known: dict[tuple[str, str, str], list[Block]] = {}

    def read(self, request: Mapping[str, Any], body: Body) -> list[Block]:
        blocks = []
        for index, tool in enumerate(body.tools):
            if self.form != "messages" or tool.get("defer_loading") is not True:
                blocks += self.read_tool(f"{self.keys.tools}[{index}]", tool)
        for index, block in enumerate(body.system):
            blocks += self.read_block(f"{self.keys.system}[{index}]", "system", block, "")
        part = "messages" if is_continued(request) else "system"
        for index, (message, content) in enumerate(body.messages):
            if message.get("role") not in SYSTEM_ROLES:
                part = "messages"
            place = f"{self.keys.messages}[{index}]"
            # In Converse, a marker on the last block can stand in the next message.
            key = (place, part, repr((message, content[-1:]) if self.form == "converse" else message))
            if key not in self.known:
                self.known[key] = self.read_message(place, part, message, content)
            blocks += self.known[key]
        return blocks

    def read_tool(self, place: str, tool: Mapping[str, Any]) -> list[Block]:
        key = (place, "tools", repr(tool))
        if key not in self.known:
            text, ttls = self.json_without(tool), ttls_of(tool, tool.get("function"))
            self.known[key] = [Block(place, "tools", text, text_tokens(text), ttls=ttls, tool_name=tool_name(tool))]
        return self.known[key]

    def read_message(self, place: str, part: str, message: Mapping[str, Any], content: list[Any]) -> list[Block]:
        content_key = self.keys.content
        if not content and isinstance(message.get("output"), str | list | tuple):
            content_key, content = "output", listed(message["output"])
        # What the message has beside its content, such as tool calls, goes with its first block.
        heading = self.json_without(message, "role", content_key)
        blocks = []
        for index, block in enumerate(content):
            blocks += self.read_block(f"{place}.{content_key}[{index}]", part, block, "" if index else heading)
        if not blocks:
            blocks = [Block(place, part, heading, json_tokens(heading), ttls=ttls_of(message))]
        role = str(message.get("role") or "user")
        if role == "tool":
            blocks = [replace(block, kind="tool_result") for block in blocks]
        return [replace(block, role=role, is_reply=is_from_the_model(dict(message))) for block in blocks]

    def read_block(self, place: str, part: str, block: Mapping[str, Any], heading: str) -> list[Block]:
        kind = block.get("type")
        if kind == "tool_result" and listed(block.get("content")):
            return self.read_tool_result(place, part, block, heading)
        words = block.get("text")
        if isinstance(words, str):
            text = heading + words + self.json_without(block, "text", "type")
            tokens = text_tokens(text)
        else:
            own_text = self.json_without(block)
            text, tokens = heading + own_text, text_tokens(heading) + json_tokens(own_text)
        if kind in UNMARKABLE:
            return [Block(place, part, text, tokens, kind="thinking")]
        has_breakpoint = breakpoint_of(block) is not None
        kind = kind if kind in TOOL_BLOCKS else ""
        return [Block(place, part, text, tokens, ttls=ttls_of(block), has_breakpoint=has_breakpoint, kind=kind)]

    def read_tool_result(self, place: str, part: str, result: Mapping[str, Any], heading: str) -> list[Block]:
        """As the blocks inside it, since each of those can have a marker."""
        heading += self.json_without(result, "content")
        inside = listed(result["content"])
        blocks = []
        for index, block in enumerate(inside):
            inner_place = f"{place}.content[{index}]" if len(inside) > 1 else place
            for inner in self.read_block(inner_place, part, block, "" if index else heading):
                blocks.append(replace(inner, kind="tool_result", is_inner=index > 0))
        blocks[-1] = replace(blocks[-1], ttls=blocks[-1].ttls + ttls_of(result))
        return blocks

    def json_without(self, value: Mapping[str, Any], *keys: str) -> str:
        text = self.canonical.text({key: member for key, member in value.items() if key not in keys})
        return text if text and text != "{}" else ""
