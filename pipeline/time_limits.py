"""Ends a worker's process when one of its tasks is stuck. Its work is rolled back, and the worker restarts it."""

import faulthandler
import logging
import threading
import time

# A task may run this long without a sign of progress.
TASK_SECONDS: float = 300
CHECKS_IN_A_LIMIT = 60
# By its number, since Celery replaces `sys.stderr` with an object that has none.
STDERR = 2

# By thread: the task that it runs, and when that last made progress.
running: dict[int, tuple[str, float]] = {}

logger = logging.getLogger(__name__)


def begin(task_name: str) -> None:
    running[threading.get_ident()] = task_name, time.monotonic()


def end() -> None:
    running.pop(threading.get_ident(), None)


def note_progress() -> None:
    """For work that grows with a project. Outside a task, it does nothing."""
    if task := running.get(threading.get_ident()):
        begin(task[0])


def watch() -> None:
    """Runs in a thread. Python's fault handler does the ending, since it works while C code holds the interpreter."""
    while True:
        faulthandler.dump_traceback_later(TASK_SECONDS, exit=True, file=STDERR)
        time.sleep(TASK_SECONDS / CHECKS_IN_A_LIMIT)
        for task_name, progress_at in list(running.values()):
            if time.monotonic() > progress_at + TASK_SECONDS:
                logger.error("The task %s has been stuck for %g seconds", task_name, TASK_SECONDS)
                faulthandler.dump_traceback_later(0.001, exit=True, file=STDERR)
                return
