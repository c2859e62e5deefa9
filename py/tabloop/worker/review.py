"""What the page does with a run's staged changes."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from tabloop.errors import Conflict, TabloopError
from tabloop.forges.base import Commit
from tabloop.forges.records import PullRequest
from tabloop.loop.github import AgentLoopGitHub
from tabloop.worker.dispatch import call_page, operation
from tabloop.worker.handles import Handle, using

BATCH_CHARS = 500_000
"""The page parses one message at a stretch, so a large set of changes goes in several."""


@asynccontextmanager
async def _reviewing(handle: Handle) -> AsyncIterator[AgentLoopGitHub]:
    async with using(handle) as opened:
        if not isinstance(opened.agent, AgentLoopGitHub):
            raise TabloopError("A plain AgentLoop has nothing to review. Use AgentLoopGitHub.")
        try:
            yield opened.agent
        except Conflict as conflict:
            opened.conflict = conflict
            raise


@operation
async def changes(handle: Handle) -> None:
    async with _reviewing(handle) as agent:
        batch, size = [], 0
        for change in await agent.changes():
            batch.append(change)
            size += len(change.diff)
            if size > BATCH_CHARS:
                await call_page("take", batch)
                batch, size = [], 0
        await call_page("take", batch)


@operation
async def target(handle: Handle) -> dict[str, Any]:
    """Where a commit would go. Ask after `changes`, which opens the repository."""
    async with _reviewing(handle) as agent:
        return {
            "branch": agent.fs.branch,
            "can_push": agent.fs.repository.can_push,
            "pull_requests": agent.fs.hub is not None,
            "new_branch": f"tabloop/{agent.id}",
            "message": agent.commit_message(),
        }


@operation
async def patch(handle: Handle) -> bytes:
    async with _reviewing(handle) as agent:
        return await agent.patch()


@operation
async def commit(handle: Handle, message: str | None = None) -> Commit | None:
    async with _reviewing(handle) as agent:
        return await agent.commit(message)


@operation
async def open_pull_request(
    handle: Handle, branch: str, options: dict[str, Any], message: str | None = None
) -> PullRequest:
    async with _reviewing(handle) as agent:
        return await agent.open_pull_request(message, branch, **options)


@operation
async def revert(handle: Handle, sha: str) -> Commit:
    async with _reviewing(handle) as agent:
        return await agent.revert(sha)


@operation
async def discard(handle: Handle, path: str | None = None) -> None:
    async with _reviewing(handle) as agent:
        await agent.discard(path)


@operation
async def read(handle: Handle, path: str) -> bytes:
    async with _reviewing(handle) as agent, agent.editing() as fs:
        return (await fs.read_file(path)).data


@operation
async def write(handle: Handle, files: list[dict[str, Any]]) -> None:
    async with _reviewing(handle) as agent, agent.editing() as fs, fs.transaction("Edit by hand"):
        for file in files:
            await fs.write_file(file["path"], file["data"])


@operation
async def conflicts(handle: Handle) -> list[dict[str, Any]]:
    """The files of the last `Conflict`, whose error carries only lossy text."""
    from tabloop.fs.conflicts import describe

    async with using(handle) as opened:
        return [describe(file) for file in opened.conflict.files] if opened.conflict else []


@operation
async def resolve(handle: Handle, path: str, content: str | bytes | None) -> None:
    async with _reviewing(handle) as agent:
        await agent.resolve(path, content)
