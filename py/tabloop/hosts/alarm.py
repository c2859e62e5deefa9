"""A time limit for code that never awaits, such as a regular expression that backtracks without end."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

from tabloop.hosts import IN_BROWSER


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Raise `TimeoutError` inside the block. It takes a signal, so not on Windows or off the main thread."""

    def expire(*_: object) -> None:
        raise TimeoutError

    try:
        # The timer that counts processor time, since programs and test runners use the other one.
        previous = signal.signal(signal.SIGVTALRM, expire)
    except (AttributeError, ValueError):
        previous = None
    if previous is None:
        yield
        return
    try:
        _set_alarm(seconds)
        yield
    finally:
        _set_alarm(0)
        signal.signal(signal.SIGVTALRM, previous)


def _set_alarm(seconds: float) -> None:
    if IN_BROWSER:
        from tabloop.hosts.browser.alarm import set_alarm

        set_alarm(signal.SIGVTALRM, seconds)
    else:
        signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
