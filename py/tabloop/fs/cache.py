"""Blobs by SHA, each branch's latest tree and each repository's details. No staged change rests on them."""

import json
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict

from tabloop.errors import StorageError
from tabloop.forges.base import Entry, Repository, Tree, blob_sha
from tabloop.hosts import IN_BROWSER, current_host
from tabloop.hosts.store import Store

MAX_MEMORY_BYTES = 300_000_000
MAX_STORED_BYTES = 500_000_000

_PREFIX = "cache/"
_BLOB, _TREE, _SIZE = f"{_PREFIX}blob/", f"{_PREFIX}tree/", f"{_PREFIX}size"
_REPOSITORY = f"{_PREFIX}repository/"


class Memory(dict[str, bytes]):
    """Blobs by SHA, oldest first."""

    _bytes = 0

    def hold(self, blobs: Mapping[str, bytes]) -> None:
        """Keep `blobs`, letting the oldest go."""
        for sha, data in blobs.items():
            if sha not in self and len(data) <= MAX_MEMORY_BYTES // 2:
                self[sha] = data
                self._bytes += len(data)
        if self._bytes > MAX_MEMORY_BYTES:
            for sha in list(self):
                self._bytes -= len(self.pop(sha))
                if self._bytes <= MAX_MEMORY_BYTES * 0.75:
                    break


# A tab opens a file system for each run and each panel, and its heap never shrinks, so they share one.
_memory_of_the_tab = Memory()


class Cache:
    """What has been downloaded. Each blob is checked against its hash as it is loaded."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.memory = _memory_of_the_tab if IN_BROWSER and store is current_host().store else Memory()

    async def load_blobs(self, shas: Sequence[str]) -> dict[str, bytes]:
        """Those that the store has undamaged."""
        stored = await self._get([_BLOB + sha for sha in shas])
        blobs = {
            sha: data
            for sha, data in zip(shas, stored, strict=True)
            if data is not None and blob_sha(data) == sha
        }
        self.memory.hold(blobs)
        return blobs

    async def save_blobs(self, blobs: Mapping[str, bytes]) -> None:
        self.memory.hold(blobs)
        if blobs:
            await self._put({_BLOB + sha: data for sha, data in blobs.items()})

    async def load_tree(self, branch_key: str) -> tuple[str, Tree] | None:
        """The branch's last known commit, and its files."""
        [stored] = await self._get([_TREE + branch_key])
        try:
            commit, tree = json.loads(zlib.decompress(stored or b""))  # zlib checks its own checksum
        except zlib.error:
            return None
        return commit, {path: Entry(*entry) for path, entry in tree.items()}

    async def save_tree(self, branch_key: str, commit: str, tree: Tree) -> None:
        await self._put({_TREE + branch_key: zlib.compress(json.dumps([commit, tree]).encode(), 1)})

    async def load_repository(self, location: Mapping[str, str]) -> Repository | None:
        [stored] = await self._get([_REPOSITORY + json.dumps(location, sort_keys=True)])
        try:
            return Repository(**json.loads(stored or b""))
        except (ValueError, TypeError):
            return None

    async def save_repository(self, location: Mapping[str, str], repository: Repository) -> None:
        key = _REPOSITORY + json.dumps(location, sort_keys=True)
        await self._put({key: json.dumps(asdict(repository)).encode()})

    async def _get(self, keys: Sequence[str]) -> list[bytes | None]:
        try:
            return await self._store.get(keys)
        except StorageError:
            return [None] * len(keys)

    async def _put(self, values: Mapping[str, bytes]) -> None:
        """At its limit the cache starts afresh: rarer and far cheaper than tracking each blob's last use."""
        adding = sum(len(key) + len(value) for key, value in values.items())
        [counted] = await self._get([_SIZE])
        size = adding + (int(counted) if counted and counted.isdigit() else 0)
        try:
            if size > MAX_STORED_BYTES:
                await self._store.drop(_PREFIX)
                size = adding
            await self._store.write({**values, _SIZE: b"%d" % size}, durable=False)
        except StorageError:
            # Runs and staged changes need the room more.
            with suppress(StorageError):
                await self._store.drop(_PREFIX)
