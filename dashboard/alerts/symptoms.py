"""What makes a call faulty."""

from decimal import Decimal
from typing import NamedTuple

from analysis.shifts import Minute
from stats import minutes
from stats.selection import Selection

# Any outcome is a symptom too.
DEAR_CALL, UNREPAID_WRITE = "dear_call", "unrepaid_write"


class Symptom(NamedTuple):
    name: str
    # For DEAR_CALL: a call that costs more is faulty.
    dear_call_usd: Decimal | None = None

    @property
    def is_an_outcome(self) -> bool:
        return self.name not in (DEAR_CALL, UNREPAID_WRITE)


def minutes_of(selection: Selection, symptom: Symptom) -> list[Minute]:
    if symptom.dear_call_usd is not None:
        return minutes.with_calls_dearer_than(selection, symptom.dear_call_usd)
    if symptom.name == UNREPAID_WRITE:
        return minutes.with_unrepaid_writes(selection)
    return minutes.with_outcome(selection, symptom.name)
