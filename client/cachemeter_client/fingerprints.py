"""Keyed hashes and sizes of a prompt's parts, and the link from a call to the one that it extends.

docs/fingerprints.md specifies them, and client/fingerprint-vectors.json holds every client to it.
"""

import hmac
import uuid
from collections import OrderedDict
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from cachemeter_client import blocks
from cachemeter_client.blocks import BYTES_PER_TOKEN
from cachemeter_client.canonical import Canonical
from cachemeter_client.prompt import Json, Prompt, listed
from cachemeter_client.threads import held_conversation, previous_response

VERSION = 2
HASH_DIGITS, KEY_ID_DIGITS = 24, 8
REMEMBERED, REMEMBERED_BLOCKS = 10_000, 200


@dataclass
class Held:
    """What a provider holds under a response's id, for a later request to carry on from."""

    conversation: str | None
    # Of the tools, system prompt and memory. Empty if this process never saw them.
    segments: list[Json]
    # The hash of OpenAI's `instructions`, which each request gives anew.
    instructions: str


class Link(NamedTuple):
    """The conversation that was found for a history, and whether it was an earlier call's."""

    conversation: str
    has_parent: bool


class LastHistory(NamedTuple):
    hash: str
    length: int
    previous_length: int


class Fingerprints:
    """Takes no lock, which a fork could leave held. A race can only lose a link."""

    def __init__(self, key: str, tool_names: bool = False) -> None:
        self.key, self.tool_names = key.encode(), tool_names
        self.key_id = self.hash_of([b"cachemeter key id"])[:KEY_ID_DIGITS]
        # A history's hash: its Link. A response's id: what is Held. A thread: its LastHistory.
        self.recent: OrderedDict[Any, Any] = OrderedDict()
        # Of the tools, system prompts and memories that were seen lately, by name and hash.
        self.known_blocks: dict[tuple[str, str], str] = {}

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

    def fixed_segment(self, name: str, form: str, lines: list[bytes], make_blocks: Callable[[], str]) -> Json:
        """Most calls repeat these parts, and their blocks take a hash each."""
        digest = self.hash_of(lines)
        found = self.known_blocks.get((name, digest)) or make_blocks()
        if len(self.known_blocks) >= REMEMBERED_BLOCKS:
            self.known_blocks.clear()
        self.known_blocks[name, digest] = found
        return {**self.segment(name, form, digest, sum(map(len, lines))), "blocks": found}

    def tools_segment(self, tools: list[Any], form: str) -> Json:
        lines, listed_tools = lines_of(tools, form), tools[: blocks.MOST_TOOLS]
        segment = self.fixed_segment("tools", form, lines, lambda: blocks.tool_blocks(self.key, listed_tools, lines))
        if self.tool_names:
            segment["names"] = [blocks.printable(blocks.tool_name(tool)) for tool in listed_tools]
        return segment

    def system_segment(self, name: str, items: list[Any], form: str) -> Json:
        lines = lines_of(items, form)
        return self.fixed_segment(name, form, lines, lambda: blocks.system_blocks(self.key, lines))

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
        chain, reply_starts = self.hashes_of_prefixes(lines), prompt.reply_starts()
        if conversation is None:
            link = self.link_to_earlier_call(chain, reply_starts)
            self.remember(chain[-1], link)
            conversation = link.conversation

        sizes = [blocks.message_size(line) for line in lines]
        segment = self.segment("history", prompt.form, chain[-1], sum(sizes))
        segment |= {"count": len(lines), "blocks": blocks.history_blocks(self.key, lines, sizes)}
        length = previous_length(chain, reply_starts, self.recent.get((conversation, agent)))
        if length:
            segment |= {"extends": chain[length - 1], "extends_count": length}
        self.remember((conversation, agent), LastHistory(chain[-1], len(lines), length))
        return {"segments": [*segments, segment], "conversation": conversation}

    def link_to_earlier_call(self, chain: list[str], reply_starts: list[int]) -> Link:
        """A parent is taken out, so that a second call that extends the same history starts a branch of its own."""
        answered = max(reply_starts, default=0)
        if answered and (parent := self.recent.pop(chain[answered - 1], None)):
            return Link(parent.conversation, has_parent=True)
        # A request that is sent again, as after an error, finds its parent taken by the first attempt.
        same: Link | None = self.recent.get(chain[-1])
        if same and same.has_parent:  # many conversations open with the same greeting
            return same
        for earlier in reversed(chain[:-1]):
            if parent := self.recent.pop(earlier, None):
                return Link(parent.conversation, has_parent=True)
        return Link(new_id(), has_parent=False)

    def hashes_of_prefixes(self, lines: list[bytes]) -> list[str]:
        digest, chain = hmac.new(self.key, digestmod="sha256"), []
        for line in lines:
            digest.update(line)
            chain.append(digest.hexdigest()[:HASH_DIGITS])
        return chain


def lines_of(items: list[Any], form: str) -> list[bytes]:
    return list(map(Canonical(form).line, items))


def previous_length(chain: list[str], reply_starts: list[int], last: LastHistory | None) -> int:
    """Of the thread's previous history, or 0. With several replies since our last call, another process made some."""
    if last and last.hash == chain[-1]:
        return last.previous_length
    if last and sum(start >= last.length for start in reply_starts) <= 1:
        return min(last.length, len(chain))
    return max(reply_starts, default=0)


def new_id() -> str:
    return f"auto-{uuid.uuid4().hex[:16]}"
