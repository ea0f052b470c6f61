"""Deletes old calls and keeps their totals, in stages that can each be interrupted.

Sealing makes ingest refuse older calls. Once the worker has finished with them they are closed, and it never
looks at them again. Only then are the calls deleted, and their facts folded into one row for each bucket and group.
"""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from django.db import transaction
from django.db.models import F

from analysis import periods
from analysis.totals import MEASURES
from ingest import pending, sql
from ingest.models import Pending, StoredCall
from ingest.pending import Span
from pipeline.facts import PROMPT_SIZE
from pipeline.models import Block, Fact, Progress
from projects.locks import Lock
from projects.models import Project

BATCH = 5000
# A conversation can be taken up again after its calls are gone. Past this, it starts cold.
ENTRIES_OUTLIVE_CALLS = timedelta(days=30)

# Up to the time of the batch's last row. One instant's rows go together.
DELETE_SOME = """
    DELETE FROM {table} old WHERE project_id = %(project)s AND {time} < %(before)s AND {condition} AND {time} <= (
        SELECT max({time}) FROM (
            SELECT {time} FROM {table} old WHERE project_id = %(project)s AND {time} < %(before)s AND {condition}
            ORDER BY {time} LIMIT (SELECT %(batch)s)) batch)
"""
# A cache entry stays while its next use is in open time, since judging that call again needs it.
ENTRY_IS_SPENT = """coalesce(
    (SELECT at < %(before)s FROM analysis_storedtrace
        WHERE project_id = %(project)s AND key = old.key AND (at, rank) > (old.at, old.rank) ORDER BY at, rank LIMIT 1),
    at < %(forget)s)
"""
DELETIONS = [
    DELETE_SOME.format(table="ingest_otherid", time="call_at", condition="true"),
    DELETE_SOME.format(table="ingest_call", time="started_at", condition="true"),
    DELETE_SOME.format(table="analysis_block", time="start", condition="true"),
    DELETE_SOME.format(table="analysis_claim", time="at", condition="true"),
    DELETE_SOME.format(table="analysis_conversation", time="last_at", condition="true"),
    DELETE_SOME.format(table="analysis_storedtrace", time="at", condition=ENTRY_IS_SPENT),
]

KEPT = "label_id, provider, end_user, agent, outcome, changed, remedy, gap_range"
# A folded row keeps the time of its first call, which is how the project's first call is still known.
FOLD = f"""
    WITH old AS (
        DELETE FROM analysis_fact WHERE project_id = %(project)s AND started_at >= %(start)s AND started_at < %(end)s
        RETURNING *)
    INSERT INTO analysis_fact (project_id, started_at, id, rank, {KEPT}, {", ".join(MEASURES)})
    SELECT %(project)s, min(started_at), -min(abs(id)), '', {KEPT}, {", ".join(f"sum({name})" for name in MEASURES)}
    FROM old GROUP BY date_bin(%(bucket)s, started_at, 'epoch'), {KEPT}, {PROMPT_SIZE}
"""


def oldest_kept(days: int, zone: ZoneInfo, now: datetime) -> datetime:
    return periods.floor(now - timedelta(days=days), "day", zone)


def advance(project_id: int, now: datetime) -> bool:
    """Does a little. True if there is more to do."""
    project = Project.objects.filter(pk=project_id).first()
    if project is None:
        return False
    if project.retention_days:
        seal(project, oldest_kept(project.retention_days, project.zone, now))
    progress = Progress.objects.filter(project=project)
    if project.sealed_before and progress.filter(open_from__lt=project.sealed_before).exists():
        close(project_id, project.sealed_before)
    return progress.filter(deleted_to__lt=F("open_from")).exists() and clear_some(project_id)


@transaction.atomic
def seal(project: Project, before: datetime) -> None:
    """A seal never moves back, since what it covers may be gone."""
    if project.sealed_before is None or project.sealed_before < before:
        Lock.WRITES.take(project.pk)
        Project.objects.filter(pk=project.pk).exclude(sealed_before__gte=before).update(sealed_before=before)
        ask_for_an_edge(project.pk, before)
        project.sealed_before = before


@transaction.atomic
def close(project_id: int, before: datetime) -> None:
    Lock.ANALYSIS.take(project_id)
    if Pending.objects.filter(project_id=project_id, first_at__lte=before).exists():
        return
    if Block.objects.filter(project_id=project_id, start=before, rank="").exists():
        Progress.objects.filter(project_id=project_id, open_from__lt=before).update(open_from=before)
    else:
        ask_for_an_edge(project_id, before)


def ask_for_an_edge(project_id: int, seal_time: datetime) -> None:
    """The step that covers the seal starts a block there."""
    pending.mark(project_id, [Span.of_time(seal_time, seal_time)], background=True)


@transaction.atomic
def clear_some(project_id: int) -> bool:
    if not Lock.RETENTION.try_to_take(project_id):
        return False
    progress = Progress.objects.get(project_id=project_id)
    if not delete_some(project_id, progress.open_from):
        folded_to = fold_some(project_id, progress.deleted_to, progress.open_from)
        Progress.objects.filter(project_id=project_id).update(deleted_to=folded_to)
    return True


def delete_some(project_id: int, before: datetime) -> bool:
    if StoredCall.objects.filter(project_id=project_id, started_at__lt=before).exists():
        Lock.WRITES.take(project_id)  # a batch may be merging a repeat into one of them
    parameters = {"project": project_id, "before": before, "forget": before - ENTRIES_OUTLIVE_CALLS, "batch": BATCH}
    return any(sql.execute(statement, parameters) for statement in DELETIONS)


def fold_some(project_id: int, start: datetime, end: datetime) -> datetime:
    """Folds whole buckets. Returns where it stopped."""
    facts = Fact.objects.filter(project_id=project_id, started_at__gte=start, started_at__lt=end).order_by("started_at")
    for (last,) in sql.fetch_rows(facts, ["started_at"], limit=1, offset=BATCH):
        end = min(periods.bucket_of(last) + periods.BUCKET, end)
    sql.execute(FOLD, {"project": project_id, "start": start, "end": end, "bucket": periods.BUCKET})
    return end
