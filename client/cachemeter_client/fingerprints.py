"""Keyed hashes and sizes of a prompt's parts, and the link from a call to the one that it extends.

docs/fingerprints.md specifies them, and client/fingerprint-vectors.json holds every client to it.
"""

import hmac
import uuid
from collections import OrderedDict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from cachemeter_client import blocks
from cachemeter_client.blocks import BYTES_PER_TOKEN
from cachemeter_client.canonical import Canonical
from cachemeter_client.prompt import Json, Prompt, listed
from cachemeter_client.threads import held_conversation, previous_response

VERSION = 2
HASH_DIGITS, KEY_ID_DIGITS = 24, 8
REMEMBERED = 10_000


@dataclass
class Held:
    """What a provider holds under a response's id, for a later request to carry on from."""

    conversation: str | None
    # Of the tools, system prompt and memory. Empty if this process never saw them.
    segments: list[Json]
    # The hash of OpenAI's `instructions`, which each request gives anew.
    instructions: str


class Fingerprints:
    """Takes no lock, which a fork could leave held. A race can only lose a link."""

    def __init__(self, key: str, tool_names: bool = False) -> None:
        self.key, self.tool_names = key.encode(), tool_names
        self.key_id = self.hash_of([b"cachemeter key id"])[:KEY_ID_DIGITS]
        # A history's hash: its conversation. A response's id: what is held. A thread: its last history's length.
        self.recent: OrderedDict[Any, Any] = OrderedDict()

    def remember(self, key: Any, value: Any) -> None:
        self.recent.pop(key, None)
        self.recent[key] = value
        if len(self.recent) > REMEMBERED:
            with suppress(KeyError):
                self.recent.popitem(last=False)

    def hash_of(self, lines: list[bytes]) -> str:
        return hmac.digest(self.key, b"".join(lines), "sha256").hex()[:HASH_DIGITS]

    def segment(self, name: str, form: str, digest: str, size: int) -> Json:
        scheme = f"{VERSION}.{form}.{self.key_id}"
        return {"name": name, "scheme": scheme, "hash": digest, "tokens": size // BYTES_PER_TOKEN}

    def tools_segment(self, tools: list[Any], form: str) -> Json:
        lines, names = lines_of(tools, form), [blocks.tool_name(tool) for tool in tools[: blocks.MOST_TOOLS]]
        segment = self.segment("tools", form, self.hash_of(lines), sum(map(len, lines)))
        segment["blocks"] = blocks.tool_blocks(self.key, names, lines)
        if self.tool_names:
            segment["names"] = [blocks.printable(name) for name in names]
        return segment

    def system_segment(self, name: str, items: list[Any], form: str) -> Json:
        lines = lines_of(items, form)
        segment = self.segment(name, form, self.hash_of(lines), sum(map(len, lines)))
        return {**segment, "blocks": blocks.system_blocks(self.key, lines)}

    def fixed_segments(self, prompt: Prompt) -> list[Json]:
        segments = []
        if tools := prompt.loaded_tools():
            segments.append(self.tools_segment(tools, prompt.form))
        system, memory = prompt.system_and_memory()
        if system:
            segments.append(self.system_segment("system", system, prompt.form))
            if len(system) < len(prompt.system):  # so that moving a marker within it is no change
                segments[-1]["whole"] = self.hash_of(lines_of(prompt.system, prompt.form))
        if memory:
            segments.append(self.system_segment("memory", memory, prompt.form))
        return segments

    def instructions_hash(self, request: Mapping[str, Any]) -> str:
        return self.hash_of(lines_of(listed(request.get("instructions")), "responses"))

    def held_after(self, request: Mapping[str, Any], described: Json) -> Held:
        fixed = [segment for segment in described["segments"] if segment["name"] != "history"]
        return Held(described["conversation"], fixed, self.instructions_hash(request))

    def describe(self, request: Mapping[str, Any], prompt: Prompt, conversation: str | None, agent: str | None) -> Json:
        segments = self.fixed_segments(prompt)
        if held_id := held_conversation(request):
            return {"segments": segments, "conversation": conversation or held_id}
        previous = previous_response(request)
        if previous is None:
            return self.with_history(segments, prompt, conversation, agent)
        held = self.recent.get(previous)
        if held is None:  # a part of the prompt would look like a change from the whole
            return {"segments": [], "conversation": conversation or new_id()}
        segments = self.with_held_parts(segments, request, held)
        return {"segments": segments, "conversation": conversation or held.conversation or new_id()}

    def with_held_parts(self, segments: list[Json], request: Mapping[str, Any], held: Held) -> list[Json]:
        """Anthropic holds the tools and the system prompt. OpenAI holds only the system messages of the input."""
        if isinstance(request.get("thread"), Mapping):
            return held.segments
        if not held.segments or held.instructions != self.instructions_hash(request):
            return segments
        tools = [segment for segment in segments if segment["name"] == "tools"]
        return tools + [segment for segment in held.segments if segment["name"] != "tools"]

    def with_history(self, segments: list[Json], prompt: Prompt, conversation: str | None, agent: str | None) -> Json:
        lines = lines_of([message for message, _ in prompt.messages], prompt.form)
        if not lines:
            return {"segments": segments, "conversation": conversation}
        chain = self.hashes_of_prefixes(lines)
        if conversation is None:
            # Taken out, so that a second call that extends the same history starts a branch of its own.
            parents = (self.recent.pop(earlier, None) for earlier in reversed(chain[:-1]))
            conversation = next(filter(None, parents), None) or new_id()
            self.remember(chain[-1], conversation)

        sizes = [blocks.message_size(line) for line in lines]
        segment = self.segment("history", prompt.form, chain[-1], sum(sizes))
        segment |= {"count": len(lines), "blocks": blocks.history_blocks(self.key, lines, sizes)}
        length = min(previous_length(prompt.reply_starts(), self.recent.get((conversation, agent))), len(lines))
        if length:
            segment |= {"extends": chain[length - 1], "extends_count": length}
        self.remember((conversation, agent), len(lines))
        return {"segments": [*segments, segment], "conversation": conversation}

    def hashes_of_prefixes(self, lines: list[bytes]) -> list[str]:
        digest, chain = hmac.new(self.key, digestmod="sha256"), []
        for line in lines:
            digest.update(line)
            chain.append(digest.hexdigest()[:HASH_DIGITS])
        return chain


def lines_of(items: list[Any], form: str) -> list[bytes]:
    return list(map(Canonical(form).line, items))


def previous_length(reply_starts: list[int], remembered: int | None) -> int:
    """Of the thread's previous history, or 0. With several replies since our last call, another process made some."""
    if remembered is not None and sum(start >= remembered for start in reply_starts) <= 1:
        return remembered
    return max(reply_starts, default=0)


def new_id() -> str:
    return f"auto-{uuid.uuid4().hex[:16]}"
