"""Counts the calls whose dollars are in doubt, by their source."""

from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from analysis.doubts import ABOUT_IDS
from ingest import labels, sql
from projects.models import Project
from stats.calls import facts_in
from stats.orders import DERIVED
from stats.selection import Selection

LATEST = 20_000
COST = DERIVED["cost_usd"]

BY_SOURCE = f"""
    SELECT doubt, source, app, provider, sum(calls)::int, sum(cost_usd), sum(billed_usd), max(last_at), max(example)
    FROM (
        SELECT doubts, label_id, provider, count(*) AS calls, sum({COST}) AS cost_usd,
            coalesce(sum(billed_usd), 0) AS billed_usd, max(started_at) AS last_at, max(id) AS example
        FROM (
            SELECT * FROM analysis_fact WHERE project_id = %(project)s AND doubts IS NOT NULL
            ORDER BY started_at DESC LIMIT (SELECT %(latest)s)) latest
        GROUP BY doubts, label_id, provider
    ) row, {labels.JOIN}, string_to_table(doubts, ' ') doubt
    GROUP BY doubt, source, app, provider ORDER BY sum(cost_usd) DESC, doubt, app
"""


class Doubted(NamedTuple):
    doubt: str
    source: str | None
    app: str
    provider: str | None
    calls: int
    cost_usd: Decimal
    billed_usd: Decimal
    last_at: datetime
    example_pk: int


def by_source(project: Project) -> list[Doubted]:
    """Among the latest doubted calls. The dearest come first."""
    parameters = {"project": project.pk, "latest": LATEST}
    return [Doubted(*row) for row in sql.fetch(BY_SOURCE.format(project_id=project.pk), parameters)]


def any_in(selection: Selection) -> bool:
    """Leaves out calls that only share an id, since they are counted in full."""
    doubted = facts_in(selection).filter(doubts__isnull=False)
    for doubt in ABOUT_IDS:
        # These come last in a fact's list, so a list that starts with one has no other kind.
        doubted = doubted.exclude(doubts__startswith=doubt)
    return bool(sql.fetch_rows(doubted.order_by("-started_at"), ["id"], limit=1))
