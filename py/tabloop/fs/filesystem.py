"""A repository as a file system, for programs: the public face of a branch and its worktrees."""

from collections import ChainMap
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from types import MappingProxyType
from typing import TYPE_CHECKING

from tabloop.errors import Conflict, NotFound, TabloopError
from tabloop.forges.base import Commit, Forge, OnIntent, Repository, Tree
from tabloop.fs.branch import Branch, LoopSafeLock
from tabloop.fs.cache import Cache
from tabloop.fs.content import Version, to_bytes
from tabloop.fs.paths import normalise
from tabloop.fs.search import Matches
from tabloop.fs.worktree import DirectoryEntry, File, Worktree, check_message
from tabloop.hosts import current_host
from tabloop.hosts.store import Store

if TYPE_CHECKING:
    from tabloop.forges.collaboration import Collaboration

_worktrees: ContextVar[Mapping["FileSystem", Worktree]] = ContextVar(
    "worktrees", default=MappingProxyType({})
)
"""The worktree that each file system's calls go to. Tasks that a run or a transaction starts inherit it."""


class FileSystem:
    """One branch. In a run or a transaction, calls go to its worktree; elsewhere each write is a commit."""

    def __init__(self, forge: Forge, branch: str | None = None, *, store: Store | None = None) -> None:
        self.forge = forge
        self._branch = Branch(forge, branch or "", Cache(store or current_host().store))
        self.own_reads = Worktree(self._branch)
        """Holds the merge bases of what was read outside any run or transaction, and never a change."""
        self._only_written: dict[str, Version] = {}
        """The same for files that were written and never read. A refresh forgets these."""
        self._committing = LoopSafeLock()

    @property
    def branch(self) -> str:
        return self._branch.name

    @property
    def head(self) -> str | None:
        return self._branch.snapshot.commit

    @property
    def repository(self) -> Repository:
        if self._branch.repository is None:
            raise TabloopError("The repository is not open yet. Await initialize() first.")
        return self._branch.repository

    @property
    def location(self) -> dict[str, str]:
        """What `open_file_system` needs to open this again. It holds no key."""
        return self._branch.location

    @property
    def collaboration(self) -> "Collaboration | None":
        """Issues and pull requests, where the place has them."""
        return None

    async def initialize(self) -> None:
        """Check access. Optional; called again, it refreshes."""
        await self.refresh()

    async def refresh(self) -> None:
        """Take up the branch's new head. A file that was read earlier still merges when it is written."""
        await self._branch.refresh()
        self._only_written.clear()

    async def read_file(self, path: str) -> File:
        return await self._reader().read(normalise(path))

    async def list_directory(self, path: str = "") -> list[DirectoryEntry]:
        return await self._reader().list_directory(normalise(path))

    async def exists(self, path: str) -> bool:
        return await self._reader().exists(normalise(path))

    async def search_code(self, query: str, extension: str | None = None, regex: bool = False) -> Matches:
        """The matching lines, by path. Its `.skipped` says which files were left out, and why."""
        return await self._reader().search(query, extension, regex)

    async def entries(self) -> Tree:
        """Every file, link and submodule, in order."""
        await self._reader().branch.open()
        return self._reader().files()

    async def paths(self) -> list[str]:
        return list(await self.entries())

    async def read_many(self, paths: Iterable[str]) -> dict[str, bytes | TabloopError]:
        """Raw blobs, in batches: a link gives its target. This does not count as reading them, for merges."""
        return await self._reader().read_many(paths)

    async def write_file(
        self, path: str, content: str | bytes, message: str | None = None, *, executable: bool | None = None
    ) -> Commit | None:
        """One commit, which is returned, unless a run or a transaction stages it or nothing changes."""
        if isinstance(path, str) and path.endswith("/"):
            raise TabloopError(f"{path[:200]} names a folder. Give the path of a file inside it.")
        path, data = normalise(path), to_bytes(path, content)
        return await self._change(
            lambda files: files.write(path, data, message or "", executable=executable), message
        )

    async def delete_file(self, path: str, message: str | None = None) -> Commit | None:
        return await self._change(lambda files: files.delete([normalise(path)], message or ""), message)

    async def move(self, path: str, to: str, message: str | None = None) -> Commit | None:
        """Move a file or a folder, with its modes, to a path that is free."""
        return await self._change(
            lambda files: files.move(normalise(path), normalise(to), message or ""), message
        )

    @asynccontextmanager
    async def transaction(self, message: str) -> AsyncIterator["FileSystem"]:
        """Every write inside is one commit, or none. Inside a run or another transaction, it joins that."""
        if outer := self._joined():
            with outer.savepoint() as inner, self.using(inner):
                yield self
            return
        check_message(message)  # before the block does its work
        worktree = self._begin()
        with worktree.savepoint() as inner, self.using(inner):
            yield self
        inner.outer = None  # A task that outlives the block must not write into the commit being made.
        await self._commit(worktree, message)

    async def revert(self, sha: str, *, on_intent: OnIntent | None = None) -> Commit:
        """Undo a commit with a new one, keeping what came after it."""
        worktree = self.new_worktree()
        if commit := await worktree.commit(await worktree.stage_revert(sha), on_intent=on_intent):
            self._only_written.clear()
            return commit
        raise nothing_to_undo(sha, self.branch)

    def as_branch(self) -> Branch:
        """The branch that all of this file system's worktrees share."""
        return self._branch

    def new_worktree(self) -> Worktree:
        """An empty worktree on this branch, for an author of its own."""
        return Worktree(self._branch)

    @contextmanager
    def using(self, worktree: Worktree) -> Iterator[None]:
        """Inside the block, reads see `worktree` and writes go into it."""
        before = _worktrees.get()
        _worktrees.set({**before, self: worktree})
        try:
            yield
        finally:
            _worktrees.set(before)  # not reset(), which fails when a generator is closed from another task

    def _joined(self) -> Worktree | None:
        """The current run's or transaction's worktree. A task that outlives a transaction leaves it."""
        worktree = _worktrees.get().get(self)
        while worktree and worktree.state == "ended":
            worktree = worktree.outer
        return worktree

    def _reader(self) -> Worktree:
        return self._joined() or self.own_reads

    async def _change(
        self, write: Callable[[Worktree], Awaitable[None]], message: str | None
    ) -> Commit | None:
        if worktree := self._joined():
            await write(worktree)
            return None
        async with self._committing:
            worktree = self._begin()
            await write(worktree)
            return await self._commit(worktree, message or worktree.summary())

    def _begin(self) -> Worktree:
        return Worktree(self._branch, ChainMap(self.own_reads.merge_bases, self._only_written))

    async def _commit(self, worktree: Worktree, message: str) -> Commit | None:
        """Commit a transaction, and carry what it read and wrote over to the next."""
        staged = dict(worktree.staged)
        for path in worktree.read_paths:
            read = staged[path].base if path in staged else worktree.merge_base(path)
            self.own_reads.merge_bases.put(path, read)
        try:
            commit = await worktree.commit(message)
        except Conflict as conflict:
            # The snapshot has moved on, and a bare retry must not take that for consent to overwrite.
            for path in staged.keys() & conflict.paths:
                self._remember(path, staged[path].base)
            conflict.add_note("In a program, read each of those files again before you write it.")
            raise
        for path in staged:
            self._remember(path, worktree.merge_bases.get(path))
        return commit

    def _remember(self, path: str, version: Version | None) -> None:
        self._only_written.pop(path, None)
        if path in self.own_reads.merge_bases:
            self.own_reads.merge_bases.put(path, version)
        elif version:
            self._only_written[path] = version


def nothing_to_undo(sha: str, branch: str) -> NotFound:
    return NotFound(f"Nothing of {sha[:7]} is left on {branch}, so there is nothing to undo.")
