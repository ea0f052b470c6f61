"""Projects share the worker, and a stuck task does not keep it."""

import subprocess
import sys

import pytest

from pipeline import jobs, queue, turns
from pipeline.jobs import Lane
from pipeline.models import Fact
from pipeline.turns import Turns
from projects.models import Project
from tests.support.api import Api, record

STUCK = """
import re, threading, time
from pipeline import time_limits
import io, sys
sys.stderr = io.StringIO()  # as under Celery, it is no file
time_limits.TASK_SECONDS = 0.5
threading.Thread(target=time_limits.watch, daemon=True).start()
time_limits.begin("a task")
for _ in range(8):
    time.sleep(0.1)
    time_limits.note_progress()
print("progress counts", flush=True)
{hang}
"""


def test_a_backlog_keeps_a_newcomer_waiting_for_one_step(api, monkeypatch):
    monkeypatch.setattr(queue, "MOST_CALLS", 10)
    monkeypatch.setattr(turns, "LOOK_EVERY_SECONDS", 0)
    other, order, take_turn = Api(Project.named("other")), [], jobs.take_turn
    api.send(*[record(n) for n in range(100)])

    def with_a_newcomer(project_id, lane, after):
        order.append(project_id)
        if len(order) == 2:
            other.send(record())
        return take_turn(project_id, lane, after)

    monkeypatch.setattr(jobs, "take_turn", with_a_newcomer)
    Turns(Lane.OLD).run()
    assert order.index(other.project.pk) == 2
    assert Fact.objects.count() == 101


def test_a_project_whose_steps_fail_rests_while_others_go_on(transactional_db, monkeypatch):
    broken, sound, tried, step = Api(Project.named("broken")), Api(Project.named("sound")), [], jobs.step
    broken.send(record())
    sound.send(record())

    def failing(project_id, lane, after):
        tried.append(project_id)
        return 1 / 0 if project_id == broken.project.pk else step(project_id, lane, after)

    monkeypatch.setattr(jobs, "step", failing)
    worker = Turns(Lane.OLD)
    worker.run()
    worker.run()
    assert tried.count(broken.project.pk) == 1
    assert (jobs.is_pending(broken.project), jobs.is_pending(sound.project)) == (True, False)


@pytest.mark.parametrize("hang", ["time.sleep(60)", "re.fullmatch('(a+)+', 'a' * 100 + '!')"], ids=["waits", "spins"])
def test_a_stuck_task_ends_its_process(hang):
    ended = subprocess.run([sys.executable, "-c", STUCK.format(hang=hang)], capture_output=True, text=True, timeout=30)
    assert (ended.returncode, ended.stdout) == (1, "progress counts\n")
    assert 'File "<string>", line 13' in ended.stderr
