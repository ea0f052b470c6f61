"""The worker's queues. Each has processes of its own, so that no kind of work waits behind another."""

from typing import NamedTuple


class Queue(NamedTuple):
    name: str
    processes: int
    # With one, tasks run in the main thread, where a call that hangs can be interrupted.
    threads: int
    niceness: int
    tasks: tuple[str, ...]


# One project's new calls take one process at most, so two leave one for the other projects.
LIVE = Queue("live", processes=2, threads=1, niceness=0, tasks=("analysis.tasks.sweep",))
BACKLOG = Queue("backlog", processes=2, threads=1, niceness=10, tasks=("pipeline.tasks.sweep_backlog",))
REPLAY = Queue(
    "replay",
    processes=1,
    threads=8,
    niceness=5,
    tasks=(
        "analysis.tasks.run_study",
        "analysis.tasks.retain",
        "dashboard.tasks.issue_reports",
        "dashboard.tasks.check_project",
    ),
)
# Celery's default queue. It also takes the small tasks that only hand out others.
DELIVERY = Queue("celery", processes=1, threads=8, niceness=0, tasks=())

QUEUES = (LIVE, BACKLOG, REPLAY, DELIVERY)
