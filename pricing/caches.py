"""How each model's cache behaves. Projects can override the TTL and the minimum."""

from dataclasses import dataclass
from functools import cached_property

from cachemeter_client.model_caches import model_cache
from ingest.call import TTL_SECONDS, Call, Reported

MINUTE = 60


@dataclass(frozen=True)
class Cache:
    # Seconds. For an automatic cache this is a typical life, not a promise.
    ttl: int
    minimum: int
    # Needs no markers, and writes are free and unreported.
    automatic: bool = False
    # The TTLs on offer, the default first.
    choices: tuple[str, ...] = ("5m", "1h")
    # Writes with no markers unless it is told not to, and bills them.
    implicit: bool = False
    # Without markers, reads are rounded down to a multiple of this.
    step: int = 128

    def is_automatic_for(self, call: Call) -> bool:
        """An implicit cache looks automatic through a source that cannot report writes."""
        return self.automatic or (self.implicit and call.reported == Reported.READS)

    @cached_property
    def default_choice(self) -> str:
        return next((name for name in self.choices if TTL_SECONDS[name] == self.ttl), self.choices[0])


MARKED, AUTOMATIC = Cache(5 * MINUTE, 1024), Cache(10 * MINUTE, 1024, automatic=True)


def known_cache(family: str) -> Cache | None:
    """From the table that the clients' check uses too."""
    listed = model_cache(family)
    if listed is None:
        return None
    ttl = listed.minutes * MINUTE
    if listed.kind == "implicit":
        return Cache(ttl, listed.minimum, choices=("30m", "12h"), implicit=True, step=listed.step)
    return Cache(ttl, listed.minimum, automatic=listed.kind == "automatic", step=listed.step)
