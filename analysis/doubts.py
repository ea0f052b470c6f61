"""Reasons to doubt a call's dollars. The worker keeps them in its fact, and Set-up counts them by source."""

from decimal import Decimal
from enum import StrEnum

from analysis.outcomes.kinds import Basis, Verdict
from ingest import notes
from ingest.call import Call
from ingest.merge import versions_disagree
from pricing.book import Model

# Providers round what they bill, some to five decimals.
BILL_ROUNDING = Decimal("0.00001")


class Doubt(StrEnum):
    SET_ASIDE = "set_aside"
    BILL_DIFFERS = "bill_differs"
    TOTAL_DIFFERS = "total_differs"
    OUTPUT_UNDERSTATED = "output_understated"
    ADJUSTED = "adjusted"
    TTL_UNSTATED = "ttl_unstated"
    RECORDS_DISAGREE = "records_disagree"
    SHARED_ID = "shared_id"
    SHARED_REQUEST_ID = "shared_request_id"


# These calls are counted in full. Which of them is marked depends on which came first.
ABOUT_IDS = (Doubt.SHARED_ID, Doubt.SHARED_REQUEST_ID)


def doubts_of(call: Call, model: Model, verdict: Verdict | None, cost_usd: Decimal | None) -> list[Doubt]:
    """`cost_usd` is None for an unpriced call."""
    found = []
    if verdict and verdict.basis == Basis.FAULT:
        found.append(Doubt.SET_ASIDE)
    if call.billed_usd is not None and cost_usd is not None and abs(call.billed_usd - cost_usd) > BILL_ROUNDING:
        found.append(Doubt.BILL_DIFFERS)
    if call.note:
        found += doubts_in(call.note)
    # An app that sends records can state its TTL, and mostly leaves it out because it uses the default.
    lacks_ttl = call.source and call.write and not (call.ttl or call.write_ttl or call.split)
    if lacks_ttl and not model.cache.automatic and Doubt.TTL_UNSTATED not in found:
        found.append(Doubt.TTL_UNSTATED)
    if call.versions and versions_disagree(call):
        found.append(Doubt.RECORDS_DISAGREE)
    if call.shares_id:
        found.append(Doubt.SHARED_ID)
    if call.shares_request_id:
        found.append(Doubt.SHARED_REQUEST_ID)
    return found


def doubts_in(note: str) -> list[Doubt]:
    found = []
    if notes.TOTAL_DIFFERS in note:
        found.append(Doubt.TOTAL_DIFFERS)
    if notes.OUTPUT_UNDERSTATED in note:
        found.append(Doubt.OUTPUT_UNDERSTATED)
    if notes.TTL_ASSUMED in note:
        found.append(Doubt.TTL_UNSTATED)
    return found or [Doubt.ADJUSTED]
