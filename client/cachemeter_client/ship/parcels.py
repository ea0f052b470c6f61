"""Reads changed files into parcels, on several cores if there is much to read."""

import os
import signal
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from cachemeter_client.logs.lines import encoded
from cachemeter_client.logs.records import Choices, with_choices
from cachemeter_client.logs.shape import Problem
from cachemeter_client.ship.bookmarks import Bookmark
from cachemeter_client.ship.reading import Reading

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

# A worker takes files until it has this many bytes to read.
TASK_BYTES = 1_000_000
# Fewer tasks are done before workers could start.
FEWEST_TASKS, MOST_WORKERS = 8, 4
TASKS_AHEAD = 4 * MOST_WORKERS


@dataclass
class Parcel:
    """What is new in one file."""

    path: Path
    bookmark: Bookmark
    # What places count: lines or records.
    unit: str = "record"
    # Each with its place: records as JSON, and reasons why there was none.
    records: list[tuple[int, bytes]] = field(default_factory=list)
    problems: list[tuple[int, str]] = field(default_factory=list)
    understated: int = 0
    has_half_line: bool = False
    # Why the file was not read to its end.
    failure: Problem | None = None


def packed(reading: Reading, choices: Choices) -> Parcel:
    parcel = Parcel(reading.path, reading.bookmark)
    try:
        for place, result in reading.new_records():
            if isinstance(result, Problem):
                parcel.problems.append((place, str(result)))
            else:
                parcel.understated += "unfinished" in result
                parcel.records.append((place, encoded(with_choices(result, choices))))
    except Problem as problem:
        parcel.failure = problem
    except OSError as error:
        parcel.failure = Problem(error.strerror or str(error))
    parcel.unit, parcel.has_half_line = reading.unit, reading.has_half_line
    return parcel


def pack_all(task: list[Reading], choices: Choices) -> list[Parcel]:
    return [packed(reading, choices) for reading in task]


def parcels_of(readings: list[Reading], choices: Choices) -> Iterator[Parcel]:
    """In the order of the files."""
    tasks = tasks_of(readings)
    pool = new_pool() if len(tasks) >= FEWEST_TASKS else None
    if pool is None:
        yield from (packed(reading, choices) for reading in readings)
        return
    # Only a few tasks run ahead, so that a slow server does not fill memory.
    running: deque[Future[list[Parcel]]] = deque()
    try:
        for task in tasks:
            running.append(pool.submit(pack_all, task, choices))
            if len(running) == TASKS_AHEAD:
                yield from running.popleft().result()
        while running:
            yield from running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def tasks_of(readings: list[Reading]) -> list[list[Reading]]:
    tasks: list[list[Reading]] = []
    size = TASK_BYTES
    for reading in readings:
        if size >= TASK_BYTES:
            tasks.append([])
            size = 0
        tasks[-1].append(reading)
        with suppress(OSError):
            size += abs(reading.path.stat().st_size - reading.before.offset)
    return tasks


def new_pool() -> "Executor | None":
    from concurrent.futures import ProcessPoolExecutor  # slow to load, and seldom needed

    workers = min(os.cpu_count() or 1, MOST_WORKERS)
    try:
        return ProcessPoolExecutor(workers, initializer=start_worker) if workers > 1 else None
    except (OSError, NotImplementedError):  # some sandboxes have no semaphores
        return None


def start_worker() -> None:
    """Signals are for the parent to handle, and a worker must not outlive it."""
    from multiprocessing import parent_process

    def end_with_parent() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=end_with_parent, daemon=True).start()
