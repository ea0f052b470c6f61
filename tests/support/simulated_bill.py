"""A month of calls, and the exports in which Anthropic would bill them. Prices are from its published list."""

import csv
import io
import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from random import Random

SONNET, HAIKU = "claude-sonnet-4-6", "claude-haiku-4-5"
# As calls, the bill's usage and the Console's costs each spell them.
DATED = {SONNET: SONNET, HAIKU: "claude-haiku-4-5-20251001"}
DISPLAYED = {SONNET: "Claude Sonnet 4.6", HAIKU: "Claude Haiku 4.5"}
# Dollars per million input tokens, and each kind's multiple of that.
INPUT_RATES = {SONNET: 3, HAIKU: 1}
MULTIPLES = {"fresh": "1", "read": "0.1", "5m": "1.25", "1h": "2", "output": "5"}
API_NAMES = {
    "fresh": "uncached_input_tokens",
    "read": "cache_read_input_tokens",
    "5m": "cache_creation.ephemeral_5m_input_tokens",
    "1h": "cache_creation.ephemeral_1h_input_tokens",
    "output": "output_tokens",
}
CONSOLE_NAMES = {
    "fresh": "input_no_cache",
    "read": "input_cache_read",
    "5m": "input_cache_write_5m",
    "1h": "input_cache_write_1h",
    "output": "output",
}


def november(day):
    return date(2026, 11, day)


@dataclass
class Request:
    day: date
    model: str
    counts: Counter
    tier: str = "standard"
    # How much of the list price is billed.
    share: Decimal = Decimal(1)

    def list_usd(self, kind=None):
        kinds = [kind] if kind else MULTIPLES
        usd = sum(self.counts[name] * Decimal(MULTIPLES[name]) for name in kinds) * INPUT_RATES[self.model] / 10**6
        return usd / 2 if self.tier == "batch" else usd

    def record(self, **fields):
        counts = self.counts
        usage = {
            "input_tokens": counts["fresh"],
            "cache_read_input_tokens": counts["read"],
            "cache_creation_input_tokens": counts["5m"] + counts["1h"],
            "cache_creation": {"ephemeral_5m_input_tokens": counts["5m"], "ephemeral_1h_input_tokens": counts["1h"]},
            "output_tokens": counts["output"],
            "service_tier": self.tier,
        }
        at = datetime.combine(self.day, time(), UTC) + timedelta(seconds=counts["read"] % 86_400)
        return {"model": self.model, "timestamp": at.isoformat(), "usage": usage, **fields}


def simulate(days, seed=1):
    random = Random(seed)
    requests = []
    for day in days:
        for model in (SONNET, SONNET, HAIKU):
            counts = Counter({kind: random.randint(15_000, 35_000) for kind in MULTIPLES})
            counts["read"] += random.randint(0, 50_000)
            requests.append(Request(day, model, counts))
    return requests


def list_usd(requests):
    return sum(request.list_usd() for request in requests)


def billed_usd(requests):
    return sum(request.list_usd() * request.share for request in requests)


def token_count(requests):
    return sum(request.counts.total() for request in requests)


@dataclass
class Bill:
    requests: list
    # By day: the cost type and the dollars of a charge that is not tokens.
    charges: dict = field(default_factory=dict)

    def groups(self):
        found = defaultdict(list)
        for request in self.requests:
            found[request.day, request.model, request.tier].append(request)
        return found.items()

    def amounts(self):
        for (day, model, tier), requests in self.groups():
            for kind in MULTIPLES:
                yield day, model, tier, kind, sum(request.list_usd(kind) * request.share for request in requests)

    def usage_page(self):
        results = defaultdict(list)
        for (day, model, tier), requests in self.groups():
            counts = sum((request.counts for request in requests), Counter())
            result = {API_NAMES[kind]: counts[kind] for kind in ("fresh", "read", "output")}
            result["cache_creation"] = {f"ephemeral_{ttl}_input_tokens": counts[ttl] for ttl in ("5m", "1h")}
            results[day].append(result | {"model": DATED[model], "service_tier": tier})
        return as_page(results)

    def cost_page(self, is_grouped=True):
        """Its amounts are cents."""
        results = defaultdict(list)
        for day, model, tier, kind, usd in self.amounts():
            details = {
                "model": DATED[model],
                "cost_type": "tokens",
                "token_type": API_NAMES[kind],
                "service_tier": tier,
            }
            results[day].append({"amount": str(usd * 100), "currency": "USD", **details})
        for day, (name, usd) in self.charges.items():
            results[day].append({"amount": str(usd * 100), "currency": "USD", "model": None, "cost_type": name})
        if not is_grouped:
            for day, rows in results.items():
                amount = sum(Decimal(row["amount"]) for row in rows)
                results[day] = [{"amount": str(amount), "currency": "USD", "model": None, "cost_type": None}]
        return as_page(results)

    def console_costs(self):
        """Its amounts are dollars, rounded to cents."""
        text = io.StringIO()
        writer = csv.writer(text)
        writer.writerow(["usage_date_utc", "model", "workspace", "usage_type", "token_type", "cost_usd", "cost_type"])
        for day, model, tier, kind, usd in self.amounts():
            writer.writerow([day, DISPLAYED[model], "Default", tier, CONSOLE_NAMES[kind], round(usd, 2), "token"])
        return text.getvalue()


def as_page(results):
    buckets = []
    for day, rows in sorted(results.items()):
        edges = {"starting_at": f"{day}T00:00:00Z", "ending_at": f"{day + timedelta(days=1)}T00:00:00Z"}
        buckets.append(edges | {"results": rows})
    return json.dumps({"data": buckets, "has_more": False, "next_page": None})
