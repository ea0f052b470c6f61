"""Compares what the API gives with what was acknowledged, using none of the product's arithmetic."""

from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, NamedTuple

import httpx2

from ingest.call import Call

TOKENS = ("fresh", "read", "write", "output")
# The providers' list prices, in dollars for a million tokens, in that order.
RATES = {
    "claude-sonnet-4-6": "3 0.30 3.75 15",
    "claude-haiku-4-5": "1 0.10 1.25 5",
    "claude-opus-4-6": "5 0.50 6.25 25",
    "gpt-4.1": "2 0.50 0 8",
    "gpt-4o-mini": "0.15 0.075 0 0.60",
}


class Sums(NamedTuple):
    calls: int
    fresh: int
    read: int
    write: int
    output: int
    usd: Decimal

    def __str__(self) -> str:
        tokens = self.fresh + self.read + self.write + self.output
        return f"{self.calls:,} calls, {tokens:,} tokens, ${self.usd.normalize():,f}"


def cost_of(call: Call) -> Decimal:
    rates = map(Decimal, RATES[call.model].split())
    counts = (call.fresh, call.read, call.write, call.output)
    return sum((count * rate for count, rate in zip(counts, rates, strict=True)), Decimal(0)) / 1_000_000


def sums_sent(calls: list[Call]) -> Sums:
    tokens = {name: sum(getattr(call, name) for call in calls) for name in TOKENS}
    return Sums(len(calls), **tokens, usd=sum(map(cost_of, calls), Decimal(0)))


def sums_shown(groups: list[dict[str, Any]]) -> Sums:
    tokens = {name: sum(group["tokens"][name] for group in groups) for name in TOKENS}
    usd = sum((Decimal(group["cost_usd"]) for group in groups), Decimal(0))
    return Sums(sum(group["calls"] for group in groups), **tokens, usd=usd)


def stored_calls(http: httpx2.Client) -> Iterator[dict[str, Any]]:
    cursor = ""
    while cursor is not None:
        page = http.get("/api/v1/calls", params={"limit": 10_000, "cursor": cursor}).raise_for_status().json()
        yield from page["results"]
        cursor = page["next"]


def faulty_calls(http: httpx2.Client, acknowledged: list[Call]) -> Iterator[str]:
    sent = {call.id: call for call in acknowledged}
    times_stored: Counter[str | None] = Counter()
    misjudged = []
    for stored in stored_calls(http):
        times_stored[stored["id"]] += 1
        call = sent.get(stored["id"])
        if call and (stored["outcome"] in (None, "unknown") or Decimal(stored["cost_usd"] or 0) != cost_of(call)):
            misjudged.append(call.id)
    faults = {
        "acknowledged but not stored": list(sent.keys() - times_stored.keys()),
        "stored but never sent": list(times_stored.keys() - sent.keys()),
        "stored more than once": [name for name, times in times_stored.items() if times > 1],
        "without an outcome, or with the wrong cost": misjudged,
    }
    for fault, ids in faults.items():
        if ids:
            yield f"{len(ids):,} calls are {fault}, such as {ids[0]}."


def faulty_sums(http: httpx2.Client, expected: Sums) -> Iterator[str]:
    """Days come from the rollup and hours from the facts, so both are checked."""
    for interval in ("day", "hour"):
        series = http.get("/api/v1/series", params={"interval": interval}).raise_for_status().json()
        if (shown := sums_shown(series["results"])) != expected:
            yield f"By {interval} the API gives {shown!r}, but {expected!r} were acknowledged."
