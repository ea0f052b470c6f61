"""The list of conversations, as the API spells it."""

from typing import Any

from dashboard import parameters
from dashboard.serializers import money
from projects.access import Refusal
from stats import conversations
from stats.conversations import SORTS, Row
from stats.selection import Selection

USUAL_LIMIT = 100
MOST_ROWS = 10_000


def document(selection: Selection, query: parameters.Query) -> dict[str, Any]:
    parameters.refuse_unknown(query, "sort", "limit", "cursor")
    sort = parameters.text(query, "sort") or "lost"
    if sort not in SORTS:
        raise Refusal(400, f"sort must be one of {', '.join(SORTS)}, not {sort!r}")
    limit = parameters.whole_number(query, "limit", USUAL_LIMIT, 1, MOST_ROWS)
    offset = parameters.whole_number(query, "cursor", 0, 0, parameters.MOST_SKIPPED)
    rows, total = conversations.listed(selection, sort, limit, offset)
    return {
        "count": total,
        "results": [serialized(row, selection) for row in rows],
        "next": str(offset + limit) if offset + limit < total else None,
    }


def serialized(row: Row, selection: Selection) -> dict[str, Any]:
    return {
        "conversation": row.conversation,
        "app": row.app,
        "first_at": row.first_at.astimezone(selection.zone).isoformat(),
        "last_at": row.last_at.astimezone(selection.zone).isoformat(),
        "calls": row.calls,
        "all_calls": row.all_calls,
        "misses": row.misses,
        "hit_rate": row.hit_rate,
        "cost_usd": money(row.cost_usd),
        "lost_usd": money(row.lost_usd),
    }
