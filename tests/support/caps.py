"""A cap on processor time, which catches a hang and does not depend on how busy the machine is."""

import signal
from contextlib import contextmanager


class OverTheCap(BaseException):
    """Not an Exception, so that the code under test cannot catch it."""


@contextmanager
def cpu_cap(seconds):
    def stop(*_):
        raise OverTheCap(f"still running after {seconds} s of processor time")

    before = signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)
