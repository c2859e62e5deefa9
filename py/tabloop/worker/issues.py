"""What the Issues panel asks of the workflow. A `place` is a repository's config without its token."""

from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from typing import Any

from tabloop.agents.workflow import Workflow, WorkflowOptions
from tabloop.agents.workflow.claim import claimed, locked
from tabloop.agents.workflow.flow import MAX_LISTED
from tabloop.agents.workflow.issue_work import Step
from tabloop.agents.workflow.status import IssueStatus
from tabloop.errors import Offline, TabloopError
from tabloop.forges.address import RepoRef, linked_issue, with_saved_token
from tabloop.hosts import current_host
from tabloop.hosts.store import is_locked
from tabloop.loop.agent import AgentLoopGitHub
from tabloop.loop.events import Place
from tabloop.loop.runner import STOPPED_ANSWER
from tabloop.worker.page_tools import ask_page

_attended: set[str] = set()
"""The runs for which a call from this tab holds the issue's claim."""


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


async def save_plan(place: Place, number: int, text: str, before: str) -> str:
    return await Workflow(with_saved_token(place)).save_plan(number, text, before)


async def next_run(place: Place, number: int, step: Step, max_cost: float | None = None) -> dict[str, Any]:
    """The `run` for the page to open and perhaps to `drive`, with `more` to come. Or a `text` on why not."""
    options = WorkflowOptions(approve=ask_page, review=_in_the_changes_panel, max_cost=max_cost)
    flow = Workflow(with_saved_token(place), options)
    async with locked(flow.project, number):
        work = await flow.work_on(number)
        plans_only = step == "plan" or work.thread.is_question
        if (plans_only or work.thread.issue.state == "closed") and work.nothing_to_do(step):
            is_open = work.thread.issue.state == "open"
            text = "Nothing was said since the last comment. Add one first." if is_open else "It is closed."
            return {"run": None, "text": text}
        run = await work.next_run(step, again=True)
        is_plan = run.assignment.target["purpose"] == "plan"
        if run.is_answered and not is_plan:
            await work.reporter.report(run)
    return {"run": run.id, "drive": is_plan or not run.is_answered, "more": is_plan and not plans_only}


async def attend(run: AgentLoopGitHub, method: str, call: Callable[[], Awaitable[Any]]) -> Any:
    """Make a call that drives or commits an issue's run: under the issue's claim, and with a report after."""
    target, flow = run.config.target, Workflow(with_saved_token(run.home.location))
    assert target and target["issue"]

    async def call_and_report() -> Any:
        result = await call()
        try:
            await flow.report(
                run, result if method == "fix_until_green" and result != STOPPED_ANSWER else None
            )
        except TabloopError as error:
            if target["purpose"] == "plan":  # A plan is of use only once it is posted.
                raise
            await run.note(f"Issue #{target['issue']} was not told of this. {error}", "warning")
        return result

    if run.id in _attended:
        return await call() if method == "send" else await call_and_report()
    _attended.add(run.id)
    try:
        async with AsyncExitStack() as stack:
            try:
                await stack.enter_async_context(claimed(flow.project, target["issue"], to_commit=False))
            except Offline:
                # Work that is only staged can do without the claim, which its commit then takes.
                is_reviewed = run.commit_mode == "review" and target["purpose"] == "change"
                if not (is_reviewed and method in ("run", "send", "events")):
                    raise
                await stack.enter_async_context(locked(flow.project, target["issue"]))
            return await call_and_report()
    finally:
        _attended.discard(run.id)


async def was_cut_short(run: AgentLoopGitHub) -> bool:
    """Whether a tab closed while it held the issue's claim, and so perhaps before it could report."""
    assert run.issue
    project = Workflow(with_saved_token(run.home.location)).project
    is_free = not await is_locked(current_host().store, project.key("lock", run.issue))
    return is_free and await project.recall("claim", run.issue) is not None


async def _in_the_changes_panel(run: AgentLoopGitHub) -> None:
    """The page shows a run's changes by itself."""


def _saved_place() -> dict[str, str]:
    return {name: value for name, value in current_host().saved_repository().items() if name != "auth"}
