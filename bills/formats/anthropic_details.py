"""What Anthropic's four exports share: the words for what decides a rate."""

from bills.lines import TOKENS, Sums
from bills.rows import Row
from ingest.values import Rejected, choice

TIERS = {"flex_discount": "flex", "priority_on_demand": "priority"}


def bucket(row: Row) -> Sums:
    """For a row of the API."""
    if row.value("rbac_group_id"):
        raise Rejected("rows by rbac_group_id count a user once for each group; ask again without that grouping")
    line = Sums(row.time("starting_at"), row.time("ending_at"), model=row.text("model"))
    return with_details(line, row, row.text("service_tier"))


def with_details(line: Sums, row: Row, tier: str) -> Sums:
    tier = tier.lower()
    speed = choice(row.text("speed").lower(), "speed", ("standard", "fast"))
    line.tier = "fast" if speed == "fast" else TIERS.get(tier, tier)
    if geography := row.text("inference_geo").lower():
        line.region = "us" if geography == "us" else "global"
    if window := row.text("context_window").lower():
        # The API writes 200k-1M, and the console "200k - 1M" or "> 200k".
        line.long_context = window.startswith((">", "≥")) or window.endswith("1m")
    return line


def charge_of(row: Row, line: Sums) -> str:
    cost_type = row.text("cost_type").lower()
    if cost_type in ("token", TOKENS):
        return TOKENS
    if cost_type:
        return cost_type.replace("_", " ")
    if row.text("token_type"):
        return TOKENS
    if line.model:
        return ""
    return row.text("description") or ("credit" if line.usd < 0 else "")
