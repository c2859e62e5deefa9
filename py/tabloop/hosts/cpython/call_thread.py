"""Calling blocking functions off the event loop."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from queue import SimpleQueue
from typing import Any

QUICK_SECONDS = 0.002
"""A call that ends within this is waited for in place, which costs less than a turn of the event loop."""

_Outcome = tuple[Any, BaseException | None]


class CallThread:
    """Runs functions one at a time on a daemon thread, so that a stuck call cannot block the exit."""

    def __init__(self) -> None:
        self._calls: SimpleQueue[tuple[Callable[[], Any], Future[_Outcome]] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name="tabloop tools", daemon=True)
        self._thread.start()

    def is_current(self) -> bool:
        return threading.current_thread() is self._thread

    async def call(self, function: Callable[[], Any]) -> Any:
        """Run `function` on the thread. Cancelling stops the wait, but not a call that has begun."""
        outcome: Future[_Outcome] = Future()
        self._calls.put((partial(copy_context().run, function), outcome))
        with suppress(TimeoutError):
            outcome.result(QUICK_SECONDS)
        value, error = outcome.result() if outcome.done() else await asyncio.wrap_future(outcome)
        if error:
            raise error
        return value

    def close(self) -> None:
        self._calls.put(None)

    def _serve(self) -> None:
        while call := self._calls.get():
            function, outcome = call
            if outcome.set_running_or_notify_cancel():
                try:
                    outcome.set_result((function(), None))
                except BaseException as error:
                    outcome.set_result((None, error))
