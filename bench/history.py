"""What a year of calls costs to look at and to add to."""

from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from random import Random
from statistics import mean, median

from django.db import transaction
from django.utils import timezone
from msgspec.structs import replace

from bench import rig, traffic
from bench.filling import YEAR
from bench.results import Figure
from dashboard.reports.document import Month
from ingest import sql
from ingest.store import store
from pipeline import jobs
from projects.models import Project
from stats import calls, replays
from stats.models import ReplayJob
from stats.selection import Selection

PAGES = {
    "Overview": "?",
    "Explore": "explore/?",
    "Users": "users/?",
    "One user": "user/?user=u-7",
    "Misses": "misses/?",
    "Calls": "calls/?",
    "Conversations": "conversations/?",
    "Advisor": "advisor/?",
}
VARIANTS = {
    "whole": "",
    "one app": "app=service-00",
    "one tag": "tag.team=support",
    "another zone": "tz=Asia/Kolkata",
}
VIEWS, ADDED_CALLS = 9, 15


def added_calls(project: Project) -> Iterator[Figure]:
    for app, kind in ((traffic.APPS[0], "in a conversation"), (traffic.WITHOUT_CONVERSATIONS, "with no conversation")):
        yield Figure(f"One new call {kind}", seconds_to_add(project, app, late=False) * 1000, "ms")
        yield Figure(f"One late call {kind}", seconds_to_add(project, app, late=True) * 1000, "ms")


def seconds_to_add(project: Project, app: traffic.App, late: bool) -> float:
    """The mean time that the analysis needs for one more call."""
    random, now, times = Random(1), timezone.now(), []
    for _ in range(ADDED_CALLS):
        near = now - YEAR * random.random() if late else now
        [like], _ = calls.newest(Selection(project, project.zone, end=near).where("app", app.name), 1)
        at = like.started_at + timedelta(seconds=1) if late else timezone.now()
        store(project.pk, [replace(like, pk=None, id=None, started_at=at)])
        times.append(rig.timed(lambda: jobs.catch_up(project.pk)))
    return mean(times)


def page_paths(project: Project) -> dict[str, str]:
    now = timezone.now()
    ranges = {"30 days": "range=30d", "12 months": f"from={now - YEAR:%Y-%m-%d}"}
    paths = {}
    for name, path in PAGES.items():
        for length, query in ranges.items():
            paths[f"{name}, {length}"] = f"{path}&{query}"
    paths["Report, one month"] = f"reports/{Month.at(now, project.zone).previous.name}/?"
    paths["Report list"] = "reports/?"
    return paths


def pages(project: Project) -> Iterator[Figure]:
    """Each page's median, for each of VARIANTS. A page that needs a replay is shown once that is done."""
    with rig.running("web") as web:
        browser = rig.signed_in(web.port, project)
        for name, path in page_paths(project).items():
            for variant, query in VARIANTS.items():
                view = partial(rig.get, browser, f"{path}&{query}")
                seconds = rig.timed(view)
                if "12 months" not in name:  # which would take minutes each
                    for job_id in replays.claim_waiting():
                        replays.run(job_id)
                if seconds < rig.ENOUGH_SECONDS or ReplayJob.objects.filter(project=project).exists():
                    seconds = rig.median_seconds(view, VIEWS)
                yield Figure(f"{name}, {variant}", seconds * 1000, "ms")
                ReplayJob.objects.filter(project=project).delete()


def advisor(project: Project) -> Iterator[Figure]:
    yield Figure("The advisor for 30 days from cold, with a sample", cold_advisor_seconds(project), "s")
    yield Figure("Its full replay of those days", replay_seconds(project), "s")


def last_30_days(project: Project) -> Selection:
    return Selection(project, project.zone, timezone.now() - timedelta(days=30))


def cold_advisor_seconds(project: Project) -> float:
    """The first view of 30 days, which has no replay to show and so draws a sample."""
    times = []
    with rig.running("web") as web:
        browser = rig.signed_in(web.port, project)
        rig.get(browser, "?range=24h")
        for _ in range(3):
            times.append(rig.timed(lambda: rig.get(browser, "advisor/?range=30d")))
            ReplayJob.objects.filter(project=project).delete()
    return median(times)


def replay_seconds(project: Project) -> float:
    return rig.timed(lambda: replays.compute(last_30_days(project), {}))


def first_minute_seconds(count: int) -> tuple[float, float]:
    """The advisor's replay in a database that was just filled, and again once the planner has statistics."""
    project, now = Project.named(f"first minute of {count}"), timezone.now()
    with transaction.atomic():  # autovacuum cannot see rows that are not committed
        for chunk in traffic.calls(count, now - timedelta(days=29), now, seed=count):
            for call in chunk[::3]:  # the replay searches these for each app's smallest prompt
                call.fresh, call.read, call.write, call.write_ttl = call.prompt, 0, 0, None
            store(project.pk, chunk)
        jobs.catch_up(project.pk)
        without = replay_seconds(project)
        sql.execute("ANALYZE")
        with_statistics = replay_seconds(project)
        transaction.set_rollback(True)  # which takes the statistics away again
    sql.execute("VACUUM")
    return without, with_statistics
