from django.db import transaction
from django.utils import timezone

from bills import ledger
from cachemeter.demo import bill, provider, traffic
from ingest.records import read_record
from ingest.store import store
from projects.models import Milestone, Project

NAME = "Demo (simulated)"
DAYS = 60


@transaction.atomic
def create_once() -> None:
    """A demo that was deleted stays deleted."""
    if not Milestone.claim("demo") or Project.objects.filter(simulated=True).exists():
        return
    project, now = Project.objects.create(name=NAME, simulated=True), timezone.now()
    answers = provider.play(traffic.requests(now.timestamp(), DAYS))
    calls = [read_record({"id": f"sim_{n:06}", **answer.record}, now) for n, answer in enumerate(answers)]
    store(project.pk, calls)
    ledger.add(project.pk, bill.NAME, bill.statement(calls, now))
