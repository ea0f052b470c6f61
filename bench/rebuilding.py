"""How fast history follows a change of prices, and a change of rules."""

import time
from collections.abc import Iterator
from decimal import Decimal

import psutil
from django.db import transaction

from bench import ingest, neighbour, rig
from bench.results import Figure
from ingest.models import Pending, StoredCall
from pipeline import jobs
from pricing.models import Discount
from projects.models import Project

# Analysing ten million calls again would take a quarter of an hour, at a rate that a minute shows.
SAMPLE_SECONDS = 60


def repricing(project: Project) -> Iterator[Figure]:
    """A discount on everything, so that every fact changes."""
    with transaction.atomic():
        discounts = Discount.objects.filter(project=project)
        Discount.objects.create(project=project, percent=Decimal(discounts.count() + 1))
        jobs.reprice(project)
    yield from worked_off(project, "Repricing", workers=1, most_seconds=3600)


def analysing_again(project: Project, workers: int) -> Iterator[Figure]:
    jobs.rebuild(project)
    yield from worked_off(project, f"Analysing again with {workers} of the workers", workers, SAMPLE_SECONDS)
    Pending.objects.filter(project=project).delete()  # nothing has changed, so the rest need not be done


def worked_off(project: Project, name: str, workers: int, most_seconds: float) -> Iterator[Figure]:
    """From the first step, until nothing is pending or the time is up."""
    revision, peak = jobs.revision(project), 0
    with rig.running("web", "beat", *["worker"] * workers) as started, neighbour.sending(started.port) as waits:
        worker = psutil.Process(started.children[-1].process.pid)
        rig.wait_for(lambda: jobs.revision(project) > revision)
        began = time.perf_counter()
        while jobs.is_pending(project) and time.perf_counter() < began + most_seconds:
            assert worker.status() != psutil.STATUS_ZOMBIE, "the worker has died"
            peak = max(peak, rig.memory_of(worker))
            time.sleep(0.5)
        seconds = time.perf_counter() - began
        marks = list(Pending.objects.filter(project=project).order_by("first_at")[:1])
    done = StoredCall.objects.filter(project=project)
    if marks:
        done = done.filter(started_at__lt=marks[0].first_at)
    yield Figure(f"{name}, against COPY", done.count() / seconds, "/s", ingest.copy_rate(rounds=1))
    yield Figure("A worker's peak memory, PSS", peak / 1e6, "MB")
    yield from neighbour.figures(waits)
