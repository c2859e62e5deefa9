"""What the Issues panel asks of the workflow. A `place` is a repository's config without its token."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any, Literal

from tabloop.agents.base import AgentResult
from tabloop.agents.events import AgentEvent
from tabloop.agents.workflow import Workflow, WorkflowOptions
from tabloop.agents.workflow.flow import MAX_LISTED, IssueStatus
from tabloop.agents.workflow.thread import Thread
from tabloop.forges.address import RepoRef, linked_issue, with_saved_token
from tabloop.hosts import current_host
from tabloop.loop.events import Place
from tabloop.worker.dispatch import emit
from tabloop.worker.page_tools import ask_page

# More agents at once would only meet the provider's rate limit sooner.
_turns = asyncio.Semaphore(2)


async def listed(labels: list[str]) -> dict[str, Any]:
    """The saved repository's open issues."""
    place = _saved_place()
    issues = await Workflow(with_saved_token(place)).issues(labels)
    return {"place": place, "issues": issues, "complete": len(issues) < MAX_LISTED}


async def linked(text: str) -> dict[str, Any] | None:
    """The issue whose address `text` is, if it is one."""
    if not (found := linked_issue(text)):
        return None
    (ref, number), saved = found, _saved_place()
    # The saved place also names the branch to start from.
    place = saved if "repo" in saved and ref.same_repository(RepoRef.of(saved)) else ref.location
    return {"place": place, "issue": await status(place, number)}


async def status(place: Place, number: int) -> IssueStatus:
    return await Workflow(with_saved_token(place)).issue(number)


async def current_plan(place: Place, number: int) -> str | None:
    return await Workflow(with_saved_token(place)).current_plan(number)


async def save_plan(place: Place, number: int, text: str) -> None:
    await Workflow(with_saved_token(place)).save_plan(number, text)


async def discard(place: Place, number: int) -> None:
    await Workflow(with_saved_token(place)).discard(number)


async def work(
    place: Place,
    number: int,
    step: Literal["plan", "implement", "review", "publish", "fix_until_green"],
    max_cost: float | None,
) -> AgentResult:
    """Emits what it is `doing`, the `run` that does it, and lines of `text`."""
    flow = Workflow(
        with_saved_token(place), WorkflowOptions(approve=ask_page, on_event=_tell, max_cost=max_cost)
    )
    match step:
        case "plan":
            async with _turn("Planning"):
                return await flow.plan(number)
        case "implement":
            async with _turn("Implementing"):
                return await flow.implement(number, pause=True)
        case "review":  # The work is done, so this only gives its changes again.
            return await flow.implement(number, pause=True)
        case "publish":
            emit({"doing": "Opening the pull request"})
            result = await flow.publish(number)
            # Where the token may not open one, the result links to the page on which a person can.
            opened = result.success and (await Thread.read(flow.project, number)).pull
            return await _fix_until_green(flow, number) if opened else result
        case "fix_until_green":
            return await _fix_until_green(flow, number)


async def _fix_until_green(flow: Workflow, number: int) -> AgentResult:
    emit({"doing": "Waiting for CI"})
    result = await flow.fix_until_green(number)
    return replace(result, output="No check fails. It is ready for review.") if result.success else result


@asynccontextmanager
async def _turn(doing: str) -> AsyncIterator[None]:
    if _turns.locked():
        emit({"doing": "Queued"})
    async with _turns:
        emit({"doing": doing})
        yield


def _tell(event: AgentEvent) -> None:
    loop_event = event.metadata.get("event")
    if loop_event and loop_event.type == "run_start" and "parent" not in loop_event:
        emit({"run": loop_event.run})
    if event.content:
        emit({"text": event.content})


def _saved_place() -> dict[str, str]:
    return {name: value for name, value in current_host().saved_repository().items() if name != "auth"}
