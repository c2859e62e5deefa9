"""One branch of a forge, as of a snapshot, with its content read through the cache."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from tabloop.errors import NotFound, Offline, TabloopError, Transient
from tabloop.forges import outage
from tabloop.forges.base import SUBMODULE, BranchMoved, Commit, Edit, Entry, Forge, Repository, Tree, parents
from tabloop.forges.batches import batches
from tabloop.fs.cache import Cache
from tabloop.fs.content import MAX_FILE_BYTES, Version, too_large
from tabloop.fs.read_ahead import ReadAhead

T = TypeVar("T")

LOAD_BYTES = 8_000_000

Blobs = dict[str, bytes | TabloopError]


class LoopSafeLock:
    """A lock for objects that outlive an event loop, as they do when a program calls asyncio.run twice."""

    def __init__(self) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None
        self._lock = asyncio.Lock()

    async def __aenter__(self) -> None:
        if (loop := asyncio.get_running_loop()) is not self._loop:
            self._loop, self._lock = loop, asyncio.Lock()
        await self._lock.acquire()

    async def __aexit__(self, *_: object) -> None:
        self._lock.release()


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The files of one commit. The commit is None in an empty repository."""

    commit: str | None
    tree: Tree

    @cached_property
    def paths(self) -> list[str]:
        return sorted(self.tree)

    @cached_property
    def folded(self) -> dict[str, str]:
        """Every file and folder, by its path in lower case."""
        return {step.lower(): step for path in self.tree for step in (path, *parents(path))}

    def version(self, path: str) -> Version:
        return Version(self.commit, self.tree.get(path))


class Branch:
    """A branch's latest known snapshot, and the content of any version of its files."""

    def __init__(self, forge: Forge, name: str, cache: Cache) -> None:
        self.forge, self.name, self.cache = forge, name, cache
        self.snapshot = Snapshot(None, {})
        self.repository: Repository | None = None
        self.lock = LoopSafeLock()
        """Held while the snapshot moves, so that commits queue and a slow refresh cannot undo one."""
        self.is_outdated = False
        """The snapshot must move before it is used again, as when a folder's file has changed on disk."""
        self.is_last_known = False
        """The forge has been out of reach since the head was last read."""
        self._is_described = False
        """`repository` is as the forge gave it, and not from the cache."""
        self._ahead, self._downloading = ReadAhead(forge), LoopSafeLock()
        self._copied: set[str] = set()

    @property
    def location(self) -> dict[str, str]:
        """The config that opens this branch again. It holds no key."""
        return self.forge.location | ({"branch": self.name} if self.name else {})

    async def open(self) -> Repository:
        """Check access and take the first snapshot, unless that is done."""
        if not self._is_open:
            async with self.lock:
                if not self._is_open:
                    await self._catch_up_or_recall()
        assert self.repository
        return self.repository

    async def refresh(self) -> None:
        if self.repository is None:
            await self.open()
        else:
            async with self.lock:
                await self._catch_up_or_recall()

    async def catch_up(self) -> None:
        """Move the snapshot to the head. The caller holds the lock."""
        self.is_outdated = False
        head = await self._unless_silent(self.forge.head(self.name))
        if head is None:
            self.snapshot = Snapshot(None, {})
        elif head != self.snapshot.commit:
            stored = await self.cache.load_tree(self._key(self.name)) if self.forge.cacheable else None
            if stored and stored[0] == head:
                self.snapshot = Snapshot(*stored)
            else:
                await self._move_to(head, await self.forge.tree(head))
        self.is_last_known = False

    async def advance(self, commit: Commit, edits: Sequence[Edit]) -> None:
        """Move the snapshot to a commit of ours, without asking for what we just sent."""
        tree, blobs = dict(self.snapshot.tree), {}
        for edit in edits:
            if edit.data is None:
                del tree[edit.path]
            else:
                tree[edit.path] = entry = Entry.of(edit.mode, edit.data)
                blobs[entry.sha] = edit.data
        await self._keep(blobs)
        try:
            if commit.parent != self.snapshot.commit:
                tree = await self.forge.tree(commit.sha)
            await self._move_to(commit.sha, tree)
        except Transient:  # the commit did land, and must not look as if it failed
            self.is_outdated = True

    async def blobs(self, commit: str | None, wanted: Mapping[str, Entry]) -> AsyncIterator[Blobs]:
        """Batches of content by SHA: from memory, then the store, then the forge."""
        memory = self.cache.memory
        held: Blobs = {}
        missing = {}
        for path, (_, sha, _) in wanted.items():
            if (data := memory.get(sha)) is None:
                missing[sha] = path
            else:
                held[sha] = data
        yield held
        remote: Tree = {}
        for paths in batches(missing.values(), lambda path: wanted[path].size, LOAD_BYTES):
            stored = await self.cache.load_blobs([wanted[path].sha for path in paths])
            yield {**stored}
            remote |= {path: wanted[path] for path in paths if wanted[path].sha not in stored}
        yield {e.sha: too_large(path, e.size) for path, e in remote.items() if e.size > MAX_FILE_BYTES}
        remote = {path: entry for path, entry in remote.items() if entry.size <= MAX_FILE_BYTES}
        if remote and commit:
            due = {entry.sha: path for path, entry in remote.items()}
            try:
                async for batch in self.forge.blobs(commit, remote):
                    await self._keep({sha: data for sha, data in batch.items() if isinstance(data, bytes)})
                    self.is_outdated |= any(isinstance(each, BranchMoved) for each in batch.values())
                    for sha in batch:
                        due.pop(sha, None)
                    yield batch
            except Offline as error:
                if outage.when_offline.get() != "use last known":
                    raise
                self.is_last_known = True
                yield {sha: _not_downloaded(path, error.origin) for sha, path in due.items()}

    async def read_all(self, versions: Mapping[str, Version]) -> dict[str, bytes | TabloopError]:
        """Content by path, of those versions that exist."""
        by_commit: dict[str | None, Tree] = {}
        found: Blobs = {}
        for path, (commit, entry) in versions.items():
            if entry:
                by_commit.setdefault(commit, {})[path] = entry
                if entry.mode == SUBMODULE:
                    found[entry.sha] = f"Subproject commit {entry.sha}\n".encode()  # as git shows one
        for commit, entries in by_commit.items():
            wanted = {path: entry for path, entry in entries.items() if entry.sha not in found}
            async for batch in self.blobs(commit, wanted):
                found |= batch
        return {
            path: found.get(entry.sha, NotFound(f"{path} is gone. Refresh, then retry."))
            for wanted in by_commit.values()
            for path, entry in wanted.items()
        }

    async def read(self, path: str, snapshot: Snapshot) -> bytes:
        sha = snapshot.tree[path].sha
        self._ahead.reads += 1
        data = self.cache.memory.get(sha)
        if data is None:
            data = (await self.cache.load_blobs([sha])).get(sha)
        if data is None:
            data = await self._download(path, snapshot)
        if not self.forge.keeps_history and sha not in self._copied:
            self._copied.add(sha)  # a resumed run may have to merge against this version
            await self.cache.save_blobs({sha: data})
        return data

    @property
    def _is_open(self) -> bool:
        return self._is_described or (bool(self.repository) and outage.when_offline.get() == "use last known")

    async def _catch_up_or_recall(self) -> None:
        """Ask the forge. If it is out of reach and the last known state will do, take that."""
        may_recall = outage.when_offline.get() == "use last known"
        try:
            if self._is_described:
                return await self.catch_up()
            repository = await self._unless_silent(self.forge.describe())
            self.name = self.name or repository.default_branch
            await self.catch_up()
            self.repository, self._is_described = repository, True
            if may_recall and self.forge.cacheable:
                await self.cache.save_repository(self.forge.location, repository)
        except Offline:
            if not (may_recall and await self._recall()):
                raise

    async def _recall(self) -> bool:
        """Take the last known state. False if there is none."""
        if (repository := await self._known_repository()) is None:
            return False
        name = self.name or repository.default_branch
        stored = await self.cache.load_tree(self._key(name))  # Another run or tab may know a later commit.
        if not (stored or self.repository):
            return False
        if stored and stored[0] != self.snapshot.commit:
            self.snapshot = Snapshot(*stored)
        self.name, self.repository, self.is_last_known = name, repository, True
        return True

    async def _known_repository(self) -> Repository | None:
        return self.repository or await self.cache.load_repository(self.forge.location)

    async def _unless_silent(self, small_request: Awaitable[T]) -> T:
        """Raise `Offline` early where a network swallows requests, and none fails for a minute."""
        if outage.when_offline.get() == "retry" or not self.forge.cacheable:
            return await small_request
        asking = asyncio.ensure_future(small_request)
        try:
            await asyncio.wait([asking], timeout=outage.SILENT_SECONDS)
            # With no last known state to go on from, a slow forge is worth the wait.
            if not asking.done() and await self._known_repository():
                await self.forge.check_connection()
            return await asking
        finally:
            if not (asking.cancel() or asking.cancelled()):
                asking.exception()  # Marks it as seen.

    async def _download(self, path: str, snapshot: Snapshot) -> bytes:
        async def along_with(others: Sequence[str]) -> bytes:
            found = await self.read_all({each: snapshot.version(each) for each in (path, *others)})
            return all_read({path: found[path]})[path]

        # One read-ahead at a time, or reads made at once would each fetch the same neighbours.
        async with self._downloading:
            if snapshot.tree[path].sha not in self.cache.memory and (
                neighbours := self._ahead.neighbours(path, snapshot.paths, snapshot.tree, self.cache.memory)
            ):
                return await along_with(neighbours)
        return await along_with([])

    async def _keep(self, blobs: Mapping[str, bytes]) -> None:
        if self.forge.cacheable:
            await self.cache.save_blobs(blobs)
        else:
            self.cache.memory.hold(blobs)

    async def _move_to(self, commit: str, tree: Tree) -> None:
        self.snapshot = Snapshot(commit, tree)
        if self.forge.cacheable:
            await self.cache.save_tree(self._key(self.name), commit, tree)

    def _key(self, name: str) -> str:
        return json.dumps([name, self.forge.location], sort_keys=True)


def _not_downloaded(path: str, origin: str) -> Offline:
    return Offline(
        f"{path} has not been downloaded, and {origin} is out of reach. Try again when the network is back.",
        origin,
    )


def all_read(results: Mapping[str, bytes | TabloopError]) -> dict[str, bytes]:
    """The contents by path. Raises the error of the first file that could not be read."""
    contents = {}
    for path, result in results.items():
        if isinstance(result, TabloopError):
            raise result
        contents[path] = result
    return contents
