"""Shares out the threads that send, so that a receiver that never answers keeps only its own messages waiting."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

from django.db.models import Q, QuerySet

from dashboard.models import Delivery

# Fewer than the delivery queue has threads.
MOST_AT_ONCE = 6
MOST_OF_A_PROJECT = 2
IS_EMAIL = ~Q(destination__address__contains="://")

choosing = Lock()
being_sent: list[Delivery] = []


@contextmanager
def next_of(due: QuerySet[Delivery]) -> Iterator[Delivery | None]:
    """The first whose receiver is not being sent to by this process. Its row is locked."""
    with choosing:
        free = without_busy_receivers(due).select_related("destination")
        delivery = free.select_for_update(skip_locked=True, of=["self"]).first()
        if delivery:
            being_sent.append(delivery)
    try:
        yield delivery
    finally:
        if delivery:
            with choosing:
                being_sent.remove(delivery)


def without_busy_receivers(due: QuerySet[Delivery]) -> QuerySet[Delivery]:
    if len(being_sent) >= MOST_AT_ONCE:
        return due.none()
    if any(delivery.destination.is_email for delivery in being_sent):
        due = due.exclude(IS_EMAIL)  # all of it goes to one server
    by_project = Counter(delivery.project_id for delivery in being_sent)
    busy_projects = [project_id for project_id, count in by_project.items() if count >= MOST_OF_A_PROJECT]
    busy_destinations = [delivery.destination_id for delivery in being_sent]
    return due.exclude(project_id__in=busy_projects).exclude(destination_id__in=busy_destinations)
