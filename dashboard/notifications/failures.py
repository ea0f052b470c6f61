"""Why a message was not delivered, and whether to send it again."""

from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread

# For each step of a send, and for all of it: a receiver that answers a byte at a time passes every step's limit.
STEP_SECONDS, WHOLE_SECONDS = 15.0, 60.0
MAY_HAVE_ARRIVED = "The message may have arrived, so it is not sent again."


class Undeliverable(Exception):
    """The text says why, and holds no secret. Sending again could repeat the message, or would fail as well."""


class NotTaken(Undeliverable):
    """The receiver surely does not have the message, and may take it later."""


def in_time(send: Callable[[], None]) -> None:
    """A thread cannot be stopped, so one that overruns is left to end with its connection."""
    outcome: Future[None] = Future()

    def run() -> None:
        try:
            send()
            outcome.set_result(None)
        except Exception as error:
            outcome.set_exception(error)

    Thread(target=run, daemon=True).start()
    try:
        outcome.result(WHOLE_SECONDS)
    except TimeoutError:
        raise Undeliverable(f"Sending took over {WHOLE_SECONDS:g} seconds. {MAY_HAVE_ARRIVED}") from None
