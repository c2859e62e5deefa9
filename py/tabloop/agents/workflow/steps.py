"""The steps for one issue. Each is safe to repeat, and to cut short at any point."""

import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field

from tabloop.agents.base import AgentResult
from tabloop.agents.workflow import checks
from tabloop.agents.workflow.job import Job
from tabloop.agents.workflow.limits import has_label
from tabloop.agents.workflow.project import Project
from tabloop.agents.workflow.thread import PLAN_HEADING, Kind, Position, Thread, marker
from tabloop.errors import Conflict, NotFound, TabloopError
from tabloop.forges.base import Commit
from tabloop.fs.diff import change
from tabloop.hosts.secrets import redact


@dataclass
class Draft:
    """Work that this machine has begun and not yet reported."""

    agent: str
    position: Position
    session_id: str | None = None
    summary: str | None = None
    """None until the agent has finished."""
    costs: list[float | None] = field(default_factory=list)
    seconds: float = 0.0
    left_out: dict[str, str] = field(default_factory=dict)

    @property
    def trailer(self) -> str:
        """In the commit, so that any machine can tell that only the pull request or comment is missing."""
        return f"Tabloop-Read-To: {str(self.position).rstrip('/')}"


class Steps:
    def __init__(self, project: Project, thread: Thread) -> None:
        self.project, self.thread, self.number = project, thread, thread.issue.number
        self.job = Job(project, f"issue-{self.number}", thread.head, self.number, thread.issue.labels)
        self.is_question = has_label(thread.issue.labels, "question")
        self.draft: Draft | None = None

    def already_planned(self) -> AgentResult | None:
        if report := self.thread.dealt_with("answer" if self.is_question else "plan"):
            return self.job.result("already_done", report.comment.body.removeprefix(PLAN_HEADING))
        return self._closed()

    def already_implemented(self) -> AgentResult | None:
        if self.is_question:
            return self.already_planned()
        if self.thread.dealt_with("done", "unchanged") and not self._awaits_checks():
            return self.job.result("already_done", "The work is already done.", pr_url=self.thread.pr_url)
        return self._closed()

    async def plan(self) -> AgentResult:
        text = await self.job.study(self.thread.for_agent())
        if self.is_question:
            await self.report("answer", text)
            return self.job.result("answered", text)
        await self.report("plan", PLAN_HEADING + text)
        return self.job.result("planned", text)

    async def implement(self, *, pause: bool) -> AgentResult:
        if self.is_question:
            return await self.plan()
        if not self.thread.dealt_with("done", "unchanged"):
            draft = await self._open_draft()
            if draft.summary is None and (tip := self._commit_of(draft)):
                draft.summary = tip.message.strip().partition("\n")[2].removesuffix(draft.trailer).strip()
            if draft.summary is None:
                await self._change(draft)
            if pause and (paths := await self.job.enforce_limits()):
                await self._save(draft)
                changes = [change(path, *await self.job.place.versions(path)) for path in paths]
                return self.job.result("review", draft.summary or "", changes=changes)
            published = await self._publish(draft)
            if pause or not published.pr_url:
                return published
        return await self.fix_until_green()

    async def publish(self, message: str | None) -> AgentResult:
        return await self._publish(await self._open_draft(), message)

    async def fix_until_green(self) -> AgentResult:
        if not (pull := self.thread.pull):
            raise NotFound(f"Issue #{self.number} has no pull request yet. Implement it first.")
        await checks.fix_until_green(self.job, pull, self.thread.for_agent())
        return self.job.result("pull_request", (self.draft and self.draft.summary) or "", pr_url=pull.url)

    async def fail(self, error: TabloopError, *, keep_staged: bool) -> AgentResult:
        """Keep the work, on the branch unless a person is to review it first, and tell the issue why."""
        job, lines = self.job, [redact(str(error))]
        with suppress(TabloopError):  # Then it stays where it is, and the next try goes on from there.
            if not keep_staged:
                await job.keep_unfinished(f"#{self.number}", error)
            nobody_to_settle_it = isinstance(error, Conflict) and self.project.options.approve is None
            if self.draft and (nobody_to_settle_it or not await job.place.changed_paths()):
                await self.project.note("draft", self.number, None)
        if job.place.tip:
            lines.append(f"The work so far is on the branch `{job.place.branch}`.")
        reason = "\n\n".join(filter(None, [*lines, job.refusals()]))
        with suppress(TabloopError):
            await self.report("failed", f"The work on this issue failed.\n\n{reason}\n\n{job.account()}")
        return job.result("failed", reason, pr_url=self.thread.pr_url, kind=error.kind)

    async def report(self, kind: Kind, text: str, position: Position | None = None) -> None:
        """One comment for each kind and point in the conversation. A second try rewrites the first."""
        hub, mark = self.project.hub, marker(kind, position or self.thread.position, self.job.place.head)
        if earlier := await hub.find_comment(self.number, mark):
            await hub.update_comment(earlier.id, text, marker=mark)
        else:
            await hub.post_comment(self.number, text, marker=mark)

    async def _open_draft(self) -> Draft:
        job, draft = self.job, Draft(self.job.agent.name, self.thread.position)
        if noted := await self.project.recall("draft", self.number):
            noted["position"] = Position(*noted["position"])
            old = Draft(**noted)
            # Finished work is published even if more has been said since. That is for the next round.
            current = old.summary is not None or old.position == draft.position
            reported = self.thread.dealt_with("done", up_to=old.position)
            if current and old.agent == draft.agent and not reported:
                draft = old
        await job.place.open(draft.session_id)
        if draft.session_id and job.place.session_id is None:  # Its run or worktree has been deleted.
            draft = Draft(job.agent.name, self.thread.position)
        job.session_id, job.costs, job.left_out = draft.session_id, draft.costs[:], draft.left_out
        job.started -= draft.seconds
        self.draft = draft
        return draft

    async def _change(self, draft: Draft) -> None:
        plan = self.thread.plan
        if plan is None:
            plan = (await self.plan()).output
            await self.job.place.open()
        draft.summary = await self.job.change(self.thread.for_agent(), plan, lambda: self._save(draft))
        await self._save(draft)

    async def _publish(self, draft: Draft, message: str | None = None) -> AgentResult:
        job, issue, summary = self.job, self.thread.issue, draft.summary or ""
        subject = "Address the feedback" if self.thread.pull else issue.title
        changed = self._commit_of(draft) or await job.commit(
            message or f"{subject} (#{self.number})\n\n{summary}", draft.trailer
        )
        if not changed and job.left_out:
            raise TabloopError("None of the agent's changes are allowed.")
        kind: Kind
        if changed or (job.place.tip and not self.thread.pull):
            pull = self.thread.pull = await job.propose(issue.title, f"Closes #{self.number}\n\n{summary}")
            opening = f"Pull request: {pull.url}" if pull.number else f"Open the pull request: {pull.url}"
            kind, result = "done", job.result("pull_request", summary, pr_url=pull.url)
        else:
            opening, kind, result = "No change was needed.", "unchanged", job.result("unchanged", summary)
        text = "\n\n".join(filter(None, [opening, summary, job.refusals(), job.account()]))
        await self.report(kind, text, draft.position)
        await self.project.note("draft", self.number, None)
        return result

    async def _save(self, draft: Draft) -> None:
        draft.session_id, draft.costs = self.job.place.session_id, self.job.costs[:]
        draft.seconds = time.time() - self.job.started
        await self.project.note("draft", self.number, asdict(draft))

    def _commit_of(self, draft: Draft) -> Commit | None:
        tip = self.job.place.tip
        return tip if tip and tip.message.strip().endswith(f"\n{draft.trailer}") else None

    def _awaits_checks(self) -> bool:
        pull = self.thread.pull
        return pull is not None and pull.state == "open" and pull.draft

    def _closed(self) -> AgentResult | None:
        if self.thread.issue.state != "closed":
            return None
        return self.job.result("already_done", "The issue is closed.", pr_url=self.thread.pr_url)
