"""What the Issues panel asks of the workflow. A `place` is a repository's config without its token."""

import asyncio
from collections.abc import Mapping
from typing import Any, Literal

from tabloop.agents.base import AgentEvent, AgentResult
from tabloop.agents.native import saved_server
from tabloop.agents.workflow import Options, Workflow, parse_issue_url
from tabloop.agents.workflow.flow import MAX_LISTED, IssueStatus
from tabloop.fs import GitHubFileSystem
from tabloop.fs.address import normalise_config
from tabloop.hosts import current_host
from tabloop.worker.dispatch import emit, operation
from tabloop.worker.mcp import saved_toolboxes
from tabloop.worker.page_tools import ask_page

Place = Mapping[str, str]

# More agents at once would only meet the provider's rate limit sooner.
_turns = asyncio.Semaphore(2)


@operation
async def listed(labels: list[str]) -> dict[str, Any]:
    """The saved repository's open issues."""
    place = _saved_place()
    issues = await Workflow(_config(place)).issues(labels)
    return {"place": place, "issues": issues, "complete": len(issues) < MAX_LISTED}


@operation
async def linked(text: str) -> dict[str, Any] | None:
    """The issue whose address `text` is, if it is one."""
    if not (found := parse_issue_url(text)):
        return None
    config, number = found
    place = _without_token(config)
    if current_host().saved_repository() and _identity(place) == _identity(_saved_place()):
        place = _saved_place()  # which names the branch to start from
    return {"place": place, "issue": await status(place, number)}


@operation
async def status(place: Place, number: int) -> IssueStatus:
    return await Workflow(_config(place)).issue(number)


@operation
async def current_plan(place: Place, number: int) -> str | None:
    return await Workflow(_config(place)).current_plan(number)


@operation
async def save_plan(place: Place, number: int, text: str) -> None:
    await Workflow(_config(place)).save_plan(number, text)


@operation
async def discard(place: Place, number: int) -> None:
    await Workflow(_config(place)).discard(number)


@operation
async def work(
    place: Place,
    number: int,
    step: Literal["plan", "implement", "review", "publish", "fix_until_green"],
    max_cost: float | None,
) -> AgentResult:
    """Emits `queued`, `run` and `text` as it goes. Planning and implementing wait their turn."""
    config = _config(place)
    toolboxes = saved_toolboxes(GitHubFileSystem(config))
    flow = Workflow(config, Options(approve=ask_page, on_event=_tell, max_cost=max_cost, toolboxes=toolboxes))
    match step:
        case "review":  # The work is done, so this only gives its changes again.
            return await flow.implement(number, pause=True)
        case "publish":
            return await flow.publish(number)
        case "fix_until_green":
            return await flow.fix_until_green(number)
    if _turns.locked():
        emit({"queued": True})
    async with _turns:
        emit({"queued": False})
        return await (flow.plan(number) if step == "plan" else flow.implement(number, pause=True))


def _tell(event: AgentEvent) -> None:
    loop_event = event.metadata.get("event")
    if loop_event and loop_event.type == "run_start" and "parent" not in loop_event:
        emit({"run": loop_event.run})
    if event.content:
        emit({"text": event.content})


def _config(place: Place) -> dict[str, str]:
    """The saved token goes to its own server and no other."""
    server = saved_server()
    return {**server, **place} if server.get("api_url") == place.get("api_url") else dict(place)


def _saved_place() -> dict[str, str]:
    return _without_token(current_host().saved_repository())


def _without_token(config: Place) -> dict[str, str]:
    return {name: value for name, value in config.items() if name != "auth"}


def _identity(place: Place) -> list[str]:
    config = normalise_config(place)
    return [config.get(name, "").lower() for name in ("api_url", "owner", "repo")]
