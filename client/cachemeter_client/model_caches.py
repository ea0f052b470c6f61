"""Each model's cache, for the server and for both clients' checks.

After a change, run `python -m tests.client.check.javascript_table` to write the JavaScript client's copy.
"""

import re
from typing import Literal, NamedTuple

GPT_THAT_BILLS_WRITES = r"gpt-(5[.-][6-9]|[6-9])"


class ModelCache(NamedTuple):
    # Matches the start of the model's family name.
    pattern: str
    # "marked" writes only at markers. "implicit" also writes at the last message, unless it is told not to.
    # "automatic" needs no markers, and its writes are free.
    kind: Literal["marked", "implicit", "automatic"]
    minimum: int
    # For an automatic cache this is a typical life, not a promise.
    minutes: int
    # Without markers, reads are rounded down to a multiple of this.
    step: int = 128


# The first that matches applies.
MODEL_CACHES = (
    ModelCache(r"claude-(fable|mythos)|claude-opus-5$|claude-(opus|sonnet|haiku)-5-5", "marked", 512, minutes=5),
    ModelCache(r"claude-(opus-4-[56]|haiku-4-5)", "marked", 4096, minutes=5),
    ModelCache(r"claude-(opus-4-7|3-5-haiku|3-haiku)", "marked", 2048, minutes=5),
    ModelCache(r"claude|nova", "marked", 1024, minutes=5),
    ModelCache(GPT_THAT_BILLS_WRITES, "implicit", 1024, minutes=30),
    ModelCache(r"gpt-(5|4\.1)", "automatic", 1024, minutes=30),
    # Google publishes no step, so the minimum stands in for it.
    ModelCache(r"gemini-(3\.1-pro|3\.[5-9]|[4-9])", "automatic", 4096, minutes=10, step=4096),
    ModelCache(r"gemini-2\.5", "automatic", 2048, minutes=10, step=2048),
    ModelCache(r"gemini", "automatic", 1024, minutes=10, step=1024),
    ModelCache(r"deepseek", "automatic", 1024, minutes=6 * 60),
    ModelCache(r"gpt|o[134]\b|grok", "automatic", 1024, minutes=10),
)


def model_cache(family: str) -> ModelCache | None:
    return next((cache for cache in MODEL_CACHES if re.match(cache.pattern, family)), None)
