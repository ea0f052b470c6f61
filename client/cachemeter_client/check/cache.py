"""A model of the provider's cache, in which nothing expires."""

from typing import NamedTuple

from cachemeter_client.check.request import Ids, Request
from cachemeter_client.check.texts import shared_length
from cachemeter_client.check.tokens import text_tokens

LOOK_BACK = 20
PARTS = ("tools", "system", "messages")


class Use(NamedTuple):
    """What a request got from the cache. Each end is a length in blocks."""

    read: int
    write: int
    read_end: int
    # Of the longest entry that it matches, in reach or not.
    entry_end: int
    # Of the longest prefix that an earlier request had before a marker, and the last such request.
    shared_end: int
    nearest: Request | None


class Cache:
    def __init__(self) -> None:
        self.ids = Ids()
        self.entries: set[int] = set()
        self.last_with: dict[int, Request] = {}

    def send(self, request: Request) -> Use:
        prefixes = self.prefixes_of(request)
        shared_end = longest_in(self.last_with, prefixes)
        nearest = self.last_with.get(prefixes[shared_end])
        self.last_with.update(dict.fromkeys(prefixes, request))
        if request.model.cache.kind == "automatic":
            read = automatic_read(request, shared_end, nearest)
            read_end = shared_end if read else 0
            return Use(read, 0, read_end, read_end, shared_end, nearest)

        marks = [end for end in request.marks if request.model.can_cache(request.sizes[end])]
        entry_end = longest_in(self.entries, prefixes)
        read_end = self.longest_in_reach(request, prefixes, entry_end)
        self.entries.update(prefixes[end] for end in marks)
        read = request.sizes[read_end]
        write = request.sizes[marks[-1]] - read if marks else 0
        return Use(read, write, read_end, entry_end, shared_end, nearest)

    def prefixes_of(self, request: Request) -> list[int]:
        """At index n, the id of the first n blocks under the settings that reach them."""
        reaching = {}
        for index, part in enumerate(PARTS):
            values = [item for item in request.settings.items() if item[0].reaches in PARTS[: index + 1]]
            reaching[part] = self.ids[tuple(values)]
        prefixes = [self.ids[request.model.name, reaching["tools"]]]
        for block, content in zip(request.blocks[: request.cached_end], request.contents, strict=False):
            prefixes.append(self.ids[prefixes[-1], reaching[block.part], content])
        return prefixes

    def longest_in_reach(self, request: Request, prefixes: list[int], entry_end: int) -> int:
        if request.model.cache.kind != "marked":
            return entry_end
        for end in range(entry_end, 0, -1):
            if prefixes[end] in self.entries and distance(request, end, next_mark(request, end)) < LOOK_BACK:
                return end
        return 0


def longest_in(known: set[int] | dict[int, Request], prefixes: list[int]) -> int:
    return next((end for end in range(len(prefixes) - 1, 0, -1) if prefixes[end] in known), 0)


def next_mark(request: Request, end: int) -> int:
    return next(mark for mark in request.marks if mark >= end)


def distance(request: Request, end: int, mark: int) -> int:
    """In the positions that a marker looks back over. On Claude's own API, a run of tool calls or results is one."""
    positions = 0
    for index in range(end, mark):
        block, before = request.blocks[index], request.blocks[index - 1]
        is_in_a_run = block.kind in ("tool_use", "tool_result") and block.kind == before.kind
        if not block.is_inner and (request.model.is_on_a_cloud or not is_in_a_run):
            positions += 1
    return positions


def automatic_read(request: Request, shared_end: int, nearest: Request | None) -> int:
    """An automatic cache also reads the start of the first block that differs."""
    tokens = request.sizes[shared_end]
    if nearest and shared_end < min(len(request.blocks), len(nearest.blocks)):
        block = request.blocks[shared_end]
        length = shared_length(block.text, nearest.blocks[shared_end].text)
        tokens += min(text_tokens(block.text[:length]), block.tokens)
    if not request.model.can_cache(tokens):
        return 0
    step = request.model.cache.step
    return tokens // step * step or tokens
