"""What a month's PDF costs when its chargeback tag has very many values."""

import time
from datetime import timedelta
from statistics import median
from typing import NamedTuple

import psutil
from django.db import connection
from django.utils import timezone

from bench import traffic
from dashboard.reports.document import Month
from dashboard.reports.files import as_file
from ingest import sql
from ingest.store import store
from pipeline import jobs
from projects.models import Project

MANY_VALUES, FEW_VALUES = 10_000, 10
CALLS = 20_000
ROUNDS = 3


class Seconds(NamedTuple):
    elapsed: float
    # Of this process and its PostgreSQL backend, which other work on the machine hardly changes.
    cpu: float


def last_month_with(values: int) -> tuple[Project, Month]:
    project = Project.named(f"{values} customers")
    month = Month.at(timezone.now(), project.zone).previous
    number = 0
    for chunk in traffic.calls(CALLS, month.start, month.end - timedelta(hours=1), seed=CALLS):
        for call in chunk:
            call.tags = {"customer": f"customer-{number % values}"}
            number += 1
        store(project.pk, chunk)
        jobs.catch_up(project.pk)
    sql.execute("VACUUM ANALYZE")
    return project, month


def cpu_seconds() -> float:
    backend = psutil.Process(connection.connection.info.backend_pid).cpu_times()
    return time.process_time() + float(backend.user + backend.system)


def pdf_seconds(values: int) -> Seconds:
    """Of the current figures, so the queries and the replay are included."""
    project, month = last_month_with(values)
    elapsed, cpu = [], []
    for _ in range(ROUNDS):
        began, cpu_before = time.perf_counter(), cpu_seconds()
        as_file(project, f"{month.name}.pdf", {"by_tag": "customer"})
        elapsed.append(time.perf_counter() - began)
        cpu.append(cpu_seconds() - cpu_before)
    return Seconds(median(elapsed), median(cpu))
