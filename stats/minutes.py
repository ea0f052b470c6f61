"""Calls by minute and release, with how many of them were faulty. Alerts find a fault's start and end in these."""

from decimal import Decimal

from psycopg.sql import quote

from analysis.outcomes.kinds import LOST, Outcome
from analysis.shifts import Minute
from ingest import labels, sql
from stats import dimensions
from stats.orders import DERIVED, added
from stats.query import exact_range, where
from stats.selection import Selection

MOST_CALLS = 200_000
COST, NET_COST_OF_CACHING = DERIVED["cost_usd"], f"-({DERIVED['savings_usd']})"


def with_outcome(selection: Selection, outcome: str) -> list[Minute]:
    dollars = added("lost_usd") if outcome in LOST else NET_COST_OF_CACHING
    return counted(selection, f"outcome = {quote(str(outcome))}", dollars)


def with_calls_dearer_than(selection: Selection, usd: Decimal) -> list[Minute]:
    return counted(selection, f"{COST} > calls * {quote(usd)}", COST)


def with_unrepaid_writes(selection: Selection) -> list[Minute]:
    return counted(selection, f"{NET_COST_OF_CACHING} > 0", NET_COST_OF_CACHING)


def counted(selection: Selection, is_faulty: str, dollars: str) -> list[Minute]:
    """Of the latest MOST_CALLS, oldest first. `dollars` is the amount that the fault raises."""
    conditions = where(selection, [exact_range(selection)], dimensions.conditions_on_facts(selection))
    missed = dimensions.is_one_of("outcome", map(str, (*LOST, Outcome.COLD_START)))
    rows = sql.fetch(f"""
        SELECT min(first_at), coalesce(release, ''),
            sum(calls)::bigint, sum(faulty)::bigint, sum(telling)::bigint, sum(usd), min(first_faulty_at)
        FROM (
            SELECT date_trunc('minute', started_at) AS minute, label_id, min(started_at) AS first_at,
                min(started_at) FILTER (WHERE is_faulty) AS first_faulty_at, sum(calls) AS calls,
                sum(calls * is_faulty::int) AS faulty, sum(calls * (is_faulty OR NOT missed)::int) AS telling,
                sum(usd) AS usd
            FROM (
                SELECT started_at, label_id, calls, {is_faulty} AS is_faulty, {missed} AS missed, {dollars} AS usd
                FROM analysis_fact WHERE {conditions} ORDER BY started_at DESC LIMIT (SELECT {MOST_CALLS})
            ) facts GROUP BY minute, label_id
        ) row, {labels.JOIN.format(project_id=selection.project.pk)}
        GROUP BY minute, release ORDER BY 1, 2
    """)
    return [Minute(*row) for row in rows]
