"""Beat sends the sweeps every second. Ingest never talks to the broker, so it works while that is down."""

from celery import shared_task
from django.utils import timezone

from pipeline import retention, status
from pipeline.jobs import Lane
from pipeline.turns import Turns
from projects.models import Project

live_turns = Turns(Lane.LIVE)
backlog_turns = Turns(Lane.OLD, Lane.HELP)


@shared_task(name="analysis.tasks.sweep")
def sweep() -> None:
    live_turns.run(on_look=status.note_worker_alive)


@shared_task
def sweep_backlog() -> None:
    backlog_turns.run(on_look=status.note_finished_rebuilds)


@shared_task(name="analysis.tasks.apply_retention")
def apply_retention() -> None:
    for project_id in Project.objects.exclude(retention_days=None, sealed_before=None).values_list("pk", flat=True):
        retain.apply_async([project_id], expires=30)


@shared_task(name="analysis.tasks.retain")
def retain(project_id: int) -> None:
    if retention.advance(project_id, timezone.now()):
        retain.apply_async([project_id], expires=30)
