"""An ordinary run, set up as the workflow's options say: its agent, its limits and who hears of it."""

import copy
from dataclasses import replace
from typing import Any, Self

from tabloop.agents import config, sessions
from tabloop.agents.base import AgentResult, BaseAgent
from tabloop.agents.events import AgentEvent, AgentEventType
from tabloop.agents.native import TabloopAgent
from tabloop.agents.prompted import PromptedAgent, implementing_prompt, planning_prompt, time_limit
from tabloop.agents.workflow.project import Assignment, NotReady, Project
from tabloop.agents.workflow.thread import PLAN_HEADING
from tabloop.errors import Conflict, NeedsReview, TabloopError
from tabloop.forges.base import Commit
from tabloop.fs import FileSystem
from tabloop.loop.agent import AgentLoopGitHub
from tabloop.loop.ci import CiLimits
from tabloop.loop.commits import commit_data
from tabloop.loop.events import CommitMode, Event
from tabloop.loop.log import RunLog
from tabloop.loop.messages import TypedMessage
from tabloop.loop.runner import Ending, Runner, log_answer, log_end, log_start

_REVISING = (
    "Only your first answer is posted. If the user then asks for another plan, give all of it, "
    f"starting with the line {PLAN_HEADING.strip()}"
)


class WorkflowRun(AgentLoopGitHub):
    """A run on an assignment. Its steps are the loop's own, or another agent's work in a checkout."""

    project: Project
    agent: BaseAgent
    assignment: Assignment

    @classmethod
    async def on(
        cls, project: Project, agent: BaseAgent, assignment: Assignment, commit: CommitMode | None = None
    ) -> Self:
        """A stored run that has not asked its agent yet."""
        target, content = assignment.target, assignment.content
        is_change = target["purpose"] == "change"
        run = cls(
            implementing_prompt(content, assignment.plan) if is_change else planning_prompt(content),
            fs=project.file_system(assignment.base),
            commit=commit or project.commit_mode,
            target=target,
            instructions=_REVISING if target["issue"] and not is_change else "",
        )
        run._set_up(project, agent, assignment)
        run.config.title = assignment.title
        await run.begin({"text": run.goal, "label": assignment.title, "read_to": assignment.read_to})
        return run

    @classmethod
    async def stored(cls, project: Project, agent: BaseAgent, assignment: Assignment, log: RunLog) -> Self:
        """The run of that log, on the base that it began on."""
        run: Self = await cls.resume(log.id, fs=project.file_system(base_of(log)))
        run._set_up(project, agent, assignment)
        return run

    @property
    def is_answered(self) -> bool:
        return self.state.answer is not None

    async def follow(self) -> None:
        """Take up what has become of its branch and its pull request."""
        async with self._held():
            await self._committer.follow()

    async def hold_for_review(self) -> None:
        """Store that a person decides from now on, so that no later unattended work commits the changes."""
        async with self._held():
            self.commit_mode, start = "review", self._log.start
            log_start(
                self._log, self.config, self._committer, [], None, start["model"], start["model_settings"]
            )
            answer = self.state.answer
            log_end(self._log, Ending("stopped" if answer is None else "done", answer))
            await self._log.save()

    async def finish(self) -> str:
        """Have the agent answer, and give the answer. Anything short of one raises."""
        if not self.is_answered:
            await self.run()
            if self.status != "done":
                self.project.require_money()
                assert self.state.end
                raise TabloopError(sessions.why_unfinished(self.state.end))
        return (self.state.answer or "").strip()

    async def take_answer(self, text: str, commit: Commit | None = None, cost: float | None = 0.0) -> None:
        """End with what an agent answered, and perhaps committed, earlier or on another machine."""
        async with self._held():
            log_answer(self._log, self.agent.name, text, cost)
            if commit:
                commit = replace(commit, branch=self.fs.branch, repository=self.fs.repository.name)
                self._log.add("commit", commit_data(commit, []))
            log_end(self._log, Ending("done", text))
            await self._log.save()

    async def make_green(self) -> str:
        """Fix until green, within the configured limits. A reviewer is shown a fix that needs one."""
        limits = CiLimits(
            fixes=int(config.value("ci.fixes")),
            timeout=float(config.value("ci.timeout")),
            start_timeout=float(config.value("ci.start_timeout")),
        )
        while True:
            try:
                return await self.fix_until_green(limits)
            except NeedsReview as refusal:
                if not (review := self.project.options.review):
                    raise
                self.tell(AgentEventType.ERROR, str(refusal))
                await review(self)
                if self.state.request.outcome != "committed":
                    raise

    async def keep_work(self, subject: str, cause: TabloopError) -> str:
        """After a failure, put what nobody was to review on the forge. Says where the work is."""
        if self.commit_mode == "review" or not (self.target_branch and self.state.files.get("staged")):
            return ""
        if isinstance(cause, NeedsReview):
            diff = "".join(change.diff for change in await self.changes()).replace("\n", "\n    ")
            return f"This is the fix. To have it made, ask for it in a comment.\n\n    {diff}"
        if isinstance(cause, Conflict):
            return await self._set_aside(cause)
        if not self.is_answered:
            await self.enforce_policy()
            try:
                branch = await self._committer.new_branch(subject)
                await self.commit(f"Unfinished work on {subject}\n\n{cause}", branch)
            except Conflict as conflict:
                return await self._set_aside(conflict)
        return ""

    def result(self, status: str, output: str = "", **more: Any) -> AgentResult:
        state, failed = self.state, status == "failed"
        pull = state.pull_request if state.proposal else None
        return AgentResult(
            success=not failed,
            output="" if failed else output,
            session_id=self.id,
            branch_name=self.target_branch if state.proposal or status == "review" else None,
            pr_url=pull["url"] if pull else None,
            error=output if failed else None,
            metadata={"status": status, **more},
        )

    def tell(self, type: AgentEventType, text: str, **metadata: Any) -> None:
        if on_event := self.project.options.on_event:
            on_event(AgentEvent(type, text, {"issue": self.assignment.target["issue"], **metadata}))

    async def take_steps(self, runner: Runner) -> Ending:
        if self._own_agent is None:
            from tabloop.agents.workflow.foreign import ForeignSteps

            return await ForeignSteps(runner, self.agent, self.assignment, self.home).take()
        async with time_limit(self.agent):
            return await super().take_steps(runner)

    @property
    def _own_agent(self) -> TabloopAgent | None:
        """The agent, if the loop's steps are all that it would do."""
        agent = self.agent
        return agent if type(agent) is TabloopAgent and not agent.needs_checkout else None

    def _set_up(self, project: Project, agent: BaseAgent, assignment: Assignment) -> None:
        if isinstance(agent, PromptedAgent):  # Another kind is not copied: its maker may read its state.
            agent = copy.copy(agent)
            agent.config = project.agent_config | agent.config | {"run": self.id}
        self.project, self.agent, self.assignment = project, agent, assignment
        if own := self._own_agent:
            for name, value in own.run_options().items():
                setattr(self.config, name, value)
        else:
            self.config.toolboxes = []
        self.watch(self._hear)

    async def _start(self, message: TypedMessage | None) -> Runner:
        await require_ready(self.project, self.agent)
        if own := self._own_agent:
            self.model = own.model()
        else:
            from tabloop.agents.workflow.foreign import NamedAgent

            self.model = NamedAgent(self.agent.name)
        self._share_the_limit()
        self.tell(AgentEventType.STATUS, f"{self.agent.name} started session {self.id}.")
        return await super()._start(message)

    def _hear(self, event: Event) -> None:
        if self._active_runner():
            self.project.spent += sessions.cost_in(event).get("cost") or 0
        self._share_the_limit()
        self.tell(*sessions.describe(event), event=event)

    def _share_the_limit(self) -> None:
        """Leave this run what all the project's runs have not spent."""
        is_limited = self.project.options.max_cost is not None
        own_limit = self.agent.config.get("max_cost") if self._own_agent else None
        self.max_cost = self.state.totals.spent + self.project.money_left if is_limited else own_limit

    async def _set_aside(self, conflict: Conflict) -> str:
        """Commit changes that conflict with their own branch to another, from the commit they were based on.

        Those that conflict with the base have no pull request to go with, and are not pushed.
        """
        clash = f"Someone else changed the same lines of {', '.join(conflict.paths)} on `{conflict.branch}`."
        staged, forge = (await self.worktree()).staged, await self._committer.branch.forge_to_push_to()
        aside = FileSystem(forge, name := f"{self.target_branch}-{self.id[-7:]}").new_worktree()
        aside.place(staged, {})
        moves = aside.moves()
        start = next(aside.base(moves.get(p, p)).commit for p in conflict.paths if p in staged)
        if start is None or conflict.branch == self.home.branch:
            return f"{clash} Nothing was pushed. Run the agent again, and it starts from those lines."
        await forge.create_branch(name, start)
        await aside.commit(self.commit_message())
        await self.discard()
        return f"{clash} This work is on `{name}`: merge that branch, or run the agent again."


async def require_ready(project: Project, agent: BaseAgent) -> None:
    """Raise for what would make the work fail, before the model is paid for it."""
    project.require_money()
    if not project.collaboration.has_token:
        await project.collaboration.user()  # It raises, and says where the token goes.
    ready, problem = await agent.validate_environment()
    if not ready:
        raise NotReady(f"The agent {agent.name} is not ready. {problem}")


def base_of(log: RunLog) -> str:
    return (log.start["place"] or {}).get("branch", "")
