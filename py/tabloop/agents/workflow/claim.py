"""One worker for each issue: by a lock on this machine, and by a claim on the forge against the others."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from tabloop.agents.workflow.project import Project
from tabloop.errors import Busy, Denied, TabloopError
from tabloop.hosts import current_host

LIFETIME_SECONDS = 900.0
RENEWAL_SECONDS = 300.0


@asynccontextmanager
async def claimed(project: Project, issue: int, *, to_commit: bool = True) -> AsyncIterator[None]:
    """Hold the issue's local lock and its claim on the forge for the block.

    Raises `Busy` if another worker has the issue, or takes it over because the claim expired.
    """
    async with locked(project, issue), AsyncExitStack() as stack:
        # Claim only with write access. Without it the work goes to a fork, which nobody shares.
        if (await project.repository()).can_push:
            try:
                await stack.enter_async_context(_on_the_forge(project, issue))
            except Denied:  # A token that may comment and not push is enough for a plan.
                if to_commit:
                    raise
        yield


@asynccontextmanager
async def locked(project: Project, issue: int) -> AsyncIterator[None]:
    """Keep out this machine's other tabs and processes."""
    async with AsyncExitStack() as stack:
        try:
            await stack.enter_async_context(current_host().store.lock(project.key("lock", issue)))
        except Busy:
            raise Busy(f"Another tab or process is working on issue #{issue}. Wait for it to end.") from None
        yield


@asynccontextmanager
async def _on_the_forge(project: Project, issue: int) -> AsyncIterator[None]:
    # Reuse a stored holder id. We have the local lock, so the process that stored it has died.
    holder = (await project.recall("claim", issue) or {"holder": secrets.token_hex(8)})["holder"]
    await project.note("claim", issue, {"holder": holder})
    try:
        await project.collaboration.claims.take(issue, holder, LIFETIME_SECONDS)
        async with _renewing(project, issue, holder):
            yield
    finally:
        with suppress(TabloopError):  # It expires by itself.
            await project.collaboration.claims.release(issue, holder)
            await project.note("claim", issue, None)


@asynccontextmanager
async def _renewing(project: Project, issue: int, holder: str) -> AsyncIterator[None]:
    async def renew(work: asyncio.Timeout) -> None:
        while True:
            await asyncio.sleep(RENEWAL_SECONDS)
            try:
                await project.collaboration.claims.take(issue, holder, LIFETIME_SECONDS)
            except Busy:
                return work.reschedule(0)
            except TabloopError:
                continue  # There is time for another try.

    try:
        async with asyncio.timeout(None) as work:
            renewal = asyncio.create_task(renew(work))
            try:
                yield
            finally:
                renewal.cancel()
    except TimeoutError:
        if not work.expired():
            raise
        raise Busy(f"The claim on issue #{issue} expired, and another run has taken the work over.") from None
