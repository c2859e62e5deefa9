"""Telling a server that is out of reach from one request that failed, so that a tab can work offline.

Only a second, small request tells them apart. A browser counts as online on any network, also one that
leads nowhere.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Literal

from tabloop.errors import Offline, TabloopError, Unreachable

SILENT_SECONDS = 4.0
"""How long someone waits for a small request. It goes on without them, so that a slow reply counts too."""
PROBE_SECONDS = 15.0
PAUSE_SECONDS = 2.0

when_offline: ContextVar[Literal["retry", "use last known", "raise"]] = ContextVar(
    "when_offline", default="retry"
)
"""With "retry", nothing looks for an outage. The others are for where a screen can say that there is one."""

Probe = Callable[[], Awaitable[object]]


class _Outage:
    """A server that may be out of reach, and the latest request that is to find out."""

    def __init__(self, origin: str, probe: Probe) -> None:
        self.origin, self.probe = origin, probe
        self.cause = f"{origin} does not answer. Check the connection."
        self._asking: asyncio.Task[None] | None = None
        self._deadline = 0.0

    async def is_over(self) -> bool:
        now = asyncio.get_running_loop().time()
        if self._asking is None or self._asking.done():
            self._asking, self._deadline = asyncio.ensure_future(self._ask()), now + SILENT_SECONDS
        await asyncio.wait([self._asking], timeout=max(0, self._deadline - now))
        return _outages.get(self.origin) is not self

    async def _ask(self) -> None:
        with suppress(TabloopError):  # Any other failure is for the request itself to report.
            try:
                async with asyncio.timeout(PROBE_SECONDS):
                    await self.probe()
            except Unreachable as error:
                self.cause = str(error)
                return
            except TimeoutError:
                return
        del _outages[self.origin]


_outages: dict[str, _Outage] = {}


async def require_reachable(origin: str, probe: Probe, *, is_in_doubt: bool) -> None:
    """Raise `Offline` unless the server answers. It is asked only if it is in doubt, or was out of reach."""
    if when_offline.get() != "retry" and (is_in_doubt or origin in _outages):
        outage = _outages.setdefault(origin, _Outage(origin, probe))
        outage.probe = probe
        if not await outage.is_over():
            raise Offline(outage.cause, origin)


async def until_reachable(origin: str, is_called_off: Callable[[], bool] = lambda: False) -> None:
    await asyncio.sleep(PAUSE_SECONDS)
    while not is_called_off() and (outage := _outages.get(origin)) and not await outage.is_over():
        await asyncio.sleep(PAUSE_SECONDS)


@contextmanager
def only_current() -> Iterator[None]:
    """Inside the block, the last known state does not stand in for the forge's."""
    token = when_offline.set("retry" if when_offline.get() == "retry" else "raise")
    try:
        yield
    finally:
        when_offline.reset(token)


@contextmanager
def skipped_offline() -> Iterator[None]:
    """Where the last known state will do, the block is left if the forge is out of reach."""
    try:
        yield
    except Offline:
        if when_offline.get() != "use last known":
            raise
