"""How long Explore takes to group 30 days by any two things."""

from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from itertools import combinations
from statistics import median

from django.utils import timezone

from bench import rig, traffic
from bench.results import Figure
from dashboard.explore.groups import DIMENSIONS, INTERVALS
from ingest import sql
from ingest.store import store
from pipeline import jobs
from projects.models import ApiKey, Project

GROUPS = (*DIMENSIONS, "tag.team", *INTERVALS)
ROUNDS = 3
IN_30_DAYS = "FROM analysis_fact WHERE project_id = %s AND started_at >= now() - interval '30 days'"


def busy_month(count: int) -> Project:
    """A project with all of its calls in the last 30 days."""
    project, now = Project.named(f"{count} calls in a month"), timezone.now()
    for chunk in traffic.calls(count, now - timedelta(days=29), now, seed=count):
        store(project.pk, chunk)
        jobs.catch_up(project.pk)
    sql.execute("VACUUM ANALYZE")
    return project


def calls_users_and_plain_sum(project: Project) -> tuple[int, int, float]:
    """The last is the baseline: the seconds that PostgreSQL needs to add up one column of those calls."""
    [(calls, users)] = sql.fetch(f"SELECT count(*), count(DISTINCT end_user) {IN_30_DAYS}", [project.pk])
    plain_sum = partial(sql.fetch, f"SELECT sum(output_usd) {IN_30_DAYS}", [project.pk])
    return calls, users, rig.median_seconds(plain_sum, ROUNDS)


def seconds_by_pair(project: Project) -> dict[str, float]:
    """Through /api/v1/query, for the 100 dearest groups with all their figures, the rest and the total."""
    start = f"{timezone.now() - timedelta(days=30):%Y-%m-%dT%H:%MZ}"
    times = {}
    with rig.running("web") as web:
        client = rig.signed_in(web.port, project)
        client.headers["Authorization"] = f"Bearer {ApiKey.issue(project, 'read')}"
        for pair in map(",".join, combinations(GROUPS, 2)):
            address = f"http://127.0.0.1:{web.port}/api/v1/query?group_by={pair}&order=-cost_usd&from={start}"
            times[pair] = rig.timed(partial(rig.get, client, address))
    return times


def page_seconds(project: Project) -> float:
    with rig.running("web") as web:
        view = partial(rig.get, rig.signed_in(web.port, project), "explore/?range=30d&group_by=user,tag.team")
        view()
        return rig.median_seconds(view, ROUNDS)


def figures(project: Project) -> Iterator[Figure]:
    calls, users, plain_sum = calls_users_and_plain_sum(project)
    times = seconds_by_pair(project)
    slowest = max(times, key=times.__getitem__)
    yield Figure("Calls in 30 days", calls, "")
    yield Figure("Their users", users, "")
    yield Figure("A plain sum", plain_sum * 1000, "ms")
    yield Figure(f"The median of {len(times)} two-way groupings", median(times.values()) * 1000, "ms")
    yield Figure(f"The slowest, by {slowest}", times[slowest] * 1000, "ms")
    yield Figure("The Explore page, by user and team", page_seconds(project) * 1000, "ms")
