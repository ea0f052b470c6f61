"""What each doubt means, and what to do about it."""

from typing import NamedTuple

from analysis.doubts import Doubt


class Wording(NamedTuple):
    title: str
    advice: str


WORDING = {
    Doubt.SET_ASIDE: Wording(
        "Set aside, because the analysis failed or hung",
        "Their tokens are counted, but they have no outcome, and may have no price. The worker's log has the error: "
        "please report it. They are tried again after an upgrade or a change of prices.",
    ),
    Doubt.BILL_DIFFERS: Wording(
        "The provider billed another amount",
        "Totals use our figure. The provider may charge a fee that we lack, or another rate, which Prices can set.",
    ),
    Doubt.TOTAL_DIFFERS: Wording(
        "The sender's own total differs from ours",
        "Some tokens are missing from its counts, or are in them twice. Send the provider's usage block unchanged.",
    ),
    Doubt.OUTPUT_UNDERSTATED: Wording(
        "Output is understated",
        "The reply was logged before it ended, with a placeholder for its output count. Input and cache counts are "
        "right, so hit rates and savings are too, but the true cost is higher.",
    ),
    Doubt.ADJUSTED: Wording(
        "Counts were adjusted, or are incomplete",
        "Each call's page says what was done.",
    ),
    Doubt.TTL_UNSTATED: Wording(
        "The TTL of writes is not reported",
        "They are priced at the default TTL, which is too little if the app uses a longer one. "
        "State it with the attribute cachemeter.ttl, or the field ttl.",
    ),
    Doubt.RECORDS_DISAGREE: Wording(
        "Records with one id disagree, and count as one call",
        "They differ in model, size or time. If they are different calls, only one is counted: give each its own id.",
    ),
    Doubt.SHARED_ID: Wording(
        "Ids collide",
        "Another call has the same id. Both are counted, because they are over an hour apart and differ. "
        "Calls nearer together, or alike, would count as one: give each its own id, such as the provider's.",
    ),
    Doubt.SHARED_REQUEST_ID: Wording(
        "Request ids collide",
        "Another call has the same request id, and both are counted. That field is for the provider's id of one "
        "request. Put the id of a web request in conversation, or in a tag.",
    ),
}
