"""Gives each project that has work one step in turn, so that a large backlog keeps no other project waiting."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime

from django.db import OperationalError, connection

from ingest.values import EPOCH
from pipeline import jobs, time_limits
from pipeline.jobs import Lane

LOOK_EVERY_SECONDS = 1
# The task then ends, and the next one goes on. Otherwise beat's messages would pile up.
MOST_SECONDS = 15
REST_AFTER_ERROR_SECONDS = 10

Work = tuple[int, Lane]

logger = logging.getLogger(__name__)


class Turns:
    def __init__(self, *lanes: Lane) -> None:
        self.lanes = lanes
        # In the order of their turns, each with the time that its pass has reached.
        self.waiting: dict[Work, datetime] = {}
        self.resting_until: dict[Work, float] = {}

    def run(self, on_look: Callable[[], None] = lambda: None) -> None:
        """Until every pass is finished, or the time is up."""
        began = time.monotonic()
        self.look_for_work(on_look)
        while self.waiting and time.monotonic() < began + MOST_SECONDS:
            work = next(iter(self.waiting))
            reached = self.take_turn(work, self.waiting.pop(work))
            # Before this one queues again, so that newcomers go first.
            if time.monotonic() > self.looked_at + LOOK_EVERY_SECONDS:
                self.look_for_work(on_look)
            if reached:
                self.waiting.pop(work, None)
                self.waiting[work] = reached

    def look_for_work(self, on_look: Callable[[], None]) -> None:
        with suppress(OperationalError):  # as when one node of Citus is down
            on_look()
        self.looked_at = time.monotonic()
        self.resting_until = {work: until for work, until in self.resting_until.items() if until > self.looked_at}
        for lane in self.lanes:
            for project_id in jobs.projects_with_work(lane):
                if (project_id, lane) not in self.resting_until:
                    self.waiting.setdefault((project_id, lane), EPOCH)

    def take_turn(self, work: Work, after: datetime) -> datetime | None:
        project_id, lane = work
        time_limits.note_progress()
        try:
            return jobs.take_turn(project_id, lane, after)
        except Exception:  # the work stays pending, and other projects go on
            logger.exception("A step of project %s failed", project_id)
            self.resting_until[work] = time.monotonic() + REST_AFTER_ERROR_SECONDS
            connection.close()
            return None
