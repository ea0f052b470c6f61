"""Beat, and the signs of life of beat and the worker. `serve` starts both on one machine, Compose in containers."""

import threading
import time
from pathlib import Path
from typing import Any

from celery.signals import after_task_publish
from django.conf import settings

from cachemeter import paths
from cachemeter.launcher.children import follow_launcher

SILENT_SECONDS = 60
# The schedule needs no memory between runs, so there is no file for a crash to damage.
SCHEDULER = "celery.beat:Scheduler"


def beat() -> None:
    follow_launcher()
    celery_app("beat", after_task_publish).start(["--quiet", "beat", f"--scheduler={SCHEDULER}"])


def beat_in_background() -> threading.Thread:
    """For the launcher, which is otherwise idle. A process for beat alone would cost 40 MB more."""
    from celery.beat import Service

    service = Service(celery_app("beat", after_task_publish), scheduler_cls=SCHEDULER)
    thread = threading.Thread(target=service.start, name="beat", daemon=True)
    thread.start()
    return thread


def pulse(process: str) -> Path:
    """Touched each time beat sends a task, and each time the worker finishes one."""
    return paths.data_dir() / f"{process}.pulse"


def is_alive(process: str) -> bool:
    return pulse(process).exists() and time.time() - pulse(process).stat().st_mtime < SILENT_SECONDS


def celery_app(process: str, sign_of_life: Any) -> Any:
    from cachemeter.celery import app

    sign_of_life.connect(lambda **_: pulse(process).touch(), weak=False, dispatch_uid=process)
    paths.data_dir().mkdir(parents=True, exist_ok=True)
    if not settings.REDIS_URL:
        settings.QUEUE_DIR.mkdir(mode=0o700, exist_ok=True)
        (settings.QUEUE_DIR / "messages").mkdir(exist_ok=True)
    return app
