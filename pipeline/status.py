"""How far behind a project's figures are, and whether a worker is there to catch up."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Min
from django.utils import timezone

from ingest.models import Pending
from pipeline import jobs
from pipeline.jobs import Lane
from pipeline.models import Progress
from projects.models import Milestone, Project

HEARTBEAT = "worker alive"
BEAT_EVERY, SILENT_AFTER = timedelta(seconds=5), timedelta(seconds=30)


def note_worker_alive() -> None:
    Milestone.renew(HEARTBEAT, after=BEAT_EVERY)


def note_finished_rebuilds() -> None:
    for project_id in Progress.objects.filter(rebuild_size__gt=0).values_list("pk", flat=True):
        if not Lane.HELP.marks().filter(project_id=project_id).exists():
            Progress.objects.filter(pk=project_id).update(rebuild_size=0)


@dataclass
class Status:
    pending: bool
    worker_seen_at: datetime | None = None
    # The earliest call that is not in the figures.
    behind_from: datetime | None = None
    # None unless a rebuild is under way.
    rebuilt: float | None = None

    @property
    def worker_is_silent(self) -> bool:
        return self.worker_seen_at is None or timezone.now() - self.worker_seen_at > SILENT_AFTER

    @property
    def lacks_a_worker(self) -> bool:
        return self.pending and self.worker_is_silent


def status_of(project: Project) -> Status:
    seen_at = Milestone.objects.filter(name=HEARTBEAT).values_list("reached_at", flat=True).first()
    if not jobs.is_pending(project):
        return Status(False, seen_at)
    marks = Pending.objects.filter(project=project)
    behind_from = marks.filter(background=False).aggregate(first=Min("first_at"))["first"]
    size = Progress.objects.filter(project=project).values_list("rebuild_size", flat=True).first()
    left = Lane.HELP.marks().filter(project=project).values("first_at").distinct().count() if size else 0
    status = Status(True, seen_at, behind_from)
    if size and left:
        status.rebuilt = max(1 - left / size, 0)
    return status
