"""Works through what is pending in a project, one run of blocks in each transaction.

Any step can be repeated or interrupted: what is pending is cleared in the transaction that does it.
"""

import time
from datetime import datetime, timedelta
from enum import StrEnum
from itertools import pairwise

from django.db import OperationalError, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from analysis.outcomes.rules import RULES_VERSION
from ingest import pending, repairs
from ingest.models import Pending
from ingest.pending import Span
from ingest.positions import Position
from ingest.values import EPOCH
from pipeline import blocks, queue, rollups
from pipeline.models import Progress
from pipeline.step import analyse
from pricing import updates
from projects.access import KEY_SECONDS, NOTE_USE_EVERY
from projects.locks import Lock
from projects.models import Project

LIVE_FOR = timedelta(minutes=15)
RULES_BEFORE_REPAIRS = ("rules 1,", "rules 2,", "rules 3,")


class Lane(StrEnum):
    """A project's lanes run side by side, so that an import or a rebuild does not hold up its live calls."""

    LIVE = "live"
    OLD = "old"
    # Joins in with a rebuild. Any number of workers can; in the other lanes each step needs the one before.
    HELP = "help"

    def marks(self) -> QuerySet[Pending]:
        is_live = Q(first_at__gte=timezone.now() - LIVE_FOR)
        if self == Lane.HELP:
            return Pending.objects.filter(~is_live, background=True)
        return Pending.objects.filter(is_live if self == Lane.LIVE else ~is_live)

    def enter(self, project_id: int) -> bool:
        lock = {Lane.LIVE: Lock.LIVE_CALLS, Lane.OLD: Lock.OLD_CALLS}.get(self)
        return lock is None or lock.try_to_take(project_id)


def current_version() -> str:
    return f"{installed_version()}{updates.catalog_id()}"


def installed_version() -> str:
    """The part that `cachemeter prices update` leaves as it is."""
    return f"rules {RULES_VERSION}, prices {updates.PACKAGE_VERSION}, update "


def outdated(projects: QuerySet[Project]) -> set[int]:
    """Those whose results were made with other rules, other prices or another time zone."""
    zones = dict(projects.values_list("pk", "timezone"))
    made_with = Progress.objects.filter(project_id__in=zones).values_list("project_id", "version", "zone")
    current = current_version()
    return {project_id for project_id, version, zone in made_with if (version, zone) != (current, zones[project_id])}


def is_outdated(project_id: int) -> bool:
    return bool(outdated(Project.objects.filter(pk=project_id)))


def projects_with_work(lane: Lane) -> set[int]:
    """The only statement on a large table that names no project."""
    try:
        found = set(lane.marks().values_list("project_id", flat=True).distinct())
        if lane == Lane.OLD:
            found |= outdated(Project.objects.all())
    except OperationalError:
        # Under Citus, one node may be down. The projects on the others must go on, so each gets a turn.
        return set(Project.objects.values_list("pk", flat=True))
    return found


def is_pending(project: Project) -> bool:
    """True while calls, prices or rules are not yet in the project's figures."""
    # In this order, because `follow_settings` turns the first into the second.
    return is_outdated(project.pk) or Pending.objects.filter(project=project).exists()


def revision(project: Project) -> int:
    """Grows whenever the project's figures change."""
    return Progress.objects.filter(project=project).values_list("revision", flat=True).first() or 0


def reprice(project: Project) -> None:
    """Call it in the transaction that changes a rate, a discount, an estimate, an alias or a cache setting."""
    rebuild(project, prices_only=True)


def rebuild(project: Project, prices_only: bool = False) -> None:
    """Marks all history that is not sealed."""
    progress = Progress.objects.filter(project=project)
    open_from = progress.values_list("open_from", flat=True).first() or EPOCH
    # A mark for each block, so that workers can share them. Together they also cover blocks that are yet to be cut.
    starts = {start.at for start in blocks.starts_from(project.pk, Position(open_from))}
    edges = sorted({open_from, *starts, queue.END_OF_TIME.at})
    spans = [Span.of_time(start, end - timedelta.resolution) for start, end in pairwise(edges)]
    pending.mark(project.pk, spans, background=True, prices_only=prices_only)
    progress.update(rebuild_size=len(spans))


def delete_project(project: Project) -> None:
    # Its senders are turned away first, or they would wait for the lock and fill the web server's threads.
    project.keys.filter(revoked_at=None).update(revoked_at=timezone.now())
    if project.keys.filter(used_at__gt=timezone.now() - 2 * NOTE_USE_EVERY).exists():
        time.sleep(KEY_SECONDS)
    with transaction.atomic():
        Lock.ANALYSIS.take(project.pk)
        Lock.WRITES.take(project.pk)
        project.delete()


def catch_up(project_id: int) -> None:
    """Does all that is pending, unless another worker is doing it."""
    follow_settings(project_id)
    while step(project_id, Lane.OLD) or step(project_id, Lane.LIVE):
        pass


def take_turn(project_id: int, lane: Lane, after: datetime) -> datetime | None:
    """A step, once the project follows its settings. That can take long, so the live lane leaves it to the others."""
    is_ready = follow_settings(project_id, only_if_new=lane == Lane.LIVE)
    return step(project_id, lane, after) if is_ready else None


@transaction.atomic
def step(project_id: int, lane: Lane, after: datetime = EPOCH) -> datetime | None:
    """Returns the time to go on from, or None if there was nothing to do.

    New calls are taken in one pass forwards, so that a stream of late ones cannot starve the newest.
    What arrives behind the pass waits for the next, which lets work gather instead of being redone at once.
    """
    # It never waits for a lock, since other projects are waiting for their turn.
    if not (lane.enter(project_id) and Lock.ANALYSIS.try_to_share(project_id)):
        return None
    progress = Progress.objects.filter(project_id=project_id).first()
    if progress is None:
        return None
    marks = lane.marks().filter(project_id=project_id)
    # New calls come first. Background work, such as a rebuild, is always taken from its start.
    background = not marks.filter(background=False).exists()
    start = EPOCH if background else after
    run = queue.claim(project_id, marks.filter(background=background), start, progress.open_from)
    if run is None:
        return None
    analyse(run, progress, background)
    return after if background else run.end.at


@transaction.atomic
def follow_settings(project_id: int, only_if_new: bool = False) -> bool:
    """Starts a new project off, and follows a change of rules, prices or time zone. False if it cannot now."""
    has_progress = Progress.objects.filter(project_id=project_id).exists()
    if has_progress and not is_outdated(project_id):
        return True
    if has_progress and only_if_new:
        return False
    if not Lock.NEW_SETTINGS.try_to_take(project_id):
        return False
    Lock.ANALYSIS.take(project_id)
    project = Project.objects.filter(pk=project_id).first()
    if project is None:
        return False
    version = current_version()
    defaults = {"version": version, "zone": project.timezone}
    progress, is_new = Progress.objects.get_or_create(project=project, defaults=defaults)
    if is_new:
        # Two, so that live calls need not wait for a first import.
        blocks.add(project_id, [Position(EPOCH), Position(timezone.now() - LIVE_FOR)])
    if progress.zone != project.timezone:
        progress.zone = project.timezone
        rollups.rebuild(progress)
    if is_new or progress.version.startswith(RULES_BEFORE_REPAIRS):
        repairs.repair(project, timezone.now())
    if progress.version != version:
        rebuild(project, prices_only=progress.version.startswith(installed_version()))
    Progress.objects.filter(project=project).update(revision=progress.revision + 1, **defaults)
    return True
