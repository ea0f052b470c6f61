"""All of these can run twice, or side by side, without doing anything twice."""

from threading import Lock

from celery import shared_task
from django.utils import timezone

from dashboard.alerts import watch
from dashboard.notifications import deliveries
from dashboard.reports import issuing
from projects.models import Project

# Slow receivers must not take up the threads that analyse calls.
one_sender = Lock()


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
    issuing.request_due(timezone.now())
    while issuing.write_next():
        pass


@shared_task
def deliver() -> None:
    if not one_sender.acquire(blocking=False):
        return
    try:
        while deliveries.send_next():
            pass
    finally:
        one_sender.release()
