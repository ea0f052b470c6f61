"""`cachemeter worker`: starts a Celery process for each place in cachemeter.queues, and replaces any that ends."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
import warnings
from importlib import import_module
from multiprocessing.process import BaseProcess

from celery.signals import task_postrun, task_prerun, task_success

from cachemeter import processes, startup
from cachemeter.launcher.children import follow_launcher
from cachemeter.queues import QUEUES, Queue

# For a message that is being sent. The launcher allows a little more.
GRACE_SECONDS = 4
ALONE = ("--without-gossip", "--without-mingle", "--without-heartbeat")
# Forked processes share the memory of what is loaded. On macOS, forking is not safe.
CONTEXT = multiprocessing.get_context("fork") if sys.platform == "linux" else multiprocessing.get_context("spawn")


def run() -> None:
    follow_launcher()
    preload()
    places = [queue for queue in QUEUES for _ in range(queue.processes)]
    running = [start(queue) for queue in places]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        while True:
            time.sleep(1)
            for place, process in enumerate(running):
                if process.exitcode is not None:
                    print(f"The worker's {process.name} ended ({process.exitcode}). Restarting it.", file=sys.stderr)
                    running[place] = start(places[place])
    except KeyboardInterrupt:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    finally:
        stop(running, places)


def preload() -> None:
    """Nothing here may open a connection, which the forked processes would share."""
    processes.celery_app("worker", task_success).loader.import_default_modules()
    for module in ("celery.bin.celery", "celery.apps.worker", "celery.worker.consumer", "genai_prices.data"):
        import_module(module)
    gc.freeze()


def start(queue: Queue) -> BaseProcess:
    process = CONTEXT.Process(target=consume, args=[queue], name=f"process for the queue {queue.name}")
    process.start()
    return process


def stop(running: list[BaseProcess], places: list[Queue]) -> None:
    for process, queue in zip(running, places, strict=True):
        if queue.threads == 1:
            process.kill()  # a step of the analysis is a transaction, and may be long
        else:
            process.terminate()
    deadline = time.monotonic() + GRACE_SECONDS
    for process in running:
        process.join(max(deadline - time.monotonic(), 0))
        process.kill()


def consume(queue: Queue) -> None:
    startup.load_django()
    from pipeline import time_limits

    os.nice(queue.niceness)
    threading.Thread(target=end_with_parent, daemon=True).start()
    threading.Thread(target=time_limits.watch, daemon=True).start()
    task_prerun.connect(lambda task, **_: time_limits.begin(task.name), weak=False)
    task_postrun.connect(lambda **_: time_limits.end(), weak=False)
    # A short task makes many queries, and waits this long after each for a busy thread to let go.
    sys.setswitchinterval(0.001)
    # Celery warns about root because of pickle, which is off.
    warnings.filterwarnings("ignore", "(?s).*superuser privileges")
    pool = "solo" if queue.threads == 1 else "threads"
    options = [f"--queues={queue.name}", f"--pool={pool}", f"--concurrency={queue.threads}", *ALONE]
    processes.celery_app("worker", task_success).start(["--quiet", "worker", *options])


def end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
