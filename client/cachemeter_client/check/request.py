"""A request as the cache sees it."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from cachemeter_client.canonical import Canonical
from cachemeter_client.check.blocks import Block, BlockReader, ttls_of
from cachemeter_client.check.models import Model, model_of
from cachemeter_client.check.tables import CACHE_KEY, Setting
from cachemeter_client.forms import Body, form_of, listed, read_body
from cachemeter_client.markers import MOST_MARKERS
from cachemeter_client.spelling import plain
from cachemeter_client.threads import held_conversation, is_continued


class NotARequest(ValueError):
    pass


class Ids(dict[Hashable, int]):
    """Gives equal values one small number, so that long prefixes are compared at once."""

    def __missing__(self, key: Hashable) -> int:
        self[key] = len(self) + 1
        return self[key]


@dataclass(eq=False)
class Request:
    number: int
    form: str
    model: Model
    # The canonical JSON of each setting that is given.
    settings: dict[Setting, str]
    blocks: list[Block]
    # The id of each block's content.
    contents: list[int]
    # At index n, the tokens of the first n blocks.
    sizes: list[int]
    # The lengths, in blocks, of the prefixes that it asks to have cached.
    marks: list[int]
    top_ttl: str | None
    # The provider holds a part of the prompt.
    is_held: bool
    held_conversation: str | None
    is_warm_up: bool

    @property
    def cached_end(self) -> int:
        return self.marks[-1] if self.marks else 0

    @property
    def messages_start(self) -> int:
        return next((index for index, block in enumerate(self.blocks) if block.part == "messages"), len(self.blocks))

    @property
    def scope(self) -> tuple[str, str | None]:
        """Requests share a cache only within this."""
        key = next((value for setting, value in self.settings.items() if setting.path == CACHE_KEY), None)
        return self.model.name, key


class RequestReader:
    def __init__(self, default_model: str | None) -> None:
        self.default_model, self.ids = default_model, Ids()
        self.block_readers: dict[str, BlockReader] = {}

    def read(self, number: int, given: Any) -> Request:
        body = as_sent(given)
        form, parts = parts_of(body)
        if form not in self.block_readers:
            self.block_readers[form] = BlockReader(form)
        try:
            blocks = self.block_readers[form].read(body, parts)
        except (AttributeError, TypeError):
            raise NotARequest("a tool, a message or a block is not an object") from None
        top_ttl = next(iter(ttls_of(body)), None)
        model = model_of(body, bool(top_ttl) or any(block.ttls for block in blocks), self.default_model)
        return Request(
            number=number,
            form=form,
            model=model,
            settings=settings_of(body, model, Canonical(form)),
            blocks=blocks,
            contents=[self.ids[block.part, block.role, block.text] for block in blocks],
            sizes=[0, *accumulate(block.tokens for block in blocks)],
            marks=marks_of(body, model, blocks, top_ttl),
            top_ttl=top_ttl,
            is_held=is_held(body),
            held_conversation=held_conversation(body),
            is_warm_up=body.get("max_tokens") == 0,
        )


def as_sent(given: Any) -> Mapping[str, Any]:
    """The SDKs add `extra_body` to the body."""
    if not isinstance(given, Mapping):
        raise NotARequest("it is not an object")
    extra = given.get("extra_body")
    return {**given, **extra} if isinstance(extra, Mapping) else given


def is_held(body: Mapping[str, Any]) -> bool:
    has_stored_prompt = isinstance(body.get("prompt"), Mapping)
    return is_continued(body) or has_stored_prompt or bool(body.get("cachedContent") or body.get("cached_content"))


def parts_of(body: Mapping[str, Any]) -> tuple[str, Body]:
    has_messages = any(listed(body.get(key)) for key in ("messages", "input", "contents"))
    if not has_messages and not is_held(body):
        raise NotARequest("it has no messages, input or contents")
    if isinstance(body.get("messages"), str):
        raise NotARequest("its messages are not a list")
    try:
        form = form_of(body)
        parts = read_body(body, form)
    except (AttributeError, TypeError, ValueError):
        raise NotARequest("a tool, a message or a block is not an object") from None
    contents = [message.get("content", message.get("parts")) for message, _ in parts.messages]
    # These would be read as empty, and a change in them would pass.
    if any(isinstance(value, Mapping | int | float) for value in (body.get("tools"), body.get("system"), *contents)):
        raise NotARequest("its tools, its system prompt or a message's content is not a list")
    return form, parts


def value_at(body: Any, path: str) -> Any:
    for key in path.split("."):
        body = plain(body.get(key)) if isinstance(body, Mapping) else None
    return body


def settings_of(body: Mapping[str, Any], model: Model, canonical: Canonical) -> dict[Setting, str]:
    settings = {}
    for setting in model.settings:
        text = canonical.text(value_at(body, setting.path))
        if text and text != "null" and text not in setting.defaults:
            settings[setting] = text
    return settings


def marks_of(body: Mapping[str, Any], model: Model, blocks: list[Block], top_ttl: str | None) -> list[int]:
    if model.cache.kind == "automatic":
        return [len(blocks)]
    if model.cache.kind == "implicit":
        marks = {end for end, block in enumerate(blocks, 1) if block.has_breakpoint}
        if value_at(body, "prompt_cache_options.mode") != "explicit":
            marks.add(len(blocks))
        # OpenAI takes any number of breakpoints, and writes the last ones.
        return sorted(marks)[-MOST_MARKERS:]
    marks = {end for end, block in enumerate(blocks, 1) if block.ttls}
    if top_ttl:
        marks.add(last_markable(blocks))
    return sorted(marks - {0})


def last_markable(blocks: list[Block]) -> int:
    """Where a marker on the request itself lands, as a length in blocks."""
    end = len(blocks)
    while end and (blocks[end - 1].kind == "thinking" or not blocks[end - 1].text):
        end -= 1
    return end
