"""How a call's changes reach the folder: shown to the user, and written before the model hears the result."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from tabloop.cli.editor.folder import EditorFolder
from tabloop.errors import Conflict, Denied, StorageError, TabloopError
from tabloop.fs import Worktree
from tabloop.fs.content import Blob
from tabloop.loop.agent import AgentLoopGitHub
from tabloop.models.base import ToolCall
from tabloop.text import paragraphs
from tabloop.tools.base import Output, ToolContext
from tabloop.tools.paths import locate
from tabloop.tools.workbench.copy import names

WRITE_FILES = "write_files"
"""The name under which changes are approved, in the log and for `--allow`."""

Sides = dict[str, tuple[Blob | None, Blob | None]]


@dataclass
class FolderWriter:
    """Wraps a run's calls, so that none leaves a change staged."""

    run: AgentLoopGitHub
    folder: EditorFolder
    must_ask: Callable[[], bool]
    proposed: Sides | None = None
    """Each file before and after, while the user is asked."""

    async def __call__(
        self, call: ToolCall, context: ToolContext, invoke: Callable[[], Awaitable[Output]]
    ) -> Output:
        worktree = context.worktree
        if isinstance(path := call.params.get("path"), str):
            await self._look_at(worktree, path)
        if self.run.mode == "plan":
            return await invoke()
        staged, bases = dict(worktree.staged), dict(worktree.merge_bases)

        def take_back() -> None:
            changed = [
                path for path in {*staged, *worktree.staged} if staged.get(path) != worktree.staged.get(path)
            ]
            worktree.place({p: staged.get(p) for p in changed}, {p: bases.get(p) for p in changed})

        try:
            output = await invoke()
            if worktree.staged == staged:
                return output
            if refusal := await self._write(context, take_back):
                # A command's output still holds. A file tool's would only say that the file was changed.
                printed = output.content if "status" in output.details else ""
                return Output(paragraphs(printed, f"Error: No change was written. {refusal}"), is_error=True)
            return replace(output, content=f"{output.content}\nThe user's folder has this change now.")
        finally:
            if worktree.staged:
                take_back()

    async def _look_at(self, worktree: Worktree, typed: str) -> None:
        paths = []
        with suppress(TabloopError):  # The tool says what is wrong with the path.
            paths.append(await worktree.follow(locate(worktree, typed)))
        if await self.folder.look_at(paths):
            await worktree.refresh()

    async def _write(self, context: ToolContext, take_back: Callable[[], None]) -> str:
        """Write what is staged. Gives why not, or "" once it is written."""
        worktree = context.worktree
        try:
            sides = await self._merged(worktree)
            if sides and self.must_ask():
                files = dict(worktree.staged)
                bases = {path: worktree.merge_bases.get(path) for path in files}
                take_back()  # So that a run which is killed during the question has nothing staged.
                if not await self._is_allowed(context, sides):
                    return (
                        f"The user rejected the change to {names(list(sides))}. Do not make it another way."
                    )
                if self.run.mode == "plan":
                    return "Plan mode has begun. Answer with your plan."
                worktree.place(files, bases)
                await self._merged(worktree)
            await self.run.commit(worktree.summary())
        except Conflict as conflict:
            return f"The user has changed the same part of {names(conflict.paths)}. Read it again."
        except StorageError:
            raise
        except TabloopError as error:
            return str(error)
        return ""

    async def _merged(self, worktree: Worktree) -> Sides:
        """Merge what the user has typed or saved into the staged files, or raise `Conflict`."""
        await self.folder.look_at(list(worktree.paths))
        await worktree.refresh()
        await worktree.try_merge()
        return await worktree.sides()

    async def _is_allowed(self, context: ToolContext, sides: Sides) -> bool:
        self.proposed = sides
        try:
            await context.ask(WRITE_FILES, {"paths": list(sides)})
        except Denied:
            return False
        finally:
            self.proposed = None
        return True
