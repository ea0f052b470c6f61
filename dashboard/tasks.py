"""All of these can run twice, or side by side, without doing anything twice."""

from threading import BoundedSemaphore

from celery import shared_task
from django.utils import timezone

from dashboard.alerts import watch
from dashboard.notifications import deliveries, reset_mails
from dashboard.reports import issuing
from pipeline import time_limits
from projects.models import Project

# A report can take minutes, and beat asks every few seconds. Alerts need some of the same threads.
report_writers = BoundedSemaphore(2)


@shared_task
def check_alerts() -> None:
    for project_id in Project.objects.values_list("pk", flat=True):
        check_project.apply_async([project_id], expires=60)


@shared_task
def check_project(project_id: int) -> None:
    if project := Project.objects.filter(pk=project_id).first():
        watch.check(project, timezone.now())


@shared_task
def issue_reports() -> None:
    if not report_writers.acquire(blocking=False):
        return
    try:
        issuing.request_due(timezone.now())
        while issuing.write_next():
            time_limits.note_progress()
    finally:
        report_writers.release()


@shared_task
def deliver() -> None:
    """While one of these waits for a receiver, the next takes the messages of others."""
    while reset_mails.send_next() or deliveries.send_next():
        time_limits.note_progress()
