"""One stretch of a run, from `run_start` to `run_end`, in a task of its own so that it can be stopped."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Coroutine
from typing import Any, Self

from tabloop.loop.events import Event
from tabloop.loop.log import RunLog

STOPPED_ANSWER = "Error: Stopped before a final answer"
TURN_SECONDS = 0.01
"""How long steps that never wait for anything may keep the event loop to themselves."""

_winding_down: dict[str, "asyncio.Task[str]"] = {}


class Drive:
    def __init__(self, log: RunLog, work: Callable[["Drive"], Coroutine[Any, Any, str]], message: str | None):
        self.messages: list[str] | None = [] if message is None else [message]
        """What the user sent before the log was ready for it. None once it is."""
        self.stopped = False
        self.ending = False
        """Set once the outcome is settled. From then on nothing interrupts the last write."""
        self.reader_is_waiting: asyncio.Event | None = None
        self._run_id = log.id
        self._interrupted = False
        self._turn_ends = 0.0
        self.task = asyncio.ensure_future(work(self))

    def stop(self) -> None:
        """May be called from anywhere: another thread, or a listener or tool of this very run."""
        if self.stopped or self.ending or self.task.done():
            return
        self.stopped = True
        self._wind_down()
        self.task.get_loop().call_soon_threadsafe(self._interrupt)

    def end(self) -> None:
        self.ending = True
        self._wind_down()

    async def give_way(self) -> None:
        """Let other tasks run, if one is due. In a tab, a turn of the event loop costs as much as a step."""
        if self.stopped or self.reader_is_waiting or time.monotonic() > self._turn_ends:
            await asyncio.sleep(0)
            self._turn_ends = time.monotonic() + TURN_SECONDS

    async def pace(self) -> None:
        """Wait for the reader of the events to keep up. This is also where a stop takes hold."""
        if self.reader_is_waiting and not self.stopped:
            await self.reader_is_waiting.wait()
        if self.stopped:
            self._interrupted = True
            raise asyncio.CancelledError

    async def answer(self) -> str:
        """Wait for the end. Cancelling the wait stops the run."""
        # The caller may be the reader of the events, who now cannot ask for the next one.
        if waiting := self.reader_is_waiting:
            self.reader_is_waiting = None
            waiting.set()
        try:
            await asyncio.wait([self.task])
        except asyncio.CancelledError:
            self.stop()
            await asyncio.wait([self.task])
            raise
        return STOPPED_ANSWER if self.task.cancelled() else self.task.result()

    def _interrupt(self) -> None:
        # Only once, so that a tool's own cleaning up is not cut short.
        if not (self._interrupted or self.ending):
            self.task.cancel()

    def _wind_down(self) -> None:
        _winding_down[self._run_id] = self.task
        self.task.add_done_callback(lambda _: _winding_down.pop(self._run_id, None))


async def wound_down(run_id: str) -> None:
    """A drive that was stopped or has ended holds its run a moment longer, to log that and to tidy up."""
    task = _winding_down.get(run_id)
    if task and not task.done() and task is not asyncio.current_task():
        await asyncio.wait([task])


class EventStream:
    """Drives a run as its events are read. It never gets ahead of the reader, and stops if they leave."""

    def __init__(self, log: RunLog, start: Callable[[], Coroutine[Any, Any, Drive]]) -> None:
        self._log, self._start = log, start
        self._drive: Drive | None = None
        self._events: deque[Event] = deque()
        self._news, self._waiting = asyncio.Event(), asyncio.Event()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        drive = self._drive or await self._begin()
        while not self._events:
            if drive.task.done():
                await drive.answer()
                raise StopAsyncIteration
            self._news.clear()
            self._waiting.set()
            try:
                await self._news.wait()
            except asyncio.CancelledError:
                await self.aclose()
                raise
        return self._events.popleft()

    async def aclose(self) -> None:
        if self._drive:
            self._drive.stop()
            await wound_down(self._log.id)

    def __del__(self) -> None:
        # An async generator would hear of a `break` only some turns of the event loop later.
        if self._drive and not self._drive.task.get_loop().is_closed():
            self._drive.stop()

    async def _begin(self) -> Drive:
        self._drive = drive = await self._start()
        drive.reader_is_waiting = self._waiting
        # These must not refer to `self`, or leaving the loop would not let go of it.
        events, news, waiting, listeners = self._events, self._news, self._waiting, self._log.listeners

        def listen(event: Event) -> None:
            events.append(event)
            waiting.clear()
            news.set()

        def finish(task: "asyncio.Task[str]") -> None:
            listeners.remove(listen)
            news.set()
            if not task.cancelled():
                task.exception()  # A reader who leaves at `run_end` has seen the failure there.

        listeners.append(listen)
        drive.task.add_done_callback(finish)
        return drive
