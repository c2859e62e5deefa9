"""Where an agent's changes wait before they go to the issue's branch."""

from abc import ABC, abstractmethod
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from typing import Any

from tabloop.agents.native import open_run
from tabloop.agents.workflow.project import Project
from tabloop.errors import Conflict, NotFound, TabloopError
from tabloop.forges.base import Commit, Entry, Forge
from tabloop.fs import FileSystem
from tabloop.fs.content import Blob
from tabloop.fs.diff import change
from tabloop.loop.agent import AgentLoopGitHub

MAX_HISTORY = 200


class SetAside(TabloopError):
    """The changes conflict with what someone pushed meanwhile, so they went to a branch of their own."""

    kind = Conflict.kind

    def __init__(self, branch: str, side_branch: str) -> None:
        super().__init__(
            f"Someone else changed the same lines on `{branch}`. This work is on `{side_branch}`: "
            "merge that branch, or run the agent again."
        )


class WorkingCopy(ABC):
    """The files of an issue's branch, with an agent's uncommitted changes."""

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
        """A changed file before and after. None where it does not exist."""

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
        """Put the changes on the forge as one commit, merged with what others pushed, or raise `SetAside`."""

    @abstractmethod
    def hosting(self) -> AbstractAsyncContextManager[dict[str, Any]]:
        """A block for the agent to run in, which yields additions to its config.

        Inside it, instruction files such as AGENTS.md come from the base branch.
        """


class StagedRun(WorkingCopy):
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
                [self.tip] = await branch.forge.log(branch.head, "", 1)
                self._fs = branch
        began_on = await self._branch_of_run()
        if began_on == self._base.branch:  # Keep a run on the branch that it started from.
            self._fs = self._base
        elif began_on != self._fs.branch:  # The run, or the branch that it began on, is gone.
            self.session_id = None

    async def changed_paths(self) -> list[str]:
        run = await self._run()
        return list((await run.worktree()).paths) if run else []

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
        diffs = []
        for path in sorted({path for path, _ in before.items() ^ after.items()}):
            old = await _old_blob(forge, start, path, before.get(path))
            diffs.append(change(path, old, await _blob(self._fs, path)).diff)
        return "".join(diffs)

    async def undo(self, path: str) -> None:
        if run := await self._run():
            await run.discard(path)

    async def publish(self, message: str) -> None:
        if not (run := await self._run()):
            return
        try:
            commit = await run.commit(message, branch=self.branch if self._fs is self._base else None)
        except Conflict as conflict:
            raise SetAside(self.branch, await self._set_aside(run, conflict, message)) from None
        if commit:
            self.tip = commit
            if commit.repository.lower() != (await self.project.repository()).name.lower():
                self.head = f"{commit.repository.partition('/')[0]}:{self.branch}"

    def hosting(self) -> AbstractAsyncContextManager[dict[str, Any]]:
        return nullcontext({"fs": self._fs, "memory": self._base, "resume": self.session_id})

    async def _set_aside(self, run: AgentLoopGitHub, conflict: Conflict, message: str) -> str:
        """Commit the changes to a new branch, and return its name.

        The branch starts at the commit that the work was based on, so that merging it shows the conflict.
        """
        project, name = self.project, f"{self.branch}-{run.id[-7:]}"
        forge = project.forge if (await project.repository()).can_push else await project.forge.fork()
        aside = FileSystem(forge, name).new_worktree()
        aside.place((await run.worktree()).staged, {})
        moves = aside.moves()
        start = next(aside.base(moves.get(p, p)).commit for p in conflict.paths if p in aside.staged)
        if start is None:  # The repository was empty.
            raise conflict
        await forge.create_branch(name, start)
        await aside.commit(message)
        await run.discard()
        return name

    async def _branch_of_run(self) -> str | None:
        run = await self._run()
        starts = [event for event in run.log if event.type == "run_start"] if run else []
        return (starts[0].data["place"] or {}).get("branch") if starts else None

    async def _run(self) -> AgentLoopGitHub | None:
        """Load the session's run. It is not cached, because another tab or process may change it."""
        if self.session_id:
            with suppress(NotFound):  # never begun, or deleted
                return await open_run(self.session_id, fs=self._fs)
        return None


async def _blob(fs: FileSystem, path: str) -> Blob | None:
    """The file at `path`, or None. A symlink is not followed: its content is the target's path."""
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
