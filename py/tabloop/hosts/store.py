"""Durable state, as one ordered map from text keys to bytes."""

import json
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any, Protocol

from tabloop.errors import Busy, StorageError

FORMAT_VERSION = 2

Writes = Mapping[str, bytes | None]
"""Values by key. None deletes."""


class Store(Protocol):
    """A durable map from text keys to bytes, with locks. Failures raise `StorageError`."""

    async def get(self, keys: Sequence[str]) -> list[bytes | None]: ...

    async def scan(self, prefix: str) -> dict[str, bytes]:
        """Every entry whose key starts with `prefix`, in key order."""

    async def write(self, writes: Writes, *, durable: bool = True) -> None:
        """Apply all of `writes` or none. Caches pass `durable=False`, and may be lost in a power cut."""

    async def drop(self, prefix: str) -> None:
        """Delete every entry whose key starts with `prefix`."""

    def lock(self, name: str) -> AbstractAsyncContextManager[None]:
        """Lock `name` against other tabs and processes, or raise `Busy`. It is released if we die."""


def encode_record(fields: Mapping[str, Any]) -> bytes:
    """`fields` as JSON for the store, with the format version in `v`."""
    return json.dumps({"v": FORMAT_VERSION, **fields}).encode()


def decode_record(stored: bytes, what: str) -> dict[str, Any]:
    """The fields that `encode_record` was given. `what` names the record if its format is too new."""
    fields: dict[str, Any] = json.loads(stored)
    if (version := fields.pop("v")) > FORMAT_VERSION:
        raise newer_format(what, version)
    return fields


def newer_format(what: str, version: int) -> StorageError:
    return StorageError(
        f"{what} was written by a newer tabloop (format {version}; this one reads {FORMAT_VERSION}). "
        "Update tabloop to open it. Nothing was changed."
    )


def held_elsewhere(name: str) -> Busy:
    return Busy(f"Another tab or process is working on {name}. Stop it there, or wait until it ends.")


async def is_locked(store: Store, name: str) -> bool:
    """Whether someone holds the lock. This takes it for an instant to find out."""
    try:
        async with store.lock(name):
            return False
    except Busy:
        return True


class MemoryStore:
    """A store that keeps nothing on disk."""

    def __init__(self) -> None:
        self._entries: dict[str, bytes] = {}
        self._locks: set[str] = set()

    async def get(self, keys: Sequence[str]) -> list[bytes | None]:
        return [self._entries.get(key) for key in keys]

    async def scan(self, prefix: str) -> dict[str, bytes]:
        return dict(sorted(entry for entry in self._entries.items() if entry[0].startswith(prefix)))

    async def write(self, writes: Writes, *, durable: bool = True) -> None:
        for key, value in writes.items():
            if value is None:
                self._entries.pop(key, None)
            else:
                self._entries[key] = value

    async def drop(self, prefix: str) -> None:
        await self.write(dict.fromkeys(await self.scan(prefix)))

    @asynccontextmanager
    async def lock(self, name: str) -> AsyncIterator[None]:
        if name in self._locks:
            raise held_elsewhere(name)
        self._locks.add(name)
        try:
            yield
        finally:
            self._locks.discard(name)
