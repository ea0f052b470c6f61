"""What makes a call faulty, and an app's calls counted by it."""

from decimal import Decimal
from typing import NamedTuple

from psycopg.sql import quote

from analysis.outcomes.kinds import LOST, Outcome
from dashboard.alerts.shifts import Minute
from ingest import labels, sql
from stats import dimensions
from stats.orders import DERIVED, added
from stats.query import exact_range, where
from stats.selection import Selection

# Any outcome is a symptom too.
DEAR_CALL, UNREPAID_WRITE = "dear_call", "unrepaid_write"
MOST_CALLS = 200_000


class Symptom(NamedTuple):
    name: str
    # For DEAR_CALL: a call that costs more is faulty.
    dear_call_usd: Decimal | None = None

    @property
    def is_an_outcome(self) -> bool:
        return self.name not in (DEAR_CALL, UNREPAID_WRITE)

    @property
    def condition(self) -> str:
        if self.name == DEAR_CALL:
            return f"{DERIVED['cost_usd']} > calls * {quote(self.dear_call_usd)}"
        if self.name == UNREPAID_WRITE:
            return f"{DERIVED['savings_usd']} < 0"
        return f"outcome = {quote(str(self.name))}"

    @property
    def dollars(self) -> str:
        """The amount that the fault raises."""
        if self.name == DEAR_CALL:
            return DERIVED["cost_usd"]
        if self.name in LOST:
            return added("lost_usd")
        return f"-({DERIVED['savings_usd']})"


def minutes_of(selection: Selection, symptom: Symptom) -> list[Minute]:
    """Of the latest MOST_CALLS, oldest first."""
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
                SELECT started_at, label_id, calls, {symptom.condition} AS is_faulty, {missed} AS missed,
                    {symptom.dollars} AS usd
                FROM analysis_fact WHERE {conditions} ORDER BY started_at DESC LIMIT (SELECT {MOST_CALLS})
            ) facts GROUP BY minute, label_id
        ) row, {labels.JOIN.format(project_id=selection.project.pk)}
        GROUP BY minute, release ORDER BY 1, 2
    """)
    return [Minute(*row) for row in rows]
