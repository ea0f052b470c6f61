"""Keeps one call from stopping the others. A stage of its analysis that raises or hangs is left out.

The call's fact then has the doubt `set_aside`, which pages show. It is tried again whenever its block is.
"""

import logging
import signal
import threading
from collections import Counter
from collections.abc import Callable
from typing import Self, TypeVar, TypeVarTuple

from django import db

from ingest.call import Call

# Of processor time, so that a busy machine or a wait for the database never counts. A call needs microseconds.
TICK_SECONDS: float = 2
# After this many in a step, the other calls of that model skip the stage.
MOST_HANGS_OF_A_MODEL = 2

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")

logger = logging.getLogger(__name__)


class Hung(BaseException):
    """Not an Exception, so that the code that hangs cannot catch it."""


class Guard:
    """Around one step. Only a process's main thread can be interrupted, so elsewhere it catches errors alone."""

    def __init__(self) -> None:
        self.attempts = 0
        # The number of the attempt that is running, and of the one that was at the last tick. 0 for none.
        self.current = 0
        self.at_last_tick = 0
        self.hangs: Counter[tuple[Callable[..., object], str]] = Counter()
        self.has_set_aside = False
        self.can_interrupt = threading.current_thread() is threading.main_thread()

    def __enter__(self) -> Self:
        if self.can_interrupt:
            self.handler_before = signal.signal(signal.SIGVTALRM, self.tick)
            signal.setitimer(signal.ITIMER_VIRTUAL, TICK_SECONDS, TICK_SECONDS)
        return self

    def __exit__(self, *_: object) -> None:
        if self.can_interrupt:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            signal.signal(signal.SIGVTALRM, self.handler_before)

    def tick(self, *_: object) -> None:
        if self.current and self.current == self.at_last_tick:
            raise Hung
        self.at_last_tick = self.current

    def attempt(self, call: Call, stage: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result | None:
        """The stage's result, or None if the call is set aside."""
        if self.hangs and self.hangs[stage, call.model] >= MOST_HANGS_OF_A_MODEL:
            return None
        self.attempts += 1
        try:
            self.current = self.attempts
            return stage(*arguments)
        except db.Error:
            raise  # not the call's fault, so the whole step is done again
        except (Exception, Hung) as error:
            self.current = 0
            if isinstance(error, Hung):
                self.hangs[stage, call.model] += 1
            if not self.has_set_aside:  # only the first is logged, since a step can have thousands alike
                logger.exception("Call %s is set aside", call.pk)
                self.has_set_aside = True
            return None
        finally:
            self.current = 0
