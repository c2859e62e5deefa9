"""What the page does with runs. The JavaScript half is static/api/agent.js."""

import inspect
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, aclosing
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from tabloop.errors import Conflict, ConflictedFile, TabloopError
from tabloop.forges.outage import skipped_offline, until_reachable
from tabloop.hosts import current_host
from tabloop.loop import catalog
from tabloop.loop.agent import AgentLoop, AgentLoopGitHub
from tabloop.loop.wording import branch_names
from tabloop.models import get_model
from tabloop.worker.dispatch import call_page
from tabloop.worker.exposed import AGENT_METHODS, REVIEW_METHODS, RUNNING_METHODS
from tabloop.worker.files import run_block
from tabloop.worker.handles import Handle, Opened, opened_by_key, using
from tabloop.worker.page_tools import as_approval

if TYPE_CHECKING:
    from tabloop.fs.diff import Change

BATCH_CHARS = 500_000
"""Parsing a message blocks the page, so a large set of changes goes in several."""


async def call(
    handle: Handle, method: str, args: Sequence[Any] = (), options: dict[str, Any] | None = None
) -> Any:
    """Call a method of the handle's agent."""
    if method not in (*AGENT_METHODS, *REVIEW_METHODS):
        raise TabloopError(f"An agent has no method {method}.")
    async with using(handle, to_run=method in RUNNING_METHODS) as opened:
        if method in REVIEW_METHODS and not isinstance(opened.agent, AgentLoopGitHub):
            raise TabloopError("A plain AgentLoop has nothing to review. Use AgentLoopGitHub.")
        if method in RUNNING_METHODS:
            opened.configure(handle["options"])
        perform, agent = partial(_perform, opened, method, args, options or {}), opened.agent
        if agent.issue and method in (*RUNNING_METHODS, "commit", "open_pull_request", "pull_request"):
            from tabloop.worker.issues import attend, was_cut_short

            if method != "pull_request" or await was_cut_short(_on_repository(opened)):
                return await attend(_on_repository(opened), method, perform)
        return await perform()


async def _perform(opened: Opened, method: str, args: Sequence[Any], options: dict[str, Any]) -> Any:
    if method in _PAGE_METHODS:
        return await _PAGE_METHODS[method](opened, *args)
    result = getattr(opened.agent, method)(*args, **options)
    if isinstance(result, AbstractAsyncContextManager):
        return await run_block(result)
    return await result if inspect.isawaitable(result) else result


async def _events(opened: Opened, message: str | None = None, attachments: Sequence[Any] = ()) -> None:
    """Run no faster than the page reads."""
    async with aclosing(opened.agent.events(message, attachments)) as stream:
        async for event in stream:
            await call_page("read", event)


async def _refresh(opened: Opened) -> bool:
    """Send the events that the page lacks, and say whether anyone is working on the run."""
    held = await catalog.is_held(current_host().store, opened.agent.id)
    await opened.agent.catch_up()
    return held


async def _changes(opened: Opened) -> "list[Change]":
    """Give the last batch. Those before it go to the page's `take`."""
    batch, size = [], 0
    for change in await _on_repository(opened).changes():
        batch.append(change)
        size += len(change.diff)
        if size > BATCH_CHARS:
            await call_page("take", batch)
            batch, size = [], 0
    return batch


async def _commit_target(opened: Opened, title: str | None = None) -> dict[str, Any]:
    """Where a commit would go, and what the commit form may offer."""
    agent = _on_repository(opened)
    review_id = await agent.review_id()
    fs, repository = agent.fs, agent.fs.repository
    state, message, own = agent.state, agent.commit_message(), agent.target_branch
    at_home, pull = fs is agent.home, state.pull_request
    joined = pull["number"] if pull and not at_home and pull["branch"] == fs.branch else None
    if own:  # Asking the forge is worth it only once there is something to commit.
        branch = own
        if state.files.get("staged") and not opened.is_running:
            with skipped_offline():
                branch = await agent.commit_branch()
    elif not (at_home or joined):  # The branch that it has pushed still lacks its pull request.
        branch = fs.branch
    else:
        branch = next(branch_names(title or message, state))
    return {
        "repository": repository.name,
        "branch": fs.branch,
        "can_push": repository.can_push,
        "forks": not agent.home.repository.can_push,
        "pull_requests": agent.home.collaboration is not None,
        # The choice holds for later runs too, and those start at home: not on a fork or a proposed branch.
        "automatic": at_home
        and repository.can_push
        and not (agent.config.target or "imported" in agent.log[0]),
        "target": {"branch": branch, "base": agent.home.branch} if own else None,
        "pull": joined,
        "propose": state.has_left_branch,
        "left_out": {} if state.request.outcome else state.request.left_out,
        "new_branch": branch,
        "message": message,
        "review_id": review_id,
    }


async def _conflicts(opened: Opened) -> list[dict[str, Any]]:
    """The unsettled conflicts, as a screen shows them."""
    from tabloop.fs.merge import describe

    return [describe(file) for file in await _on_repository(opened).conflicts()]


class EditConflict(Conflict):
    """An editor's text clashes with a newer staged change. The details let the editor go on from that one."""

    def __init__(self, file: ConflictedFile, version: str) -> None:
        super().__init__([file])
        self.version = version

    def details(self) -> dict[str, Any]:
        from tabloop.fs.merge import describe

        return super().details() | {"combined": describe(self.files[0])["combined"], "version": self.version}


async def _save_file(opened: Opened, path: str, content: str | bytes, version: str) -> None:
    agent = _on_repository(opened)
    while True:
        try:
            return await agent.save_file(path, content, version)
        except Conflict as conflict:
            # If the file has changed once more, its version would cover lines that the user is not shown.
            if (now := await agent.open_file(path))["data"] == conflict.files[0].theirs:
                raise EditConflict(conflict.files[0], now["version"]) from None


async def _answer(opened: Opened, approval_id: str, answer: object) -> None:
    await opened.agent.answer(approval_id, answer if isinstance(answer, str) else as_approval(answer))


async def _fork(opened: Opened, seq: int) -> str:
    """Give the new run's id, by which the page opens it."""
    return (await opened.agent.fork(seq)).id


async def _export(opened: Opened, format: Literal["json", "markdown"] = "json") -> str:
    from tabloop.worker.past import export

    return await export(opened.agent) if format == "json" else opened.agent.export(format)


_PAGE_METHODS: dict[str, Callable[..., Awaitable[Any]]] = {
    "events": _events,
    "answer": _answer,
    "fork": _fork,
    "export": _export,
    "save_file": _save_file,
    "refresh": _refresh,
    "changes": _changes,
    "commit_target": _commit_target,
    "conflicts": _conflicts,
}
"""The methods that only the page has, or whose arguments or results are not plain data."""


def _on_repository(opened: Opened) -> AgentLoopGitHub:
    assert isinstance(opened.agent, AgentLoopGitHub)
    return opened.agent


async def configure(handle: Handle) -> None:
    """Give a run in progress the handle's options."""
    async with using(handle, to_run=True) as opened:
        opened.configure(handle["options"])


def stop(key: str) -> bool:
    """False if the run is still being opened, so that the page must cancel its call instead."""
    opened = opened_by_key.get(key)
    if opened is None or not opened.is_running:
        return False
    opened.agent.stop()
    return True


async def recover(id: str) -> None:
    """Find out whether a run's announced commit landed. It is for runs that the page has not opened."""
    agent = await AgentLoop.resume(id)
    if isinstance(agent, AgentLoopGitHub):
        await agent.worktree()


async def until_online(origin: str) -> None:
    """Wait until a server that was out of reach answers again."""
    await until_reachable(origin)


async def delete(id: str) -> None:
    await catalog.delete_run(current_host().store, id)


async def spare_model(spent: list[str]) -> str | None:
    """Another model for the saved key, none of `spent`. Only Gemini gives each model a quota of its own."""
    model = get_model()
    provider = model.name.partition(":")[0]
    if not provider.startswith("gemini"):
        return None
    offered = [
        name for name in await model.offered_models() if f"{provider}:{name}" not in (*spent, model.name)
    ]
    # Flash is in the free tier, where Lite has by far the most requests a day.
    best = max(
        offered,
        key=lambda name: (name.endswith(("flash", "lite", "latest")), "lite" in name, "flash" in name, name),
        default=None,
    )
    return best and f"{provider}:{best}"
