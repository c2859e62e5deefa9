"""Calling blocking functions off the event loop."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

QUICK_SECONDS = 0.002
"""A call that ends within this is waited for in place, which costs less than a turn of the event loop."""


class CallThread:
    """Runs functions one at a time on a daemon thread, so that a stuck call cannot block the exit."""

    def __init__(self) -> None:
        self._calls: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name="tabloop tools", daemon=True)
        self._closed = False
        self._thread.start()

    def is_current(self) -> bool:
        return threading.current_thread() is self._thread

    async def call(self, function: Callable[[], Any]) -> Any:
        """Cancelling gives up the wait. The call runs on, unless the thread is closed before it begins."""
        outcome: SimpleQueue[tuple[Any, BaseException | None]] = SimpleQueue()
        wakers: list[Callable[[], object]] = []
        context = copy_context()

        def work() -> None:
            try:
                outcome.put((context.run(function), None))
            except BaseException as error:
                outcome.put((None, error))
            for wake in wakers:
                with suppress(RuntimeError):  # The event loop has closed meanwhile.
                    wake()

        self._calls.put(work)
        try:
            value, error = outcome.get(timeout=QUICK_SECONDS)
        except Empty:
            done = asyncio.Event()
            wakers.append(partial(asyncio.get_running_loop().call_soon_threadsafe, done.set))
            if outcome.empty():
                await done.wait()
            value, error = outcome.get()
        if error:
            raise error
        return value

    def close(self) -> None:
        self._closed = True
        self._calls.put(None)

    def _serve(self) -> None:
        while (work := self._calls.get()) and not self._closed:
            work()
