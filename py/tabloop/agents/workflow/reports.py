"""What tabloop says on an issue. A report is worked out from a run's log, and posting it twice is safe."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from tabloop.agents.workflow.project import Project
from tabloop.agents.workflow.thread import PLAN_HEADING, Kind, Report, Thread, marker
from tabloop.errors import ConflictedFile, TabloopError
from tabloop.loop.agent import AgentLoopGitHub
from tabloop.loop.events import Event, PullRequestOpened
from tabloop.loop.feedback import Position
from tabloop.loop.state import RunState, Totals
from tabloop.loop.wording import list_left_out
from tabloop.text import paragraphs

CHECKS_HEADING = "\n\n**Checks.** "


class PlanConflict(TabloopError):
    """Someone else has edited the same lines of a plan. Nothing was saved."""

    kind = "plan_conflict"

    def __init__(self, theirs: str, combined: str) -> None:
        super().__init__("The same lines of the plan were edited meanwhile. Combine the two, and save that.")
        self.theirs, self.combined = theirs, combined

    def details(self) -> dict[str, Any]:
        return {"theirs": self.theirs, "combined": self.combined}


class Account(NamedTuple):
    """What a piece of work has used."""

    cost: float | None
    seconds: float

    def line(self, agent: str) -> str:
        minutes, seconds = divmod(round(self.seconds), 60)
        cost = "unknown" if self.cost is None else f"${self.cost:.{4 if 0 < self.cost < 0.01 else 2}f}"
        return f"Agent: {agent}. Cost: {cost}. Time: {f'{minutes} min ' if minutes else ''}{seconds} s."


class Reporter:
    """Writes tabloop's comments on one issue, and keeps its thread up to date with them."""

    def __init__(self, project: Project, thread: Thread) -> None:
        self.project, self.thread, self.number = project, thread, thread.issue.number

    async def report(self, run: AgentLoopGitHub) -> None:
        """Post the run's plan, its pull request, or that nothing needed changing: whichever is due."""
        assert run.config.target
        if run.config.target["purpose"] == "plan":
            await self._report_plan(run)
        else:
            await self._report_change(run)

    async def report_checks(self, run: AgentLoopGitHub, verdict: str) -> None:
        """Add the verdict to the pull request's report, and take back the failures that came after that."""
        head = await self._head(run)
        reports = (each for each in reversed(self.thread.reports) if (each.kind, each.head) == ("done", head))
        if not (done := next(reports, None)):
            return
        verdict = f"At {(run.fs.head or '')[:7]}: {verdict}"
        text = done.comment.body.partition(CHECKS_HEADING)[0] + CHECKS_HEADING + verdict
        await self._edit(done, "done", text)
        for report in self.thread.reports:
            if report.kind == "failed" and report.comment.id > done.comment.id:
                text = f"Resolved. {verdict}\n\n> " + report.comment.body.replace("\n", "\n> ")
                await self._edit(report, "resolved", text)

    async def report_failure(self, run: AgentLoopGitHub, reason: str) -> None:
        text = paragraphs("The work on this issue failed.", reason, await self._signature(run))
        await self._post("failed", text, self.thread.position, await self._head(run))

    async def save_plan(self, text: str, before: str) -> str:
        """Save a plan that was edited from `before`, merged with others' edits. Gives what was saved."""
        if not text.strip():
            raise TabloopError("The plan is empty. Write what should be done.")
        if report := self.thread.latest("plan"):
            text = _merged(before, text, report.text)
            await self._edit(report, "plan", PLAN_HEADING + text)
        else:
            await self._post("plan", PLAN_HEADING + text, self.thread.position, self.thread.head)
        return text

    async def account(self, run: AgentLoopGitHub) -> Account:
        """Since the run last got comments to deal with. Its first piece of work includes the plan."""
        requests = [
            event.seq for event in run.log if event.type == "user_message" and "read_to" in event.data
        ]
        now, before = run.state.totals, RunState.after(run.log[: requests[-1]]).totals
        plan = await self.project.latest_run("plan", self.number) if len(requests) == 1 else None
        more = (
            plan.state.totals if plan and plan.id != run.id and not self._has_earlier_work(run) else Totals()
        )
        cost = None if now.unpriced or more.unpriced else now.spent - before.spent + more.spent
        return Account(cost, round(now.seconds - before.seconds + more.seconds, 1))

    def _has_earlier_work(self, run: AgentLoopGitHub) -> bool:
        read = Position.parse(run.state.read_to)
        return any(
            each.kind in ("done", "unchanged") and each.position != read for each in self.thread.reports
        )

    async def _report_plan(self, run: AgentLoopGitHub) -> None:
        answers = [
            e.data["answer"] or "" for e in run.log if e.type == "run_end" and e.data["status"] == "done"
        ]
        if not (answers and run.status == "done"):
            return
        thread, read = self.thread, Position.parse(run.state.read_to)
        kind: Kind = "answer" if thread.is_question else "plan"
        revised = [each for each in answers[1:] if each.lstrip().startswith(PLAN_HEADING.strip())]
        texts = [each.strip().removeprefix(PLAN_HEADING.strip()).strip() for each in (answers[0], *revised)]
        if not thread.dealt_with(kind, up_to=read):
            await self._post(
                kind, ("" if thread.is_question else PLAN_HEADING) + texts[-1], read, thread.head, run
            )
        elif kind == "plan" and answers[-1] in revised:  # Any other later answer is for the user alone.
            await self.save_plan(texts[-1], before=texts[-2])

    async def _report_change(self, run: AgentLoopGitHub) -> None:
        state, thread = run.state, self.thread
        answer, request = state.answer, state.request
        has_lost_all = request.outcome == "discarded" or (request.left_out and not request.outcome)
        is_finished = answer is not None and not (state.files.get("staged") or has_lost_all)
        if is_finished and run.lacks_pull_request and not thread.open_pull:
            await run.open_pull_request()
        if state.proposal and (pull := state.pull_request) and pull["branch"] == run.fs.branch:
            made = [e.seq for e in run.log if e.type == "commit" and e.data["branch"] == pull["branch"]]
            if made:  # The user may have gone on to something else since.
                await self._report_pull(run, RunState.after(run.log[: made[-1] + 1]), pull)
            elif is_finished and pull["url"] != thread.pr_url:
                await self._report_pull(run, state, pull)
        read = Position.parse(state.read_to)
        is_news = _answers_comments(run.log) and not thread.dealt_with("done", "unchanged", up_to=read)
        if is_finished and is_news and not request.outcome:
            text = paragraphs("No change was needed.", await self._details(run, state))
            await self._post("unchanged", text, read, await self._head(run), run)

    async def _report_pull(self, run: AgentLoopGitHub, work: RunState, pull: PullRequestOpened) -> None:
        read, head, url = Position.parse(work.read_to), await self._head(run), pull["url"]
        done = self.thread.dealt_with("done", up_to=read)
        if done and done.head == head and (url in done.comment.body or not pull["number"]):
            return
        link = (
            f"Pull request: {url}" if pull["number"] else f"`{head}` is pushed. Open its pull request: {url}"
        )
        await self._post("done", paragraphs(link, await self._details(run, work)), read, head, run)

    async def _details(self, run: AgentLoopGitHub, work: RunState) -> str:
        summary = paragraphs(*work.request.answers) or work.answer or ""
        return paragraphs(summary, list_left_out(work.request.left_out), await self._signature(run))

    async def _head(self, run: AgentLoopGitHub) -> str:
        return await run.pull_head() or self.thread.head

    async def _signature(self, run: AgentLoopGitHub) -> str:
        assert run.config.target
        noted = await self.project.recall(run.config.target["purpose"], self.number)
        return (await self.account(run)).line(noted["agent"] if noted else "tabloop")

    async def _post(
        self, kind: Kind, text: str, position: Position, head: str, run: AgentLoopGitHub | None = None
    ) -> None:
        """Post a comment, or update the one of the same kind for the same position in the thread."""
        thread, collaboration = self.thread, self.project.collaboration
        if earlier := next((each for each in thread.reports if each[:3] == (kind, position, head)), None):
            await self._edit(earlier, kind, text)
        else:
            comment = await collaboration.post_comment(self.number, text, marker=marker(kind, position, head))
            thread.reports.append(Report(kind, position, head, comment))
            if run:
                await run.note(f"Commented on issue #{self.number}.")
        if kind == "done":
            thread.pull = await collaboration.find_pull_request(head, run.home.branch if run else None)

    async def _edit(self, report: Report, kind: Kind, text: str) -> None:
        if (kind, text) != (report.kind, report.comment.body):
            mark, reports = marker(kind, report.position, report.head), self.thread.reports
            comment = await self.project.collaboration.update_comment(report.comment.id, text, marker=mark)
            reports[reports.index(report)] = report._replace(kind=kind, comment=comment)


def _answers_comments(events: Sequence[Event]) -> bool:
    """Whether the last message quoted the issue or its comments, and was not the user's own."""
    last = next(e for e in reversed(events) if e.type == "user_message" and not e.parent)
    return "read_to" in last.data


def _merged(before: str, ours: str, theirs: str) -> str:
    from tabloop.fs.lines import merge_lines
    from tabloop.fs.merge import describe

    # A comment that was edited on the forge's own page comes back with CRLF.
    texts = [text.replace("\r\n", "\n").strip() for text in (before, ours, theirs)]
    old, mine, other = (f"{text}\n".encode() for text in texts)
    if (merged := merge_lines(old, mine, other)) is None:
        combined = describe(ConflictedFile("plan", old, mine, other))["combined"]
        raise PlanConflict(texts[2], combined.decode().strip())
    return merged.decode().strip()
