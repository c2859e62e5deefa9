"""A repository as a file system: a snapshot to read, staged changes on top, and commits that merge."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, TypeVar

from tabloop.errors import NotFound, TabloopError
from tabloop.forges.base import SUBMODULE, SYMLINK, BranchMoved, Commit, Forge, OnIntent, Repository, Tree
from tabloop.fs import writes
from tabloop.fs.branch import Branch
from tabloop.fs.cache import Cache
from tabloop.fs.content import refuse_lfs, to_bytes
from tabloop.fs.direct import DirectAuthor
from tabloop.fs.draft import Staged
from tabloop.fs.paths import normalise
from tabloop.fs.scope import Scope, bound, current_scope
from tabloop.fs.search import Matches, search
from tabloop.fs.stage import Stage, check_message
from tabloop.fs.turns import Turns
from tabloop.fs.view import DirectoryEntry, View
from tabloop.hosts import current_host
from tabloop.hosts.store import Store

if TYPE_CHECKING:
    from tabloop.forges.hub import Hub

T = TypeVar("T")


@dataclass(frozen=True)
class File:
    path: str
    data: bytes
    sha: str
    size: int

    @cached_property
    def content(self) -> str:
        """`data` as UTF-8. Other bytes show as U+FFFD, so change such a file through `data`."""
        return self.data.decode(errors="replace")


class FileSystem:
    """Methods with an underscore are for the rest of tabloop, and may change in any release."""

    def __init__(self, forge: Forge, branch: str | None = None, *, store: Store | None = None) -> None:
        self.forge = forge
        self._branch = Branch(forge, branch or "", Cache(store or current_host().store))
        self._direct = DirectAuthor(self._branch, {})
        self._queue = Turns()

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
        return self.forge.location | ({"branch": self.branch} if self.branch else {})

    @property
    def hub(self) -> "Hub | None":
        """Issues and pull requests, where the place has them."""
        return None

    async def initialize(self) -> None:
        """Check access. Optional; called again, it refreshes."""
        await self.refresh()

    async def refresh(self) -> None:
        """Take up the branch's new head. A file that was read earlier still merges when it is written."""
        await self._branch.refresh()
        self._direct.accept_head()

    async def read_file(self, path: str) -> File:
        async def read(view: View) -> File:
            named = normalise(path)
            if (found := view.entry(named)) and found.mode in (SYMLINK, SUBMODULE):
                view.note_read(named)  # or a conflict over what replaced a file could never be cured
            real = await view.follow(named)
            if view.entry(real) is None:
                view.note_read(real)
            entry, data = view.file(real), await view.read(real)
            refuse_lfs(real, data)
            view.note_read(real)
            return File(named, data, entry.sha, len(data))

        return await self._look(read)

    async def list_directory(self, path: str = "") -> list[DirectoryEntry]:
        async def children(view: View) -> list[DirectoryEntry]:
            return view.children(await view.follow(normalise(path)))

        return await self._look(children)

    async def exists(self, path: str) -> bool:
        async def exists(view: View) -> bool:
            folder, _, name = normalise(path).rpartition("/")
            real = normalise(f"{await view.follow(folder)}/{name}")
            found = view.entry(real) is not None or view.is_folder(real)
            seen = view.draft.last_seen(real)
            if not found or (seen and not seen.entry):
                view.note_read(real)  # whoever was told that it is missing means to create it, not replace it
            return found

        return await self._look(exists)

    async def search_code(self, query: str, extension: str | None = None, regex: bool = False) -> Matches:
        """The matching lines, by path. Its `.skipped` says which files were left out, and why."""
        return await self._look(lambda view: search(view, query, extension, regex))

    async def entries(self) -> Tree:
        """Every file, link and submodule, in order."""
        return (await self._view()).files()

    async def paths(self) -> list[str]:
        return list(await self.entries())

    async def read_many(self, paths: Iterable[str]) -> dict[str, bytes | TabloopError]:
        """Raw blobs, in batches: a link gives its target. This does not count as reading them, for merges."""
        wanted = list(paths)
        return await self._look(lambda view: view.read_many(wanted))

    async def _look(self, function: Callable[[View], Awaitable[T]]) -> T:
        """Call `function` on the files as the current run or transaction sees them."""
        with suppress(BranchMoved):
            result = await function(await self._view())
            if not self._branch.is_outdated:
                return result
        await self._branch.refresh()
        return await function(await self._view())

    async def write_file(
        self, path: str, content: str | bytes, message: str | None = None, *, executable: bool | None = None
    ) -> Commit | None:
        """One commit, which is returned, unless a run or a transaction stages it or nothing changes."""
        if isinstance(path, str) and path.endswith("/"):
            raise TabloopError(f"{path[:200]} names a folder. Give the path of a file inside it.")
        path, data = normalise(path), to_bytes(path, content)
        return await self._apply(lambda view: writes.write(view, path, data, executable), message)

    async def delete_file(self, path: str, message: str | None = None) -> Commit | None:
        return await self._apply(lambda view: writes.delete(view, normalise(path)), message)

    async def move(self, path: str, to: str, message: str | None = None) -> Commit | None:
        """Move a file or a folder, with its modes, to a path that is free."""
        return await self._apply(lambda view: writes.move(view, normalise(path), normalise(to)), message)

    async def _apply(
        self, plan: Callable[[View], Awaitable[dict[str, Staged]]], message: str | None = None
    ) -> Commit | None:
        """Make the changes that `plan` works out. Writes queue, so each plan sees those before it."""
        if scope := current_scope(self):
            async with scope.stage.queue:
                changes = await self._look(plan)
                scope.put({path: each._replace(message=message or "") for path, each in changes.items()})
            return None
        async with self._queue:
            stage = self._direct.begin()
            with self._staging(stage):
                await self._apply(plan)
            return await self._direct.commit(stage, message or writes.summary(stage))

    @asynccontextmanager
    async def transaction(self, message: str) -> AsyncIterator["FileSystem"]:
        """Every write inside is one commit, or none. Inside a run or another transaction, it joins that."""
        if not (outer := current_scope(self)):
            check_message(message)  # before the block does its work
        scope = Scope(outer.stage if outer else self._direct.begin(), outer)
        try:
            with bound(self, scope):
                yield self
        except BaseException:
            scope.roll_back()
            raise
        scope.state = "ended"
        if not outer:
            await self._direct.commit(scope.stage, message)

    def _stage(self, records: Mapping[str, bytes] = MappingProxyType({})) -> Stage:
        """A new stage, or one restored from what `Stage.unsaved` gave."""
        return Stage(self._branch, records)

    @contextmanager
    def _staging(self, stage: Stage) -> Iterator[None]:
        """Reads inside see `stage`, and writes go into it."""
        with bound(self, Scope(stage)):
            yield

    async def revert(self, sha: str, *, on_intent: OnIntent | None = None) -> Commit:
        """Undo a commit with a new one, keeping what came after it."""
        await self._branch.open()
        undone, changes = await writes.revert(self._branch, sha)
        stage = self._stage()
        Scope(stage).put(changes)
        subject = undone.message.partition("\n")[0]
        message = f'Revert "{subject}"\n\nThis reverts commit {undone.sha}.'
        if commit := await stage.commit(message, on_intent=on_intent):
            self._direct.accept_head()
            return commit
        raise NotFound(f"Nothing of {sha[:7]} is left on {self.branch}, so there is nothing to undo.")

    def _take_seen(self) -> dict[str, bytes | None]:
        """Records of what was read outside any run since last asked, for `restore_seen` after a restart."""
        records = self._direct.reads.unsaved()
        self._direct.reads.mark_saved(records)
        return records

    def _restore_seen(self, records: Mapping[str, bytes]) -> None:
        self._direct = DirectAuthor(self._branch, records)

    async def _view(self) -> View:
        await self._branch.open()
        scope = current_scope(self)
        return View(self._branch, scope.stage if scope else self._direct.reads)
