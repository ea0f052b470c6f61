"""What each outcome is called, what it means and what to do about it."""

from typing import NamedTuple

from analysis.outcomes.kinds import Outcome


class Term(NamedTuple):
    label: str
    meaning: str
    fix: str = ""
    # Ends the sentence "… went to misses, most of it to".
    blame: str = ""


GLOSSARY: dict[str, Term] = {
    Outcome.HIT: Term("Hit", "The call read what was expected from the cache."),
    Outcome.TTL_EXPIRED: Term(
        "TTL expired",
        "The prompt was not used for longer than the cache keeps it, so it was paid for again.",
        "Use the longer TTL where it would outlast the pauses, or send keep-warm calls. Both cost extra.",
        "caches that expired between calls",
    ),
    Outcome.PREFIX_CHANGED: Term(
        "Prefix changed",
        "Something early in the prompt changed, so everything after it was paid for again.",
        "Move timestamps and ids after the last cache marker, keep tools in one order, and only append to history.",
        "prompts whose prefix changed",
    ),
    Outcome.PARALLEL_START: Term(
        "Parallel start",
        "A cache entry can be read only once its call begins to answer, so calls that start together each write it.",
        "Send one call first, and start the others at its first token.",
        "calls that started together",
    ),
    Outcome.MODEL_SWITCHED: Term(
        "Model switched",
        "Each model has its own cache, so a thread that changes model pays for its history again.",
        "Keep a thread on one model, and hand work for another model to a subagent with a short brief.",
        "threads that switched model",
    ),
    Outcome.COMPACTED: Term(
        "Compacted",
        "History was rewritten to make it shorter, and the new version had to be cached. This is not counted as lost.",
        "Compact seldom and deeply, and best when the cache has expired anyway.",
    ),
    Outcome.COLD_START: Term(
        "Cold start",
        "The call read nothing, and no earlier call can be compared with it.",
        "Nothing, if the prompt is new. If its calls have no fingerprints (segments), send them to find out.",
    ),
    Outcome.NOT_CACHED: Term(
        "Not cached",
        "The prompt was long enough to cache, but nothing was read or written.",
        "Add a cache marker after the part of the prompt that repeats.",
    ),
    Outcome.TOO_SHORT: Term(
        "Too short",
        "The prompt was under the model's minimum for caching.",
        "Nothing, unless a much-repeated prompt is just under the minimum: then making it longer can cost less.",
    ),
    Outcome.UNKNOWN: Term(
        "Unknown",
        "The source reported no cache counts, or an automatic cache fell short for no visible reason.",
        "Send the provider's whole usage block. For an automatic cache, give related calls one cache key.",
    ),
}

CHANGED = {
    "tools": "the tool definitions",
    "system": "the system prompt",
    "memory": "the memory block",
    "history": "earlier messages",
    "settings": "the request's settings",
}
