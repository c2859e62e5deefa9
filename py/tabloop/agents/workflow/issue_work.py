"""Which run comes next for an issue, and seeing it through. Each step is safe to repeat or to interrupt."""

from contextlib import suppress
from dataclasses import replace
from typing import Literal

from tabloop.agents.base import AgentResult
from tabloop.agents.prompted import follow_plan
from tabloop.agents.workflow.project import Assignment, NotReady, Project
from tabloop.agents.workflow.reports import Reporter
from tabloop.agents.workflow.run import WorkflowRun, base_of, require_ready
from tabloop.agents.workflow.thread import Thread
from tabloop.errors import Conflict, Denied, NeedsReview, TabloopError
from tabloop.hosts.secrets import redact
from tabloop.loop.feedback import Position, ask_to_take_up
from tabloop.loop.wording import list_left_out, split_trailer
from tabloop.text import paragraphs

Step = Literal["plan", "implement"]

ALREADY_DONE = "The work is already done."
WAITING = "Changes wait for your review. Run `tabloop implement` at a terminal to see them, or pass --yes."


class IssueWork:
    """The work on one issue, given its thread as it was read."""

    def __init__(self, project: Project, thread: Thread) -> None:
        self.project, self.thread, self.number = project, thread, thread.issue.number
        self.reporter, self.agent = Reporter(project, thread), project.agent()
        self.run: WorkflowRun | None = None
        """The last that `next_run` gave."""

    def nothing_to_do(self, step: Step) -> str | None:
        """Why the step is not due, if it is not."""
        thread, pull = self.thread, self.thread.pull
        if step == "plan" or thread.is_question:
            if report := thread.dealt_with("answer" if thread.is_question else "plan"):
                return report.text
        elif thread.dealt_with("done", "unchanged") and not self._awaits_forge():
            if pull and pull.state != "open":
                return f"Pull request #{pull.number} was {pull.state}. For more work, comment on the issue."
            return ALREADY_DONE
        return "The issue is closed." if thread.issue.state == "closed" else None

    async def next_run(self, step: Step, again: bool = False) -> WorkflowRun:
        """The stored run that the step goes on with, or a new one: to implement, first a plan.

        With `again`, work that has ended without an open pull request is done anew.
        """
        await self._take_earlier_draft()
        thread = self.thread
        if step == "plan" or thread.is_question:
            self.run = await self._plan_run()
        elif run := await self._stored_change(again):
            self.run = run
        elif thread.plan is None and not thread.latest("done", "unchanged"):
            self.run = await self._plan_run()
        else:
            self.run = await self._new_change(again)
        return self.run

    async def carry_out(self, step: Step) -> AgentResult:
        """Take the step to its end. A failure is the result."""
        try:
            return await self._carry_out(step)
        except TabloopError as error:
            return await self._fail(error)

    async def _carry_out(self, step: Step) -> AgentResult:
        run, options = await self.next_run(step), self.project.options
        if run.assignment.target["purpose"] == "plan":
            text = await run.finish()
            await self.reporter.report(run)
            if step == "plan" or self.thread.is_question:
                return await self._result(run, "answered" if self.thread.is_question else "planned", text)
            run = await self.next_run(step)
        if options.yes:
            run.commit_mode = "end"
        if run.commit_mode == "review" and not options.review:
            return await self._result(run, "review", WAITING)
        summary = await run.finish()
        if run.state.files.get("staged"):
            await self._commit(run)
        request = run.state.request
        if run.state.files.get("staged"):
            return await self._result(run, "review", "The changes wait for your review.")
        if request.outcome == "discarded":
            return await self._result(run, "discarded", "The changes were discarded.")
        if request.left_out and not request.outcome:
            raise TabloopError("None of the agent's changes are allowed.")
        await self.reporter.report(run)
        if self.thread.open_pull and (request.outcome or self._awaits_forge()):
            verdict = await run.make_green()
            await self.reporter.report_checks(run, verdict)
            summary = paragraphs(summary, verdict)
        elif not (run.state.proposal and run.lacks_pull_request):
            return await self._result(run, "unchanged", summary or ALREADY_DONE)
        return await self._result(run, "pull_request", summary)

    async def _commit(self, run: WorkflowRun) -> None:
        review = self.project.options.review
        await run.enforce_policy()
        if review and (run.commit_mode == "review" or run.state.request.is_fix):
            await review(run)
        else:
            await run.commit()

    async def _fail(self, error: TabloopError) -> AgentResult:
        """Keep what can be kept, and say why on the issue, unless it concerns the user alone."""
        if not (run := self.run):
            metadata = {"status": "failed", "kind": error.kind}
            return AgentResult(False, error=str(error), pr_url=self.thread.pr_url, metadata=metadata)
        try:
            kept = await run.keep_work(f"#{self.number}", error)
        except TabloopError as second_error:
            kept = str(second_error)
        state, purpose = run.state, run.assignment.target["purpose"]
        is_pushed = state.proposal and purpose == "change" and not kept
        reason = paragraphs(
            "" if kept and isinstance(error, Conflict) else str(error),
            f"The work so far is on the branch `{run.target_branch}`." if is_pushed else kept,
            list_left_out(state.request.left_out),
        )
        result = await self._result(run, "failed", redact(reason), kind=error.kind)
        is_set_up = isinstance(error, NotReady) or (isinstance(error, Denied) and error.service == "model")
        # With nobody there, only a comment explains why work stopped halfway.
        if is_set_up and not (self.project.options.unattended and is_pushed and self.project.money_left <= 0):
            return result
        with suppress(TabloopError):
            await self.reporter.report_failure(run, reason)
        # The next try gets a fresh conversation, unless changes wait in this one and can still be committed.
        is_stuck = run.commit_mode != "review" and isinstance(error, Conflict | NeedsReview)
        if is_stuck or not state.files.get("staged"):
            await self.project.note(purpose, self.number, None)
        return result

    async def _result(self, run: WorkflowRun, status: str, output: str, **more: str) -> AgentResult:
        return run.result(status, output, **(await self.reporter.account(run))._asdict(), **more)

    async def _plan_run(self) -> WorkflowRun:
        assignment, log = await self._assignment("plan"), await self.project.latest_run("plan", self.number)
        if log and log.state.read_to == assignment.read_to and base_of(log) == assignment.base:
            run = await WorkflowRun.stored(self.project, self.agent, assignment, log)
            if await self._is_as_wanted(run):
                return run
        await require_ready(self.project, self.agent)
        return await self._begin(assignment)

    async def _stored_change(self, again: bool) -> WorkflowRun | None:
        """The issue's run on this machine, if it holds changes or can take up what is new."""
        if not (log := await self.project.latest_run("change", self.number)):
            return None
        thread, options, assignment = self.thread, self.project.options, await self._assignment("change")
        run = await WorkflowRun.stored(self.project, self.agent, assignment, log)
        if (await run.worktree()).staged:
            await run.follow()
            if self.project.commit_mode == "review" and run.commit_mode != "review":
                await run.hold_for_review()
            if run.commit_mode == "review" and (run.is_answered or not (options.review or options.yes)):
                return run
            run.config.target = assignment.target | {"head": run.target_branch or thread.head}
        else:
            if run.is_answered:
                await self.reporter.report(run)  # A crash may have come before that.
                assignment = run.assignment = await self._assignment("change")
            request, is_at_base = run.state.request, base_of(log) == assignment.base
            has_ended = run.is_answered and not thread.open_pull and (thread.pull or again)
            is_spoilt = request.outcome == "discarded" or (request.left_out and not request.outcome)
            is_elsewhere = (await run.pull_head() or log.start["target"]["head"]) != assignment.target["head"]
            if has_ended or is_spoilt or is_elsewhere or not (is_at_base and await self._is_as_wanted(run)):
                return None
            run.commit_mode = self.project.commit_mode
        await self._pass_on_news(run)
        return run

    async def _pass_on_news(self, run: WorkflowRun) -> None:
        """Give the run the posts that nobody has dealt with, and the plan if that has changed."""
        done = self.thread.latest("done", "unchanged")
        read = Position.after([Position.parse(run.state.read_to), done.position if done else Position()])
        plan = follow_plan(self.thread.plan or "")
        is_known = any(plan in request for request in run.state.conversations[None].requests)
        if (posts := self.thread.posts_after(read)) or not (is_known or run.is_answered):
            await run.begin(
                {
                    "text": paragraphs(ask_to_take_up(posts) if posts else "", "" if is_known else plan),
                    "label": "Take up the comments" if posts else "Follow the edited plan",
                    "read_to": str(Position.after([read, self.thread.position])),
                }
            )

    async def _new_change(self, again: bool) -> WorkflowRun:
        thread = self.thread
        done = thread.dealt_with("done", "unchanged") if thread.open_pull or not again else None
        if not done:
            await require_ready(self.project, self.agent)
        run = await self._begin(await self._assignment("change"))
        # Another machine may have done the work, and ended before it could say so.
        [tip] = await run.fs.forge.log(run.fs.head, "", 1) if run.state.proposal and run.fs.head else [None]
        message, read_to = split_trailer(tip.message if tip else "")
        is_pushed = read_to and Position.parse(read_to).covers(thread.position)
        if is_pushed or done:
            await run.take_answer(
                message.partition("\n")[2].strip() if is_pushed else "", tip if is_pushed else None
            )
        return run

    async def _begin(self, assignment: Assignment) -> WorkflowRun:
        run = await WorkflowRun.on(self.project, self.agent, assignment)
        note = {"run": run.id, "agent": self.agent.name}
        await self.project.note(assignment.target["purpose"], self.number, note)
        return run

    async def _assignment(self, purpose: Literal["plan", "change"]) -> Assignment:
        project, thread, issue = self.project, self.thread, self.thread.issue
        # An open pull request keeps its base. After one has ended, a base that is named comes first.
        keeps_base = thread.open_pull or (thread.pull and not project.config.get("branch"))
        is_plan = purpose == "plan" and not thread.is_question
        return Assignment(
            name=f"issue-{issue.number}",
            title=f"{'Plan for ' if is_plan else ''}#{issue.number}: {issue.title}",
            base=thread.pull.base if thread.pull and keeps_base else await project.base(),
            target={
                "purpose": purpose,
                "head": thread.head,
                "title": issue.title,
                "issue": issue.number,
                "pull": None,
                "policy": project.policy(issue.labels),
            },
            content=thread.for_agent(),
            plan=thread.plan or "",
            read_to=str(thread.position),
        )

    async def _is_as_wanted(self, run: WorkflowRun) -> bool:
        """Whether it has today's agent and policy. An attended run may have read what strangers wrote."""
        wanted, target = run.assignment.target, run.config.target
        noted = await self.project.recall(wanted["purpose"], self.number)
        return bool(
            noted and target and (noted["agent"], target["policy"]) == (self.agent.name, wanted["policy"])
        )

    async def _take_earlier_draft(self) -> None:
        if not (draft := await self.project.recall("draft", self.number)):
            return
        from tabloop.agents.workflow.migrate import run_from_draft

        read = Position(*draft["position"])
        if not self.thread.dealt_with("done", up_to=read):
            assignment = replace(await self._assignment("change"), read_to=str(read))
            if run := await run_from_draft(self.project, self.agent, assignment, draft):
                await self.project.note("change", self.number, {"run": run.id, "agent": draft["agent"]})
        await self.project.note("draft", self.number, None)

    def _awaits_forge(self) -> bool:
        """Whether reported work has no pull request yet, or one that has yet to pass its checks.

        A draft has not passed. One that was marked ready earlier has failed if the last report says so.
        """
        thread = self.thread
        if not thread.pull:
            return bool(thread.latest("done"))
        last = thread.latest("done", "unchanged", "failed")
        return bool(thread.open_pull and (thread.pull.draft or (last and last.kind == "failed")))
