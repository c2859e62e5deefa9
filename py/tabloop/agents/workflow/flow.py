"""The workflow's entry, for the command line, the webhook, the tab and programs."""

import asyncio
import re
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress

from tabloop.agents.base import AgentResult, BaseAgent
from tabloop.agents.workflow.claim import claimed
from tabloop.agents.workflow.issue_work import IssueWork, Step
from tabloop.agents.workflow.project import Project, WorkflowOptions
from tabloop.agents.workflow.reports import Reporter
from tabloop.agents.workflow.status import IssueStatus, status_of
from tabloop.agents.workflow.thread import Thread, issue_numbered, reports_among
from tabloop.errors import Busy, NotFound, TabloopError
from tabloop.forges.address import on_saved_server
from tabloop.forges.records import Issue
from tabloop.loop.agent import AgentLoopGitHub

MAX_LISTED = 100


class Workflow:
    """Plans and implements one repository's issues. `config` is a file system's, naming the base branch.

    Failed work is returned as a result. Only a failure to read or to claim the issue raises.
    """

    def __init__(self, config: Mapping[str, str], options: WorkflowOptions | None = None) -> None:
        self.project = Project(config, options or WorkflowOptions())

    async def issues(self, labels: Sequence[str] = ()) -> list[IssueStatus]:
        """The newest open issues."""
        issues = await self.project.collaboration.issues(labels=labels, limit=MAX_LISTED)
        turns = asyncio.Semaphore(6)

        async def status(issue: Issue) -> IssueStatus:
            async with turns:
                return await status_of(self.project, issue)

        return await asyncio.gather(*map(status, issues))

    async def issue(self, number: int) -> IssueStatus:
        return await status_of(self.project, await issue_numbered(self.project.collaboration, number))

    async def issue_behind(self, pull_number: int) -> int | None:
        """The issue for which tabloop opened that pull request, if it did."""
        collaboration = self.project.collaboration
        head = (await collaboration.pull_request(pull_number)).head
        if not (named := re.match(r"issue-(\d{1,12})-", head)):
            return None
        with suppress(NotFound):  # People name their branches like that too.
            number = int(named[1])
            reports = await reports_among(collaboration, number, await collaboration.comments(number))
            if any(report.head == head for report in reports):
                return number
        return None

    async def current_plan(self, number: int) -> str | None:
        return (await Thread.read(self.project, number)).plan

    async def save_plan(self, number: int, text: str, before: str) -> str:
        return await (await self._reporter(number)).save_plan(text, before)

    async def plan(self, number: int) -> AgentResult:
        return await self._do(number, "plan")

    async def implement(self, number: int) -> AgentResult:
        return await self._do(number, "implement")

    async def work_on(self, number: int) -> IssueWork:
        return IssueWork(self.project, await Thread.read(self.project, number))

    @asynccontextmanager
    async def attending(self, run: AgentLoopGitHub) -> AsyncIterator[None]:
        """For an issue's run that a person drives: hold the claim, then report what the block did."""
        target = run.config.target
        assert target and target["issue"]
        async with claimed(self.project, target["issue"], to_commit=target["purpose"] == "change"):
            yield
            await self.report(run)

    async def report(self, run: AgentLoopGitHub, verdict: str | None = None) -> None:
        """Say on the issue what the run has done, and what came of its checks."""
        target = run.config.target
        assert target and target["issue"]
        await self._prefer(run, target["purpose"], target["issue"])
        reporter = await self._reporter(target["issue"])
        await reporter.report(run)
        if verdict:
            await reporter.report_checks(run, verdict)

    async def _prefer(self, run: AgentLoopGitHub, purpose: str, number: int) -> None:
        """Of the issue's run and its forks, the one that a person worked on last is the one to go on with."""
        noted = await self.project.recall(purpose, number)
        if noted and noted["run"] != run.id:
            other = await self.project.latest_run(purpose, number)
            if other is None or other.events[0].time == run.log[0].time:
                await self.project.note(purpose, number, noted | {"run": run.id})

    async def _reporter(self, number: int) -> Reporter:
        return Reporter(self.project, await Thread.read(self.project, number))

    async def _do(self, number: int, step: Step) -> AgentResult:
        """Carry out the step while holding the issue's claim, if it is due."""
        work = await self.work_on(number)
        # Return early only if no claim is stored. A killed run's claim is cleared by taking it again.
        if (reason := work.nothing_to_do(step)) and not await self.project.recall("claim", number):
            return _idle(work, "already_done", reason)
        try:
            async with claimed(self.project, number, to_commit=step == "implement"):
                work = await self.work_on(number)  # Read again: the last holder may have finished.
                reason = work.nothing_to_do(step)
                return _idle(work, "already_done", reason) if reason else await work.carry_out(step)
        except Busy as error:
            return _idle(work, "claimed", str(error))


def _idle(work: IssueWork, status: str, reason: str) -> AgentResult:
    pull = work.thread.pull
    branch = pull.head.rpartition(":")[2] if pull else None
    return AgentResult(
        True, reason, branch_name=branch, pr_url=work.thread.pr_url, metadata={"status": status}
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
