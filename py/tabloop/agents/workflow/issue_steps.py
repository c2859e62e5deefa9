"""The steps for one issue: plan, implement, publish and report. Each is safe to repeat or to interrupt."""

import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field

from tabloop.agents.base import AgentResult
from tabloop.agents.native import TabloopAgent
from tabloop.agents.workflow import ci
from tabloop.agents.workflow.job import Job
from tabloop.agents.workflow.policy import has_label
from tabloop.agents.workflow.project import Project
from tabloop.agents.workflow.thread import PLAN_HEADING, Kind, Position, Thread, marker
from tabloop.agents.workflow.working_copy import SetAside
from tabloop.errors import NotFound, TabloopError
from tabloop.fs.diff import change
from tabloop.hosts.secrets import redact
from tabloop.text import paragraphs


@dataclass
class IssueProgress:
    """Unpublished work on an issue, stored on this machine under the name "draft"."""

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
        """A commit trailer that identifies this work, so that any machine can tell that it was pushed."""
        return f"Tabloop-Read-To: {str(self.position).rstrip('/')}"


class IssueSteps:
    """Carries out the workflow's steps on one issue, given its thread as it was read."""

    def __init__(self, project: Project, thread: Thread) -> None:
        self.project, self.thread, self.number = project, thread, thread.issue.number
        self.job = Job(project, f"issue-{self.number}", thread.head, self.number, thread.issue.labels)
        if isinstance(self.job.agent, TabloopAgent):
            self.job.agent.config["title"] = f"#{self.number}: {thread.issue.title}"
        self.is_question = has_label(thread.issue.labels, "question")
        self.progress: IssueProgress | None = None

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
        if self.thread.dealt_with("done", "unchanged"):
            return await self.fix_until_green()
        progress = await self._open_progress()
        if progress.summary is None:
            progress.summary = await self._change(progress)
            await self._save(progress)
        if pause and (paths := await self.job.enforce_policy()):
            await self._save(progress)
            changes = [change(path, *await self.job.working_copy.versions(path)) for path in paths]
            return self.job.result("review", progress.summary, changes=changes)
        published = await self._publish(progress)
        return published if pause or not published.pr_url else await self.fix_until_green()

    async def publish(self, message: str | None) -> AgentResult:
        return await self._publish(await self._open_progress(), message)

    async def fix_until_green(self) -> AgentResult:
        if not (pull := self.thread.pull):
            raise NotFound(f"Issue #{self.number} has no pull request yet. Implement it first.")
        await ci.fix_until_green(self.job, pull, self.thread.for_agent())
        return self.job.result(
            "pull_request", (self.progress and self.progress.summary) or "", pr_url=pull.url
        )

    async def fail(self, error: TabloopError, *, keep_staged: bool) -> AgentResult:
        """Comment on the issue with the cause. Partial work is committed, unless `keep_staged`."""
        job, errors = self.job, [error]
        try:
            if not keep_staged:
                await job.keep_unfinished(f"#{self.number}", error)
        except TabloopError as second_error:
            errors.append(second_error)
        with suppress(TabloopError):  # Keep the stored progress only if changes remain.
            if self.progress and not await job.working_copy.changed_paths():
                await self.project.note("draft", self.number, None)
        lines = [redact(str(each)) for each in errors]
        if job.working_copy.tip and not isinstance(errors[-1], SetAside):
            lines.append(f"The work so far is on the branch `{job.working_copy.branch}`.")
        reason = paragraphs(*lines, job.refusals())
        with suppress(TabloopError):
            await self.report("failed", paragraphs("The work on this issue failed.", reason, job.account()))
        return job.result("failed", reason, pr_url=self.thread.pr_url, kind=error.kind)

    async def report(self, kind: Kind, text: str, position: Position | None = None) -> None:
        """Post a comment, or update the one of the same kind for the same position in the thread."""
        collaboration, mark = (
            self.project.collaboration,
            marker(kind, position or self.thread.position, self.job.working_copy.head),
        )
        if earlier := await collaboration.find_comment(self.number, mark):
            await collaboration.update_comment(earlier.id, text, marker=mark)
        else:
            await collaboration.post_comment(self.number, text, marker=mark)

    async def _open_progress(self) -> IssueProgress:
        """Resume the stored work if it is still valid, or start afresh, and open the working copy."""
        job, fresh = self.job, IssueProgress(self.job.agent.name, self.thread.position)
        progress = await self._unfinished_progress() or fresh
        await job.working_copy.open(progress.session_id)
        if (
            progress.session_id and job.working_copy.session_id is None
        ):  # Its run or worktree has been deleted.
            progress = fresh
        if progress.summary is None:
            progress.summary = self._committed_summary(progress)
        job.session_id, job.costs, job.left_out = progress.session_id, progress.costs[:], progress.left_out
        job.started -= progress.seconds
        self.progress = progress
        return progress

    async def _unfinished_progress(self) -> IssueProgress | None:
        if not (noted := await self.project.recall("draft", self.number)):
            return None
        progress = IssueProgress(position=Position(*noted.pop("position")), **noted)
        if progress.agent != self.job.agent.name or self.thread.dealt_with("done", up_to=progress.position):
            return None
        # Newer comments invalidate only unfinished work. Otherwise the next run handles them.
        return progress if progress.summary is not None or progress.position == self.thread.position else None

    async def _change(self, progress: IssueProgress) -> str:
        plan = self.thread.plan
        if plan is None:
            plan = (await self.plan()).output
            await self.job.working_copy.open()
        return await self.job.change(self.thread.for_agent(), plan, on_start=lambda: self._save(progress))

    async def _publish(self, progress: IssueProgress, message: str | None = None) -> AgentResult:
        job, summary = self.job, progress.summary or ""
        changed = await self._commit(progress, message)
        if not changed and job.left_out:
            raise TabloopError("None of the agent's changes are allowed.")
        details = paragraphs(summary, job.refusals())
        if changed or (
            job.working_copy.tip and not self.thread.pull
        ):  # An earlier try may have made the branch.
            pull = await job.propose(self.thread.issue.title, f"Closes #{self.number}\n\n{summary}")
            self.thread.pull = pull
            link = f"Pull request: {pull.url}" if pull.number else f"Open the pull request: {pull.url}"
            await self.report("done", paragraphs(link, details, job.account()), progress.position)
            result = job.result("pull_request", summary, pr_url=pull.url, awaits_checks=bool(pull.number))
        else:
            text = paragraphs("No change was needed.", details, job.account())
            await self.report("unchanged", text, progress.position)
            result = job.result("unchanged", summary)
        await self.project.note("draft", self.number, None)
        return result

    async def _commit(self, progress: IssueProgress, message: str | None) -> bool:
        """Commit the work unless that was done already. False if it changes nothing."""
        if self._committed_summary(progress) is not None:
            return True
        subject = "Address the feedback" if self.thread.pull else self.thread.issue.title
        message = message or paragraphs(f"{subject} (#{self.number})", progress.summary or "")
        return await self.job.commit(message, progress.trailer)

    async def _save(self, progress: IssueProgress) -> None:
        progress.session_id, progress.costs = self.job.working_copy.session_id, self.job.costs[:]
        progress.seconds = time.time() - self.job.started
        await self.project.note("draft", self.number, asdict(progress))

    def _committed_summary(self, progress: IssueProgress) -> str | None:
        """The body of the branch's newest commit, if it ends with the trailer of `progress`."""
        message = self.job.working_copy.tip.message.strip() if self.job.working_copy.tip else ""
        if not message.endswith(f"\n{progress.trailer}"):
            return None
        return message.partition("\n")[2].removesuffix(progress.trailer).strip()

    def _awaits_checks(self) -> bool:
        """Whether the open pull request has yet to pass CI.

        A draft has not passed. One that was marked ready earlier has failed if a failure was reported.
        """
        pull = self.thread.pull
        return bool(pull and pull.state == "open" and (pull.draft or self.thread.dealt_with("failed")))

    def _closed(self) -> AgentResult | None:
        if self.thread.issue.state != "closed":
            return None
        return self.job.result("already_done", "The issue is closed.", pr_url=self.thread.pr_url)
