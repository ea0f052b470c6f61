from decimal import Decimal
from enum import StrEnum

from msgspec import Struct

from pricing.cost import ZERO


class Outcome(StrEnum):
    HIT = "hit"
    TTL_EXPIRED = "ttl_expired"
    PREFIX_CHANGED = "prefix_changed"
    PARALLEL_START = "parallel_start"
    MODEL_SWITCHED = "model_switched"
    UNEXPLAINED = "unexplained"
    COMPACTED = "compacted"
    COLD_START = "cold_start"
    NOT_CACHED = "not_cached"
    TOO_SHORT = "too_short"
    UNKNOWN = "unknown"


LOST = (
    Outcome.TTL_EXPIRED,
    Outcome.PREFIX_CHANGED,
    Outcome.PARALLEL_START,
    Outcome.MODEL_SWITCHED,
    Outcome.UNEXPLAINED,
)
# Tokens. A smaller shortfall is a hit.
SMALLEST_MISS = 1024
# As a filter's value: every outcome that counts as lost; and calls whose write nothing read.
ANY_MISS, UNREAD = "lost", "unread"


class Basis(StrEnum):
    """What a call was compared with."""

    THREAD = "thread"
    FINGERPRINT = "fingerprint"
    SIZE = "size"
    USUAL = "usual"
    SHARED = "shared"
    PROVIDER = "provider"
    # Nothing, because analysing the call failed.
    FAULT = "fault"


class Verdict(Struct, frozen=True, gc=False):
    """A call's outcome, and the evidence for it."""

    outcome: Outcome
    confirmed: bool = False
    missed_tokens: int = 0
    # What changed: tools, system, memory, history, settings or host.
    changed: str | None = None
    basis: Basis | None = None
    expected: int | None = None
    previous_pk: int | None = None
    gap_seconds: float | None = None
    ttl_seconds: int | None = None
    # The key of the fix that would have prevented the miss, where it is not the usual one for the outcome.
    remedy: str | None = None
    # The rules leave these empty. They need prices, and the calls that come later.
    missed_usd: Decimal = ZERO
    unread_tokens: int = 0
    unread_usd: Decimal = ZERO

    @property
    def certainty(self) -> str:
        return "confirmed" if self.confirmed else "likely"

    @property
    def lost_tokens(self) -> int:
        return self.missed_tokens if self.outcome in LOST else 0

    @property
    def lost_usd(self) -> Decimal:
        return self.missed_usd if self.outcome in LOST else ZERO


HIT = Verdict(Outcome.HIT, confirmed=True)
COLD_START = Verdict(Outcome.COLD_START)
FAILED = Verdict(Outcome.UNKNOWN, basis=Basis.FAULT)
