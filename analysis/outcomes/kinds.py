from enum import StrEnum

from msgspec import Struct


class Outcome(StrEnum):
    HIT = "hit"
    TTL_EXPIRED = "ttl_expired"
    PREFIX_CHANGED = "prefix_changed"
    PARALLEL_START = "parallel_start"
    MODEL_SWITCHED = "model_switched"
    COMPACTED = "compacted"
    COLD_START = "cold_start"
    NOT_CACHED = "not_cached"
    TOO_SHORT = "too_short"
    UNKNOWN = "unknown"


LOST = (Outcome.TTL_EXPIRED, Outcome.PREFIX_CHANGED, Outcome.PARALLEL_START, Outcome.MODEL_SWITCHED)


class Basis(StrEnum):
    """What a call was compared with."""

    THREAD = "thread"
    FINGERPRINT = "fingerprint"
    SIZE = "size"
    USUAL = "usual"
    PROVIDER = "provider"
    # Nothing, because analysing the call failed.
    FAULT = "fault"


class Judgement(Struct, frozen=True, gc=False):
    outcome: Outcome
    confirmed: bool = False
    missed_tokens: int = 0
    # What changed: tools, system, memory, history or settings.
    changed: str | None = None
    basis: Basis | None = None
    expected: int | None = None
    previous_pk: int | None = None
    gap_seconds: float | None = None
    ttl_seconds: int | None = None


HIT = Judgement(Outcome.HIT, confirmed=True)
FAILED = Judgement(Outcome.UNKNOWN, basis=Basis.FAULT)
# What one odd call can raise. It is then counted as FAILED, so that it holds up no others.
RECORD_FAULTS = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
