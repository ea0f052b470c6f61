"""Keeps the daily rollup equal to the facts. It only makes queries quicker: every answer is the same without it.

A day is rebuilt from its own rows and from the facts that changed, so the work does not grow with the day's calls.
"""

from collections.abc import Iterable
from datetime import datetime
from zoneinfo import ZoneInfo

from django.db.models import Min, QuerySet

from analysis import periods
from analysis.totals import MEASURES
from ingest import labels, sql
from pipeline import time_limits
from pipeline.models import Fact, Progress, Rollup

# A tag with more values than this in one day would make the rollup nearly as large as the facts.
MOST_TAG_VALUES = 100

DIMENSIONS = ("app", "model", "release", "provider", "outcome")
KEYS = ", ".join(["started_at", *DIMENSIONS])
INSERT = f"INSERT INTO analysis_rollup (project_id, {KEYS}, tags, {', '.join(MEASURES)})"
SUMS = ", ".join(f"sum({name}) AS {name}" for name in MEASURES)

ADD = f"""
    {INSERT} SELECT %s, {KEYS}, tags - %s::text[], {", ".join(f"{{sign}} * sum({name})" for name in MEASURES)}
    FROM (
        SELECT (%s::timestamptz[])[width_bucket(started_at, %s::timestamptz[])] AS started_at,
            label_id, provider, outcome, {SUMS}
        FROM ({{facts}}) facts GROUP BY 1, label_id, provider, outcome
    ) row, {labels.JOIN}
    GROUP BY {KEYS}, tags - %s::text[]
"""
TAGS_WITH_MANY_VALUES = """
    SELECT DISTINCT key FROM analysis_rollup, jsonb_each_text(tags)
    WHERE project_id = %(project)s AND started_at = ANY(%(days)s)
    GROUP BY started_at, key HAVING count(DISTINCT value) > %(most)s
"""
MERGE = f"""
    WITH parts AS (
        DELETE FROM analysis_rollup WHERE project_id = %(project)s AND started_at = ANY(%(days)s) RETURNING *)
    {INSERT} SELECT %(project)s, {KEYS}, nullif(tags - %(left_out)s::text[], '{{}}') AS kept_tags,
        {", ".join(f"nullif(sum({name}), 0)" for name in MEASURES)}
    FROM parts GROUP BY {KEYS}, kept_tags HAVING sum(calls) > 0
"""


def days_of(times: Iterable[datetime], zone: ZoneInfo) -> list[datetime]:
    days: list[datetime] = []
    day_ends = None
    for time in sorted(times):
        if day_ends is None or time >= day_ends:
            days.append(periods.floor(time, "day", zone))
            day_ends = periods.following(days[-1], "day", zone)
    return days


def days_among(facts: QuerySet[Fact], zone: ZoneInfo) -> list[datetime]:
    days: list[datetime] = []
    later = facts
    while first := sql.fetch_rows(later.order_by("started_at"), ["started_at"], limit=1):
        days.append(periods.floor(first[0][0], "day", zone))
        later = facts.filter(started_at__gte=periods.following(days[-1], "day", zone))
    return days


def add(progress: Progress, facts: QuerySet[Fact], days: list[datetime], sign: int = 1) -> None:
    """Adds rows for these facts, or with -1, rows that cancel them. Any number of steps can at once."""
    selected, parameters = facts.query.sql_with_params()
    statement = ADD.format(sign=sign, facts=selected, project_id=progress.pk)
    left_out = progress.tags_left_out
    sql.execute(statement, [progress.pk, left_out, days, days, *parameters, left_out])


def merge(progress: Progress, days: list[datetime]) -> None:
    """Leaves one row for each day and combination of dimensions. The caller must hold the project's Progress."""
    parameters = {"project": progress.pk, "days": days, "most": MOST_TAG_VALUES}
    if found := [key for (key,) in sql.fetch(TAGS_WITH_MANY_VALUES, parameters)]:
        progress.tags_left_out = sorted({*progress.tags_left_out, *found})
        progress.save(update_fields=["tags_left_out"])
    sql.execute(MERGE, parameters | {"left_out": progress.tags_left_out})


def rebuild(progress: Progress) -> None:
    """From all the facts, for a new time zone."""
    Rollup.objects.filter(project_id=progress.pk).delete()
    facts, zone = Fact.objects.filter(project_id=progress.pk), ZoneInfo(progress.zone)
    while first := facts.aggregate(first=Min("started_at"))["first"]:
        end = periods.following(periods.floor(first, "week", zone), "week", zone)
        days = list(periods.starts(first, end, "day", zone))
        add(progress, facts.filter(started_at__lt=end), days)
        merge(progress, days)
        time_limits.note_progress()
        facts = Fact.objects.filter(project_id=progress.pk, started_at__gte=end)
