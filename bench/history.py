"""What a year of calls costs to analyse, to add to, to look at and to keep."""

import time
from collections import defaultdict
from datetime import timedelta
from decimal import Decimal
from functools import partial
from random import Random
from statistics import mean, median

import httpx2
import psutil
from django.conf import settings
from django.db import connection, transaction
from django.test import Client
from django.utils import timezone
from msgspec.structs import replace

from bench import ingest, rig, traffic
from dashboard.reports.document import Month
from ingest import sql
from ingest.models import StoredCall
from ingest.store import store
from pipeline import jobs
from pricing.models import Discount
from projects.models import ApiKey, Project, User
from stats import calls, replays
from stats.models import ReplayJob
from stats.selection import Selection

YEAR = timedelta(days=365)
PAGES = {
    "Overview": "",
    "Explore": "explore/",
    "Users": "users/",
    "Misses": "misses/",
    "Calls": "calls/",
    "Conversations": "conversations/",
    "Advisor": "advisor/",
}
VARIANTS = {
    "Whole": "",
    "One app": "app=service-00",
    "One tag": "tag.team=support",
    "Another zone": "tz=Asia/Kolkata",
}
VIEWS, ADDED_CALLS = 5, 15

TABLE_SIZES = """
    SELECT relname, pg_total_relation_size(relid) FROM pg_stat_user_tables
    WHERE relname ~ '^(ingest|analysis)_' ORDER BY 2 DESC
"""


def stored_and_charted_rate(project: Project, count: int) -> float:
    """Calls a second, from the first POST to new processes until the overview has them all."""
    now = timezone.now()
    bodies: list[bytes] = []
    for chunk in traffic.calls(count, now - YEAR, now, seed=count):
        bodies += map(ingest.as_json, ingest.batches(chunk, 1000))
    key = ApiKey.issue(project, "write")
    with rig.running("web", "worker", "beat") as server:
        browser = signed_in(server.port, project)
        began = time.perf_counter()
        rig.post_all(server.port, "/api/v1/usage", key, bodies)
        rig.settle(project)
        browser.get("?range=all").raise_for_status()
        seconds = time.perf_counter() - began
    return StoredCall.objects.filter(project=project).count() / seconds


def signed_in(port: int, project: Project) -> httpx2.Client:
    client = Client()
    client.force_login(User.objects.get_or_create(username="bench", is_superuser=True)[0])
    cookies = {settings.SESSION_COOKIE_NAME: client.session.session_key or ""}
    address = f"http://127.0.0.1:{port}/projects/{project.pk}/"
    return httpx2.Client(base_url=address, cookies=cookies, trust_env=False, timeout=600)


def analysis_rate(project: Project, workers: int) -> tuple[float, float]:
    """Calls a second, from the first step until nothing is pending; and a worker's peak memory in MB."""
    revision, peak = jobs.revision(project), 0
    with rig.running("beat", *["worker"] * workers) as started:
        worker = psutil.Process(started.children[1].process.pid)
        rig.wait_for(lambda: jobs.revision(project) > revision)
        began = time.perf_counter()
        while jobs.is_pending(project):
            assert worker.status() != psutil.STATUS_ZOMBIE, "the worker has died"
            peak = max(peak, worker.memory_info().rss)
            time.sleep(0.25)
        seconds = time.perf_counter() - began
    return StoredCall.objects.filter(project=project).count() / seconds, peak / 1e6


@transaction.atomic
def change_prices(project: Project) -> None:
    discounts = Discount.objects.filter(project=project)
    Discount.objects.create(project=project, percent=Decimal(discounts.count() + 1))
    jobs.rebuild(project)


def table_sizes() -> dict[str, int]:
    """After an ordinary vacuum, which frees dead rows for reuse but does not pack tables."""
    with connection.cursor() as cursor:
        cursor.execute("VACUUM ANALYZE")
        cursor.execute(TABLE_SIZES)
        return dict(cursor.fetchall())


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
    for length, query in ranges.items():
        for name, path in PAGES.items():
            paths[f"{name}, {length}"] = f"{path}?{query}"
    paths["Report, one month"] = f"reports/{Month.at(now, project.zone).previous.name}/?"
    paths["Report list"] = "reports/?"
    return paths


def page_seconds(project: Project) -> dict[str, dict[str, float]]:
    """Each page's median, for each of VARIANTS. A page that needs a replay is shown once that is done."""
    found: dict[str, dict[str, float]] = defaultdict(dict)
    with rig.running("web") as web:
        browser = signed_in(web.port, project)
        for name, path in page_paths(project).items():
            for variant, query in VARIANTS.items():
                view = partial(get, browser, f"{path}&{query}")
                view()
                if "12 months" not in name:  # which would take a minute each
                    for job_id in replays.claim_waiting():
                        replays.run(job_id)
                found[name][variant] = median(rig.timed(view) for _ in range(VIEWS))
                ReplayJob.objects.filter(project=project).delete()
    return found


def get(client: httpx2.Client, path: str) -> None:
    client.get(path).raise_for_status()


def last_30_days(project: Project) -> Selection:
    return Selection(project, project.zone, timezone.now() - timedelta(days=30))


def cold_advisor_seconds(project: Project) -> float:
    """The first view of 30 days, which has no replay to show and so draws a sample."""
    times = []
    with rig.running("web") as web:
        browser = signed_in(web.port, project)
        get(browser, "?range=24h")
        for _ in range(VIEWS):
            times.append(rig.timed(lambda: get(browser, "advisor/?range=30d")))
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
