"""What the command line, the webhook, the tab and programs call."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

from tabloop.agents.base import AgentResult, BaseAgent
from tabloop.agents.native import saved_server
from tabloop.agents.workflow.claim import claimed
from tabloop.agents.workflow.project import Options, Project
from tabloop.agents.workflow.steps import Steps
from tabloop.agents.workflow.thread import PLAN_HEADING, Thread, reports_among
from tabloop.errors import Busy, NotFound, TabloopError
from tabloop.forges.records import Issue
from tabloop.hosts import current_host

MAX_LISTED = 100

_STATUS = {"plan": "planned", "answer": "answered", "unchanged": "answered", "done": "pull_request"}


@dataclass(frozen=True)
class IssueStatus:
    number: int
    title: str
    url: str
    labels: tuple[str, ...]
    status: str
    """new, planned, review, pull_request, answered or failed."""
    pr_url: str | None
    session_id: str | None
    """Of work that waits on this machine."""


class Workflow:
    """The issues of one repository. `config` is a file system's, and its branch is the base.

    Work that fails is a result too. Only failing to read the issue raises.
    """

    def __init__(self, config: Mapping[str, str], options: Options | None = None) -> None:
        self.project = Project(config, options or Options())

    async def issues(self, labels: Sequence[str] = ()) -> list[IssueStatus]:
        """The newest open issues."""
        issues, turns = await self.project.hub.issues(labels=labels, limit=MAX_LISTED), asyncio.Semaphore(6)

        async def status(issue: Issue) -> IssueStatus:
            async with turns:
                return await self._status(issue)

        return await asyncio.gather(*map(status, issues))

    async def issue(self, number: int) -> IssueStatus:
        return await self._status(await self.project.hub.issue(number))

    async def current_plan(self, number: int) -> str | None:
        return (await Thread.read(self.project, number)).plan

    async def save_plan(self, number: int, text: str) -> None:
        if not text.strip():
            raise TabloopError("The plan is empty. Write what should be done.")
        steps = await self._read(number)
        if report := steps.thread.latest("plan"):
            await self.project.hub.update_comment(
                report.comment.id, PLAN_HEADING + text, marker=report.comment.marker
            )
        else:
            await steps.report("plan", PLAN_HEADING + text)

    async def plan(self, number: int) -> AgentResult:
        if await self._awaits_review(number):  # Planning would reset the worktree that holds them.
            raise TabloopError(f"Changes for issue #{number} await review. Publish or discard them first.")
        return await self._do(number, Steps.plan, unless=Steps.already_planned)

    async def implement(self, number: int, *, pause: bool = False) -> AgentResult:
        """With `pause`, the changes wait for `publish`, and the checks for `fix_until_green`."""
        return await self._do(
            number, lambda steps: steps.implement(pause=pause), unless=Steps.already_implemented, pause=pause
        )

    async def publish(self, number: int, message: str | None = None) -> AgentResult:
        if not await self._awaits_review(number):
            raise NotFound(f"No changes for issue #{number} are waiting here. Implement it first.")
        return await self._do(number, lambda steps: steps.publish(message), Steps.already_implemented)

    async def fix_until_green(self, number: int) -> AgentResult:
        return await self._do(number, Steps.fix_until_green)

    async def discard(self, number: int) -> None:
        """Drop the changes that wait for review."""
        async with current_host().store.lock(self.project.key("lock", number)):
            if draft := await self.project.recall("draft", number):
                place = (await self._read(number)).job.place
                await place.open(draft["session_id"])
                for path in await place.changed_paths():
                    await place.undo(path)
                await self.project.note("draft", number, None)

    async def _do(
        self,
        number: int,
        step: Callable[[Steps], Awaitable[AgentResult]],
        unless: Callable[[Steps], AgentResult | None] = lambda _: None,
        pause: bool = False,
    ) -> AgentResult:
        steps = await self._read(number)
        # A claim that a killed run left here is cleared by taking it.
        if (done := unless(steps)) and not await self.project.recall("claim", number):
            return done
        try:
            async with claimed(self.project, number):
                steps = await self._read(number)  # Whoever had the claim before may have done it all.
                try:
                    return unless(steps) or await step(steps)
                except TabloopError as error:
                    return await steps.fail(error, keep_staged=pause)
        except Busy as error:
            return steps.job.result("claimed", str(error))

    async def _read(self, number: int) -> Steps:
        return Steps(self.project, await Thread.read(self.project, number))

    async def _awaits_review(self, number: int) -> bool:
        return (await self.project.recall("draft", number) or {}).get("summary") is not None

    async def _status(self, issue: Issue) -> IssueStatus:
        hub = self.project.hub
        # Without a token, no author can be checked, and requests are scarce.
        comments = await hub.comments(issue.number) if hub.api.http.has_key else []
        reports = await reports_among(self.project, comments)
        draft = await self.project.recall("draft", issue.number) or {}
        status = _STATUS.get(reports[-1].kind, "failed") if reports else "new"
        links = [
            re.search(r"https?://\S+", report.comment.body) for report in reports if report.kind == "done"
        ]
        return IssueStatus(
            *(issue.number, issue.title, issue.url, issue.labels),
            status="review" if await self._awaits_review(issue.number) else status,
            pr_url=links[-1][0] if links and links[-1] else None,
            session_id=draft.get("session_id"),
        )


async def handle_issue(repo: str, number: int, agent: BaseAgent | str | None = None) -> AgentResult:
    """Take an issue of OWNER/NAME to a green pull request, unattended. The token is the environment's."""
    try:
        return await Workflow(saved_server() | {"repo": repo}, Options(agent, unattended=True)).implement(
            number
        )
    except TabloopError as error:
        return AgentResult(success=False, error=str(error), metadata={"status": "failed", "kind": error.kind})


def parse_issue_url(text: str) -> tuple[dict[str, str], int] | None:
    """The config and the number for an issue's address, or None if `text` is something else."""
    found = re.fullmatch(r"(https?://\S+)/([\w.-]+)/([\w.-]+)/issues/(\d{1,12})/?([?#]\S*)?", text.strip())
    if not found:
        return None
    site, server = urlsplit(found[1]).netloc.lower().removeprefix("www."), saved_server()
    saved_site = urlsplit(server.get("api_url") or "https://api.github.com").netloc.lower()
    if saved_site not in (site, f"api.{site}"):  # A link never chooses where the token goes.
        if site != "github.com":
            raise TabloopError(
                f"That issue is on {site}, and the saved token is for {saved_site}. Set it up first."
            )
        server = {}
    return server | {"owner": found[2], "repo": found[3]}, int(found[4])
