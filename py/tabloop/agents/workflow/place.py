"""Where an agent's changes wait before they go to the issue's branch."""

from abc import ABC, abstractmethod
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from typing import Any

from tabloop.agents.workflow.project import Project
from tabloop.errors import NotFound, TabloopError
from tabloop.forges.base import Commit, Entry, Forge
from tabloop.fs import FileSystem
from tabloop.fs.diff import change
from tabloop.fs.draft import Blob
from tabloop.loop.agent import AgentLoop
from tabloop.loop.github import AgentLoopGitHub

MAX_HISTORY = 200


class Place(ABC):
    path: str
    """The agent's `repository_path`."""
    tip: Commit | None = None
    """The newest commit of the branch on the forge, if it has the branch."""
    session_id: str | None = None
    """The agent's session that is making the changes."""

    def __init__(self, project: Project, head: str) -> None:
        self.project, self.head = project, head

    @property
    def branch(self) -> str:
        return self.head.rpartition(":")[2]

    @abstractmethod
    async def open(self, session_id: str | None = None) -> None:
        """Start from the branch, or else from the base. With a session, keep the changes that it made."""

    @abstractmethod
    async def changed_paths(self) -> list[str]: ...

    @abstractmethod
    async def versions(self, path: str) -> tuple[Blob | None, Blob | None]:
        """Before and after."""

    @abstractmethod
    async def branch_diff(self) -> str:
        """What the branch has changed since it left the base."""

    @abstractmethod
    async def undo(self, path: str) -> None: ...

    async def own_message(self) -> str | None:
        """The message of a commit that the agent made here."""
        return None

    @abstractmethod
    async def publish(self, message: str) -> None:
        """Put the changes on the forge as one commit, merging with what others pushed."""

    @abstractmethod
    def hosting(self) -> AbstractAsyncContextManager[dict[str, Any]]:
        """While an agent works here, its project memory is the base's. Gives additions to its config."""


class Staged(Place):
    """The staged changes of a run of our own agent. It needs no clone, so it works in a tab."""

    async def open(self, session_id: str | None = None) -> None:
        project = self.project
        self.path, self.session_id, self.tip = project.name, session_id, None
        self._base = self._fs = FileSystem(project.forge, await project.base())
        await self._base.initialize()
        branch = FileSystem(await project.forge.fork() if ":" in self.head else project.forge, self.branch)
        with suppress(NotFound):
            await branch.initialize()
            if branch.head:
                self._fs, [self.tip] = branch, await branch.forge.log(branch.head, "", 1)
        if not await self._run():
            self.session_id = None

    async def changed_paths(self) -> list[str]:
        run = await self._run()
        return [change.path for change in await run.changes()] if run else []

    async def versions(self, path: str) -> tuple[Blob | None, Blob | None]:
        run = await self._run()
        assert run
        async with run.editing() as fs:
            after = await _blob(fs, path)
        return await _blob(self._fs, path), after

    async def branch_diff(self) -> str:
        forge, tip, base = self._fs.forge, self._fs.head, self._base.head
        assert tip and base
        on_base = {commit.sha for commit in await forge.log(base, "", MAX_HISTORY)}
        start = next((c.sha for c in await forge.log(tip, "", MAX_HISTORY) if c.sha in on_base), base)
        before, after = await forge.tree(start), await self._fs.entries()
        diffs = [
            change(
                path, await _old_blob(forge, start, path, before.get(path)), await _blob(self._fs, path)
            ).diff
            for path in sorted({path for path, _ in before.items() ^ after.items()})
        ]
        return "".join(diffs)

    async def undo(self, path: str) -> None:
        if run := await self._run():
            await run.discard(path)

    async def publish(self, message: str) -> None:
        run = await self._run()
        if commit := run and await run.commit(message, branch=None if self.tip else self.branch):
            self.tip = commit
            if commit.repository.lower() != (await self.project.repository()).name.lower():
                self.head = f"{commit.repository.partition('/')[0]}:{self.branch}"

    def hosting(self) -> AbstractAsyncContextManager[dict[str, Any]]:
        return nullcontext({"fs": self._fs, "memory": self._base, "resume": self.session_id})

    async def _run(self) -> AgentLoopGitHub | None:
        """Read from the store each time, because a person may be editing it from elsewhere."""
        with suppress(NotFound):  # never begun, or deleted
            return await AgentLoop.resume(self.session_id, fs=self._fs) if self.session_id else None
        return None


async def _blob(fs: FileSystem, path: str) -> Blob | None:
    """A link is its target's name here: `read_file` would follow it."""
    entry = (await fs.entries()).get(path)
    return entry and _with_content(entry, (await fs.read_many([path]))[path])


async def _old_blob(forge: Forge, commit: str, path: str, entry: Entry | None) -> Blob | None:
    if entry is None:
        return None
    found = [data async for batch in forge.blobs(commit, {path: entry}) for data in batch.values()]
    return _with_content(entry, found[0])


def _with_content(entry: Entry, data: bytes | TabloopError) -> Blob:
    if isinstance(data, TabloopError):
        raise data
    return Blob(data=data, mode=entry.mode)
