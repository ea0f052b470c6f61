"""Figures and calls as the API and exports spell them. Money is an exact decimal string."""

from decimal import Decimal
from typing import Any

import msgspec

from analysis.doubts import ABOUT_IDS
from analysis.explained import Explained
from analysis.totals import Summary, Totals
from ingest.call import Call

MOST_PLACES = 10


def money(amount: Decimal | None) -> str | None:
    return None if amount is None else f"{amount.normalize() + 0:f}"


def tokens(counts: Totals | Call) -> dict[str, int]:
    return {"fresh": counts.fresh, "read": counts.read, "write": counts.write, "output": counts.output}


def figures(summary: Summary) -> dict[str, Any]:
    total = summary.total
    return {
        "calls": total.calls,
        "unpriced_calls": total.unpriced_calls,
        "no_read_rate_calls": total.no_read_rate_calls,
        "tokens": tokens(total),
        "hit_rate": total.hit_rate,
        "call_hit_rate": total.call_hit_rate,
        "cost_usd": money(total.cost_usd),
        "uncached_cost_usd": money(total.uncached_cost_usd),
        "savings_usd": money(total.savings_usd),
        "lost_usd": money(total.lost_usd),
        "compaction_usd": money(total.compaction_usd),
        "unread_writes": {"tokens": total.unread_tokens, "premium_usd": money(total.unread_usd)},
        "warming": {
            "calls": total.warming_calls,
            "cost_usd": money(total.warming_usd),
            "saved_usd": money(total.rescued_usd),
        },
        "billed": {
            "calls": total.billed_calls,
            "billed_usd": money(total.billed_usd),
            "cost_usd": money(total.billed_cost_usd),
        },
        "outcomes": {
            outcome: {"calls": totals.calls, "lost_tokens": totals.lost_tokens, "lost_usd": money(totals.lost_usd)}
            for outcome, totals in sorted(summary.outcomes.items())
        },
    }


def call(item: Explained) -> dict[str, Any]:
    sent, verdict = item.call, item.verdict
    judged = ("outcome", "certainty", "changed", "gap_seconds", "lost_tokens", "unread_tokens")
    return {
        "id": sent.id,
        "request_id": sent.request_id,
        "timestamp": sent.started_at.isoformat().replace("+00:00", "Z"),
        "model": sent.model,
        "provider": item.model.provider,
        **{name: getattr(sent, name) for name in ("app", "conversation", "agent", "user", "release", "kind")},
        "coding_agent": sent.coding_agent,
        "tags": sent.tags or {},
        "service_tier": sent.tier,
        "region": sent.region,
        "upstream_provider": sent.host,
        "searches": sent.searches,
        "duration_ms": sent.duration_ms,
        "first_token_ms": sent.first_token_ms,
        "tokens": tokens(sent),
        "adjustment": sent.note,
        "doubts": [doubt for doubt in item.doubts if doubt not in ABOUT_IDS],
        "source": sent.source,
        "cost_usd": money(item.cost.usd),
        "uncached_cost_usd": money(item.cost.uncached_usd),
        "savings_usd": money(item.savings_usd),
        "billed_usd": money(sent.billed_usd),
        **{name: getattr(verdict, name, None) for name in judged},
        "lost_usd": money(verdict.lost_usd) if verdict else None,
        "changed_at": msgspec.to_builtins(item.places[:MOST_PLACES]),
    }
