"""Hermes Agent's hook and Claude Code's telemetry. `input_tokens` leaves out the cache;
Hermes' `prompt_tokens` includes it."""

import re

from cachemeter_client.model_caches import GPT_THAT_BILLS_WRITES
from ingest.call import Call
from ingest.formats.usage import exclusive, inclusive
from ingest.values import Fields

WRITE_SPELLINGS = ("cache_write_tokens", "cache_creation_tokens")
WRITES_HIDDEN = "This source does not report cache writes, so any are priced as plain input."


def matches(block: Fields) -> bool:
    return "cache_read_tokens" in block or "cache_write_tokens" in block or "cache_creation_tokens" in block


def hides_writes(block: Fields, call: Call) -> bool:
    """Hermes looks for OpenAI's writes under the wrong key, and sends zero."""
    sends_zero = "cache_read_tokens" in block and block.data.get("cache_write_tokens") == 0
    return sends_zero and bool(re.search(GPT_THAT_BILLS_WRITES, call.model.lower()))


def read(block: Fields) -> Call:
    cached, written = block.optional("cache_read_tokens"), block.optional(*WRITE_SPELLINGS)
    output = block.count("output_tokens", "completion_tokens")
    total = block.optional("total_tokens")
    if "prompt_tokens" in block and "input_tokens" not in block:
        return inclusive(block, "prompt_tokens", cached, written, output, total)
    fresh = block.required("input_tokens")
    # Others use these names with an inclusive count, which only a total gives away.
    if total == fresh + output and fresh >= (cached or 0) + (written or 0):
        return inclusive(block, "input_tokens", cached, written, output, total)
    return exclusive(block, fresh, cached, written, output, None)
