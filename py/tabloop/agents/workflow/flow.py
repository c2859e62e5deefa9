"""The workflow's entry, for the command line, the webhook, the tab and programs."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from tabloop.agents.base import AgentResult, BaseAgent
from tabloop.agents.workflow.claim import claimed
from tabloop.agents.workflow.issue_steps import IssueSteps
from tabloop.agents.workflow.project import Project, WorkflowOptions
from tabloop.agents.workflow.thread import PLAN_HEADING, Thread, reports_among
from tabloop.errors import Busy, NotFound, TabloopError
from tabloop.forges.address import on_saved_server
from tabloop.forges.records import Issue
from tabloop.hosts import current_host

MAX_LISTED = 100

_STATUS = {"plan": "planned", "answer": "answered", "unchanged": "answered", "done": "pull_request"}


@dataclass(frozen=True)
class IssueStatus:
    """An issue, and how far the work on it has come."""

    number: int
    title: str
    url: str
    labels: tuple[str, ...]
    status: str
    """new, planned, review, pull_request, answered or failed."""
    pr_url: str | None
    session_id: str | None
    """The agent's session, if unpublished work is stored on this machine."""


class Workflow:
    """Plans and implements one repository's issues. `config` is a file system's, naming the base branch.

    Failed work is returned as a result. Only a failure to read the issue raises.
    """

    def __init__(self, config: Mapping[str, str], options: WorkflowOptions | None = None) -> None:
        self.project = Project(config, options or WorkflowOptions())

    async def issues(self, labels: Sequence[str] = ()) -> list[IssueStatus]:
        """The newest open issues."""
        issues, turns = (
            await self.project.collaboration.issues(labels=labels, limit=MAX_LISTED),
            asyncio.Semaphore(6),
        )

        async def status(issue: Issue) -> IssueStatus:
            async with turns:
                return await self._status(issue)

        return await asyncio.gather(*map(status, issues))

    async def issue(self, number: int) -> IssueStatus:
        return await self._status(await self.project.collaboration.issue(number))

    async def issue_behind(self, pull_number: int) -> int | None:
        """The issue for which tabloop opened that pull request, if it did."""
        collaboration = self.project.collaboration
        head = (await collaboration.pull_request(pull_number)).head
        if not (named := re.match(r"issue-(\d{1,12})-", head)):
            return None
        with suppress(NotFound):  # People name their branches like that too.
            reports = await reports_among(self.project, await collaboration.comments(int(named[1])))
            if any(report.head == head for report in reports):
                return int(named[1])
        return None

    async def current_plan(self, number: int) -> str | None:
        return (await Thread.read(self.project, number)).plan

    async def save_plan(self, number: int, text: str) -> None:
        if not text.strip():
            raise TabloopError("The plan is empty. Write what should be done.")
        steps = await self._read(number)
        if report := steps.thread.latest("plan"):
            await self.project.collaboration.update_comment(
                report.comment.id, PLAN_HEADING + text, marker=report.comment.marker
            )
        else:
            await steps.report("plan", PLAN_HEADING + text)

    async def plan(self, number: int) -> AgentResult:
        if await self._awaits_review(number):  # Planning would reset the worktree that holds them.
            raise TabloopError(f"Changes for issue #{number} await review. Publish or discard them first.")
        return await self._do(number, IssueSteps.plan, unless=IssueSteps.already_planned, to_commit=False)

    async def implement(self, number: int, *, pause: bool = False) -> AgentResult:
        """With `pause`, the changes wait for `publish`, and the checks for `fix_until_green`."""
        step = partial(IssueSteps.implement, pause=pause)
        return await self._do(number, step, unless=IssueSteps.already_implemented, keep_staged=pause)

    async def publish(self, number: int, message: str | None = None) -> AgentResult:
        if not await self._awaits_review(number):
            raise NotFound(f"No changes for issue #{number} are waiting here. Implement it first.")
        step = partial(IssueSteps.publish, message=message)
        return await self._do(number, step, unless=IssueSteps.already_implemented)

    async def fix_until_green(self, number: int) -> AgentResult:
        return await self._do(number, IssueSteps.fix_until_green)

    async def discard(self, number: int) -> None:
        """Drop the changes that wait for review."""
        async with current_host().store.lock(self.project.key("lock", number)):
            if progress := await self.project.recall("draft", number):
                working_copy = (await self._read(number)).job.working_copy
                await working_copy.open(progress["session_id"])
                for path in await working_copy.changed_paths():
                    await working_copy.undo(path)
                await self.project.note("draft", number, None)

    async def _do(
        self,
        number: int,
        step: Callable[[IssueSteps], Awaitable[AgentResult]],
        *,
        unless: Callable[[IssueSteps], AgentResult | None] = lambda _: None,
        to_commit: bool = True,
        keep_staged: bool = False,
    ) -> AgentResult:
        """Run `step` while holding the issue's claim. If `unless` gives a result, return that instead."""
        steps = await self._read(number)
        # Return early only if no claim is stored. A killed run's claim is cleared by taking it again.
        if (done := unless(steps)) and not await self.project.recall("claim", number):
            return done
        try:
            async with claimed(self.project, number, to_commit=to_commit):
                steps = await self._read(number)  # Read again: the last holder may have finished.
                try:
                    return unless(steps) or await step(steps)
                except TabloopError as error:
                    return await steps.fail(error, keep_staged=keep_staged)
        except Busy as error:
            return steps.job.result("claimed", str(error))

    async def _read(self, number: int) -> IssueSteps:
        return IssueSteps(self.project, await Thread.read(self.project, number))

    async def _awaits_review(self, number: int) -> bool:
        return (await self.project.recall("draft", number) or {}).get("summary") is not None

    async def _status(self, issue: Issue) -> IssueStatus:
        collaboration = self.project.collaboration
        # Skip the comments without a token: authors cannot be verified, and the rate limit is low.
        comments = await collaboration.comments(issue.number) if collaboration.api.http.has_key else []
        reports = await reports_among(self.project, comments)
        progress = await self.project.recall("draft", issue.number) or {}
        status = _STATUS.get(reports[-1].kind, "failed") if reports else "new"
        done = [report.comment.body for report in reports if report.kind == "done"]
        link = re.search(r"https?://\S+", done[-1]) if done else None
        return IssueStatus(
            number=issue.number,
            title=issue.title,
            url=issue.url,
            labels=issue.labels,
            status="review" if await self._awaits_review(issue.number) else status,
            pr_url=link[0] if link else None,
            session_id=progress.get("session_id"),
        )


async def handle_issue(repo: str, number: int, agent: BaseAgent | str | None = None) -> AgentResult:
    """Take an issue of OWNER/NAME to a green pull request, unattended. The token is the environment's."""
    try:
        if not str(number).isdecimal():
            raise TabloopError(f"{number!r} is not an issue's number. Give a whole number, such as 12.")
        flow = Workflow(on_saved_server(repo), WorkflowOptions(agent, unattended=True))
        return await flow.implement(int(number))
    except TabloopError as error:
        return AgentResult(success=False, error=str(error), metadata={"status": "failed", "kind": error.kind})
