"""Puts cache markers on an Anthropic request."""

from collections.abc import Mapping
from typing import Any

from cachemeter_client.prompt import MARKER, Json, listed, marker_of, markers_in

MOST_MARKERS = 4
UNMARKABLE = ("thinking", "redacted_thinking")


def with_cache_markers(
    request: Mapping[str, Any], *, ttl: str = "5m", memory: str | None = None, history: bool = False
) -> Json:
    """A copy of the request with its last tool, system prompt, memory and, if asked, history marked.

    `memory` becomes a last system block. Markers that are already there stay, and count toward the limit.
    """
    if ttl not in ("5m", "1h"):
        raise ValueError(f"ttl must be '5m' or '1h', not {ttl!r}")
    result = dict(request)
    tools, system = copied(request.get("tools")), copied(request.get("system"))
    remembered = copied(memory)
    messages = [(message, copied(message.get("content"))) for message in copied(request.get("messages"))]
    conversation = [block for _, blocks in messages for block in blocks]

    # In prompt order. A marker on the request itself stands for one on the last block.
    blocks = [*tools, *system, *remembered, *conversation, result]
    # By worth: a later marker covers all before it, and the tools alone are the least likely to be needed.
    wanted = [conversation[-len(messages[-1][1]) :] if history and messages and not marker_of(result) else []]
    for part in (*wanted, system, remembered, tools):
        markable = list(filter(is_markable, part))
        if markable and not any(map(marker_of, part)) and count_markers(blocks) < MOST_MARKERS:
            chosen = allowed_ttl(blocks, markable[-1], ttl)
            markable[-1][MARKER] = {"type": "ephemeral", **({"ttl": "1h"} if chosen == "1h" else {})}

    if tools:
        result["tools"] = tools
    if system or remembered:
        result["system"] = system + remembered
    if history and messages:
        result["messages"] = [*request["messages"][:-1], {**messages[-1][0], "content": messages[-1][1]}]
    return result


def copied(value: Any) -> list[Json]:
    return [dict(block) for block in listed(value)]


def is_markable(block: Json) -> bool:
    """A deferred tool is not in the prompt, and Anthropic refuses a marker on it."""
    return block.get("type") not in UNMARKABLE and block.get("text") != "" and block.get("defer_loading") is not True


def count_markers(blocks: list[Json]) -> int:
    return sum(len(markers_in(block)) for block in blocks)


def allowed_ttl(blocks: list[Json], block: Json, wanted: str) -> str:
    """Every 1h marker must come before every 5m one."""
    position = next(index for index, other in enumerate(blocks) if other is block)
    before, after = (
        {marker.get("ttl", "5m") for other in side if (marker := marker_of(other))}
        for side in (blocks[:position], blocks[position + 1 :])
    )
    return "1h" if "1h" in after else "5m" if "5m" in before else wanted
