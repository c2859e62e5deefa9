"""The store in IndexedDB, shared by every tab of an origin."""

from collections.abc import AsyncIterator, Awaitable, Sequence
from contextlib import asynccontextmanager
from typing import Any

from js import tabloopHost
from pyodide.ffi import JsException, to_js

from tabloop.errors import StorageError
from tabloop.hosts.store import FORMAT_VERSION, Writes, held_elsewhere, newer_format


class IndexedDbStore:
    """The `Store` of a tab: IndexedDB for the data, and Web Locks for the locks."""

    def __init__(self) -> None:
        self._database = tabloopHost.Database.new(FORMAT_VERSION)

    async def get(self, keys: Sequence[str]) -> list[bytes | None]:
        values = await self._explained(self._database.get(to_js(list(keys))))
        return [None if value is None else value.to_bytes() for value in values]

    async def scan(self, prefix: str) -> dict[str, bytes]:
        keys, values = await self._explained(self._database.scan(prefix))
        # IndexedDB orders by UTF-16 unit, which is not the order of code points.
        return dict(sorted(zip(keys, (value.to_bytes() for value in values), strict=True)))

    async def write(self, writes: Writes, *, durable: bool = True) -> None:
        keys, values = to_js(list(writes)), to_js(list(writes.values()))
        await self._explained(self._database.write(keys, values, durable))

    async def drop(self, prefix: str) -> None:
        await self._explained(self._database.drop(prefix))

    @asynccontextmanager
    async def lock(self, name: str) -> AsyncIterator[None]:
        request = tabloopHost.requestLock(name)
        try:
            if not await self._explained(request.granted):
                raise held_elsewhere(name)
            yield
        finally:
            await request.release()

    async def _explained(self, work: Awaitable[Any]) -> Any:
        try:
            return await work
        except JsException as error:
            if error.name == "VersionError":
                raise newer_format("This site's storage", await self._database.storedVersion()) from None
            if error.name == "QuotaExceededError":
                raise StorageError(
                    "The browser's storage for this site is full. What was stored before is safe. "
                    "Delete old runs or free some disk space, then try again."
                ) from None
            raise StorageError(
                f"The browser's storage is unavailable ({error.name}: {error.message}). "
                "Allow this site to store data, or leave private browsing, then try again."
            ) from None
