"""The Vercel AI SDK. From version 6 the input count includes the cache.

Version 5 passes on the provider's own input count, which with Anthropic and Bedrock leaves the cache out.
Its cache writes are not in the block at all, but in the `providerMetadata` beside it.
"""

import re

from cachemeter_client.model_caches import GPT_THAT_BILLS_WRITES
from ingest.call import Call, Reported
from ingest.formats import hermes
from ingest.formats.corrections import add_thinking, change, is_claude_or_bedrock, recount
from ingest.formats.usage import add_modifiers, exclusive, first, inclusive, ttl_split
from ingest.values import NO_FIELDS, Fields

EXCLUSIVE_PROVIDERS = ("anthropic", "bedrock")
OPENAI_PROVIDERS = ("openai", "azure")
WRITES_MISSING = "AI SDK 5 reports cache writes only in providerMetadata. That was not sent, so any are left out."


def matches(block: Fields) -> bool:
    return "inputTokenDetails" in block or "cachedInputTokens" in block


def read(block: Fields) -> Call:
    details, raw = block.child("inputTokenDetails"), block.child("raw")
    cached = first(details.optional("cacheReadTokens"), block.optional("cachedInputTokens"))
    output, total = block.count("outputTokens"), block.optional("totalTokens")
    if is_version_5(block) and cached:
        stated = block.required("inputTokens")
        if cached > stated and total != stated + cached + output:
            call = exclusive(block, stated, cached, None, output, None)
            call.reported, call.once_refused = int(Reported.READS), True
            return call
    written, split = details.optional("cacheWriteTokens"), ttl_split(raw.child("cache_creation"))
    return add_modifiers(inclusive(block, "inputTokens", cached, written, output, total, split), raw)


def is_version_5(block: Fields) -> bool:
    return "inputTokenDetails" not in block and "raw" not in block


def may_have_sent(block: Fields) -> bool:
    """With no cache counts, its block is the same as Bedrock's."""
    is_bedrocks = any(key.startswith(("cacheRead", "cacheWrite")) for key in block.data)
    return "inputTokens" in block and not is_bedrocks


def complete(call: Call, block: Fields, record: Fields) -> None:
    metadata = record.child("providerMetadata")
    if is_version_5(block) and leaves_out_cache(call, metadata):
        count_exclusively(call, block, metadata)
        return
    if is_version_5(block):
        add_openai_writes(call, block, metadata)
    thinking = block.child("outputTokenDetails").count("reasoningTokens") or block.count("reasoningTokens")
    add_thinking(call, block.count("inputTokens"), block.optional("totalTokens"), thinking)
    change(call, tier=call.tier or metadata.child(*OPENAI_PROVIDERS, "google").text("serviceTier"))


def leaves_out_cache(call: Call, metadata: Fields) -> bool:
    if metadata.data:
        return any(name in metadata for name in EXCLUSIVE_PROVIDERS)
    provider = call.provider or ""
    if any(name in provider for name in EXCLUSIVE_PROVIDERS):
        return True
    # A compatible server, such as LiteLLM's or OpenRouter's, counts as OpenAI does.
    if provider.startswith(("openai", "openrouter")) or (call.id or "").startswith("chatcmpl"):
        return False
    return is_claude_or_bedrock(call.model)


def count_exclusively(call: Call, block: Fields, metadata: Fields) -> None:
    cached = block.optional("cachedInputTokens")
    written = first(
        metadata.child("anthropic").optional("cacheCreationInputTokens"),
        metadata.child("bedrock").child("usage").optional("cacheWriteInputTokens"),
    )
    if cached is None and written is None:
        return
    right = exclusive(block, block.required("inputTokens"), cached, written, call.output, None)
    if not metadata.data:
        right.reported, right.note = int(Reported.READS), WRITES_MISSING
    recount(call, right)


def add_openai_writes(call: Call, block: Fields, metadata: Fields) -> None:
    written = metadata.child(*OPENAI_PROVIDERS).child("usage").optional("cacheWriteTokens")
    if written is not None and written <= call.fresh:
        change(call, fresh=call.fresh - written, write=written, reported=int(Reported.READS_AND_WRITES))
    elif matches(block) and re.search(GPT_THAT_BILLS_WRITES, call.model.lower()):
        call.add_note(hermes.WRITES_HIDDEN)


def providers_block(block: Fields, record: Fields) -> Fields:
    if "raw" in block:
        return block.child("raw")
    metadata = record.child("providerMetadata")
    if "anthropic" in metadata:
        return metadata.child("anthropic").child("usage")
    if "google" in metadata or "vertex" in metadata:
        return metadata.child("google", "vertex").child("usageMetadata")
    return NO_FIELDS
