"""A quick way to read the commonest records, in which msgspec checks the types.

It gives exactly the call that `ingest.records` would, or nothing. A field that is not listed here, or
any fault, sends the record the long way, which also words the errors.
"""

from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from ingest import billing, values
from ingest.call import DEFAULT_APP, MAX_SEGMENTS, MAX_TAG_KEY, MAX_TAGS, Call, Segment
from ingest.formats.usage import exclusive, inclusive
from ingest.times import EARLIEST_UNIX
from ingest.values import NO_FIELDS

Count = Annotated[int, Meta(ge=0, le=values.MAX_COUNT)]
Text = Annotated[str, Meta(min_length=1, max_length=values.MAX_TEXT)]
TagKey = Annotated[str, Meta(min_length=1, max_length=MAX_TAG_KEY)]
Milliseconds = Annotated[float, Meta(ge=0, le=values.MAX_COUNT)]
Zero = Literal[0] | None


class Strict(Struct, forbid_unknown_fields=True, gc=False):
    pass


class WritesByTtl(Strict):
    ephemeral_5m_input_tokens: Count = 0
    ephemeral_1h_input_tokens: Count = 0


class NoTools(Strict):
    web_search_requests: Zero = 0
    web_fetch_requests: Zero = 0


class PromptDetails(Strict):
    cached_tokens: Count | None = None
    audio_tokens: Zero = 0


class CompletionDetails(Strict):
    reasoning_tokens: Count = 0
    audio_tokens: Zero = 0
    accepted_prediction_tokens: Zero = 0
    rejected_prediction_tokens: Zero = 0


class Pass(Strict):
    input_tokens: Count
    output_tokens: Count = 0
    cache_read_input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None
    cache_creation: WritesByTtl | None = None
    type: Literal["message"] | None = None

    def call(self) -> Call | None:
        split = {}
        if by_ttl := self.cache_creation:
            if by_ttl.ephemeral_5m_input_tokens:
                split["5m"] = by_ttl.ephemeral_5m_input_tokens
            if by_ttl.ephemeral_1h_input_tokens:
                split["1h"] = by_ttl.ephemeral_1h_input_tokens
        read, write = self.cache_read_input_tokens, self.cache_creation_input_tokens
        return exclusive(NO_FIELDS, self.input_tokens, read, write, self.output_tokens, split or None)


class AnthropicCounts(Pass):
    server_tool_use: NoTools | None = None
    service_tier: Literal["standard"] | None = None
    inference_geo: Literal["global", "not_available", ""] | None = None
    speed: Literal["standard"] | None = None
    iterations: Annotated[list[Pass], Meta(max_length=1)] | None = None

    def call(self) -> Call | None:
        for only_pass in self.iterations or ():
            only_pass.call()  # it repeats the counts, but must add up too
        return Pass.call(self)


class ChatCounts(Strict):
    prompt_tokens: Count
    completion_tokens: Count = 0
    total_tokens: Count | None = None
    prompt_tokens_details: PromptDetails | None = None
    completion_tokens_details: CompletionDetails | None = None

    def call(self) -> Call | None:
        prompt, output, total = self.prompt_tokens, self.completion_tokens, self.total_tokens
        if total != prompt + output and (total is not None or self.completion_tokens_details):
            return None
        read = self.prompt_tokens_details.cached_tokens if self.prompt_tokens_details else None
        return inclusive(NO_FIELDS, "", read, None, output, total, prompt=prompt)


class OwnCounts(Strict):
    fresh: Count
    read: Count
    write: Count
    output: Count = 0

    def call(self) -> Call | None:
        return exclusive(NO_FIELDS, self.fresh, self.read, self.write, self.output, None)


class Fingerprint(Strict):
    """One with a scheme goes the long way."""

    name: Text
    hash: Text
    tokens: Count | None = None
    extends: Text | None = None


class Record(Strict):
    model: Text
    usage: dict[str, Any]
    id: Text | None = None
    request_id: Text | None = None
    timestamp: str | int | float | None = None
    app: Text | None = None
    app_from: Literal["option", "folder"] | None = None
    conversation: Text | None = None
    agent: Text | None = None
    release: Text | None = None
    user: Text | None = None
    coding_agent: Text | None = None
    provider: Text | None = None
    tags: Annotated[dict[TagKey, Text], Meta(max_length=MAX_TAGS)] | None = None
    ttl: Literal["5m", "1h"] | None = None
    duration_ms: Milliseconds | None = None
    first_token_ms: Milliseconds | None = None
    segments: Annotated[list[Fingerprint], Meta(max_length=MAX_SEGMENTS)] | None = None
    compacted: bool | None = None
    service_tier: Literal["default", "standard"] | None = None
    region: None = None
    diagnostics: None = None
    # Parts of a whole response that nothing reads.
    type: Any = None
    role: Any = None
    content: Any = None
    stop_reason: Any = None
    stop_sequence: Any = None


def read_quickly(value: Any, now: datetime) -> Call | None:
    try:
        record = msgspec.convert(value, Record)
        call = msgspec.convert(record.usage, shape_of(record.usage)).call()
        started_at = values.instant(record.timestamp, "", now)
    except ValueError:
        return None
    by_id = billing.provider_by_id(record.id)
    provider = record.provider.lower() if record.provider else by_id
    if call is None or "openrouter" in (provider, by_id) or (started_at and started_at < EARLIEST_UNIX):
        return None
    call.undated = None if started_at else True
    call.started_at, call.model, call.provider = started_at or now, record.model, provider
    call.id, call.request_id, call.app = record.id, record.request_id, record.app or DEFAULT_APP
    call.app_from, call.coding_agent = record.app_from, record.coding_agent
    call.conversation, call.agent, call.user = record.conversation, record.agent, record.user
    call.release, call.ttl, call.compacted = record.release, record.ttl, record.compacted or None
    if record.tags:
        call.tags = dict(sorted(record.tags.items()))
    if record.duration_ms is not None:
        call.duration_ms = round(record.duration_ms)
    if record.first_token_ms is not None:
        call.first_token_ms = round(record.first_token_ms)
    if record.segments:
        call.segments = [Segment(part.name, part.hash, part.tokens, part.extends) for part in record.segments]
    if call.prompt > values.MAX_COUNT or not is_storable(call):
        return None
    return call


def shape_of(block: dict[str, Any]) -> type[AnthropicCounts | ChatCounts | OwnCounts]:
    if "input_tokens" in block:
        return AnthropicCounts
    if "prompt_tokens" in block:
        return ChatCounts
    return OwnCounts


def is_storable(call: Call) -> bool:
    """False if any text might hold a NUL or a lone surrogate. Encoding looks at them all at once."""
    try:
        return b"\\u0000" not in msgspec.json.encode(call)
    except UnicodeEncodeError:
        return False
