"""`AgentLoopGitHub`: the loop with every built-in tool, and the review of what it changed."""

from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any, get_args

from tabloop.errors import Busy, TabloopError
from tabloop.forges.base import Commit
from tabloop.fs import FileSystem, GitHubFileSystem, Stage
from tabloop.loop.agent import AgentLoop
from tabloop.loop.commits import Committer
from tabloop.loop.drive import wound_down
from tabloop.loop.run import CommitMode
from tabloop.loop.subagent import task
from tabloop.tools.base import Tool, Toolbox
from tabloop.tools.code import code_tools
from tabloop.tools.files import file_tools
from tabloop.tools.skills import skill_tool
from tabloop.tools.todo import todo_write
from tabloop.tools.web import web_fetch

if TYPE_CHECKING:
    from tabloop.forges.records import PullRequest
    from tabloop.fs.diff import Change


class AgentLoopGitHub(AgentLoop):
    """An agent on a repository. `tools` are added to the built-in ones, and replace those of the same name.

    `commit` is `end` (one commit with the answer), `each` (one per write) or `review` (wait for `commit()`).
    """

    _kind = "github"
    _remembered = (*AgentLoop._remembered, "commit")
    _committer: Committer

    def __init__(
        self,
        goal: str,
        tools: Iterable[Tool] | None = None,
        *,
        fs: FileSystem | None = None,
        commit: CommitMode = "end",
        offer: Callable[[Tool], bool] | None = None,
        memory: FileSystem | None = None,
        **options: Any,
    ) -> None:
        if commit not in get_args(CommitMode):
            raise TabloopError(f"There is no commit mode {commit!r}. Choose end, each or review.")
        fs = GitHubFileSystem(store=options.get("store")) if fs is None else fs
        super().__init__(goal, tools or (), fs=fs, **options)
        self.commit_mode, self.offer, self.memory = commit, offer, memory

    @property
    def fs(self) -> FileSystem:
        """Where the run works: once it has committed to another branch, there."""
        return self._committer.fs

    def _tools_for(self, fs: FileSystem | None) -> list[Tool]:
        built_in = [*file_tools(self.fs), *code_tools(self.fs), todo_write, task, web_fetch]
        return [*built_in, skill_tool(self.memory or self.fs), *super()._tools_for(fs)]

    def _toolboxes(self) -> Sequence[Toolbox]:
        if self.toolboxes is not None:
            return self.toolboxes
        from tabloop.tools.mcp import saved_toolboxes

        home = self._committer.home
        return saved_toolboxes(home.repository.name if home.hub else None, home.hub)

    async def changes(self) -> "list[Change]":
        """What is staged: each file's `path`, `status`, `added` and `removed` counts, and `diff`."""
        return await (await self._stage_to_read()).changes()

    async def patch(self) -> bytes:
        """The staged changes in the form that `git apply` takes."""
        return await (await self._stage_to_read()).patch()

    def commit_message(self) -> str:
        """The message that `commit()` uses if it is given none."""
        return self._committer.suggested_message()

    async def commit(self, message: str | None = None, branch: str | None = None) -> Commit | None:
        """Commit what is staged, merging with what others pushed. None if nothing changes.

        A `branch` is created if need be, on the user's fork if they may not push. The run goes on there.
        """
        async with self._held():
            return await self._committer.commit(message, self._proposal(branch, None) if branch else None)

    async def open_pull_request(
        self, message: str | None, branch: str, title: str | None = None, body: str = "", draft: bool = False
    ) -> "PullRequest":
        """Commit to `branch` and propose it. Where the token may not, `url` is a filled-in compare page."""
        if self._committer.home.hub is None:
            raise TabloopError("This place has no pull requests. Commit here, or download a patch.")
        message = (message or "").strip() or self.commit_message()
        subject, _, rest = message.partition("\n")
        wording = {"title": title or subject, "body": body or rest.strip(), "draft": draft}
        async with self._held():
            await self._committer.commit(message, self._proposal(branch, wording))
            return await self._committer.open_pull_request(wording)

    async def revert(self, sha: str) -> Commit:
        """Undo a commit with a new one."""
        async with self._held():
            commit = await self._committer.revert(sha)
            await self._tell_model(f"Commit {sha[:7]} was undone.")
            return commit

    async def discard(self, path: str | None = None) -> None:
        """Drop the staged change to `path`, or all of them."""
        async with self._changing("discarded the changes to") as stage:
            stage.discard(path)

    async def resolve(self, path: str, content: str | bytes | None) -> None:
        """Settle a `Conflict` with the content that `path` should have. None deletes it."""
        async with self._changing("settled a conflict in") as stage:
            await stage.resolve(path, content)

    @asynccontextmanager
    async def editing(self) -> AsyncIterator[FileSystem]:
        """Read and write the run's staged files by hand."""
        async with self._changing("edited") as stage:
            with self.fs._staging(stage):
                yield self.fs

    def _proposal(self, branch: str, wording: dict[str, Any] | None) -> dict[str, Any]:
        if self.status in ("running", "waiting") and self._active_drive():
            raise Busy(
                "The agent is still working. Stop it, or let it finish, before you move to another branch."
            )
        if branch.strip() == self._committer.home.location.get("branch") and wording:
            raise TabloopError(f"A pull request needs a branch other than {branch}. Choose a new name.")
        return {"branch": branch.strip(), "wording": wording}

    @asynccontextmanager
    async def _held(self) -> AsyncIterator[None]:
        await wound_down(self.id)
        async with self._log.held():
            if not self._log.events:
                raise TabloopError("This run has not started, so it has no changes. Run it first.")
            yield

    @asynccontextmanager
    async def _changing(self, what_was_done: str) -> AsyncIterator[Stage]:
        async with self._held():
            await self._committer.tie_loose_ends()
            stage = await self._committer.stage()
            before = dict(stage.files)
            try:
                yield stage
            finally:
                touched = sorted(p for p in before | stage.files if before.get(p) is not stage.files.get(p))
                if touched:
                    names = ", ".join(touched) if len(touched) <= 20 else f"{len(touched)} files"
                    await self._tell_model(f"The user {what_was_done} {names}.")
                else:
                    await self._log.save()  # What was read decides later merges.

    async def _tell_model(self, text: str) -> None:
        self._log.notice("info", text, for_model=text)
        await self._log.save()

    async def _stage_to_read(self) -> Stage:
        await wound_down(self.id)
        await self._log.catch_up()
        if self._committer.has_loose_ends:
            with suppress(Busy):
                async with self._held():
                    await self._committer.tie_loose_ends()
        return await self._committer.stage()
