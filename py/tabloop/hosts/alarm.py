"""A time limit for code that never awaits, such as a regular expression that backtracks without end."""

import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType

from tabloop.hosts import IN_BROWSER


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Raise `TimeoutError` inside the block when time is up, and `InterruptedError` at Ctrl-C.

    A block is cut short by a signal, so not on Windows or off the main thread.
    """
    if seconds <= 0:
        raise TimeoutError

    def expire(*_: object) -> None:
        raise TimeoutError

    def interrupt(number: int, frame: FrameType | None) -> None:
        # asyncio's handler only cancels a task, which a block that never awaits would not notice.
        if callable(on_ctrl_c):
            on_ctrl_c(number, frame)
        raise InterruptedError

    on_ctrl_c = signal.getsignal(signal.SIGINT)
    try:
        # Use the CPU timer, since programs and test runners may be using SIGALRM.
        previous = signal.signal(signal.SIGVTALRM, expire)
    except (AttributeError, ValueError):
        previous = None
    if previous is None:
        yield
        return
    with ExitStack() as restore:
        restore.callback(signal.signal, signal.SIGVTALRM, previous)
        if callable(on_ctrl_c):
            restore.callback(signal.signal, signal.SIGINT, on_ctrl_c)
            signal.signal(signal.SIGINT, interrupt)
        restore.callback(_set_alarm, 0)
        _set_alarm(seconds)
        yield


def _set_alarm(seconds: float) -> None:
    if IN_BROWSER:
        from tabloop.hosts.browser.alarm import set_alarm

        set_alarm(signal.SIGVTALRM, seconds)
    else:
        signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
