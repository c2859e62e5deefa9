"""Running one agent on one branch."""

import copy
import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

from tabloop.agents.base import AgentResult, BaseAgent, default_message
from tabloop.agents.events import AgentEvent, AgentEventType
from tabloop.agents.native import TabloopAgent
from tabloop.agents.prompted import PromptedAgent
from tabloop.agents.registry import get_registry
from tabloop.agents.workflow import policy
from tabloop.agents.workflow.project import Project
from tabloop.agents.workflow.working_copy import StagedRun, WorkingCopy
from tabloop.errors import TabloopError
from tabloop.forges.records import PullRequest
from tabloop.hosts import IN_BROWSER
from tabloop.hosts.secrets import redact
from tabloop.text import paragraphs
from tabloop.tools.mcp import saved_toolboxes


class Job:
    """Runs an agent in a working copy, adds up its cost, and commits the changes that the policy allows."""

    def __init__(self, project: Project, name: str, head: str, number: int = 0, labels: Sequence[str] = ()):
        self.project, self.number, self.labels = project, number, labels
        self.agent = _agent_for(project, self._watch)
        self.working_copy = self._new_working_copy(name, head)
        self.session_id: str | None = None
        self.costs: list[float | None] = []
        self.started = time.time()
        self._mid_change = False
        self.left_out: dict[str, str] = {}
        """The changes that were refused, by path, with the reason."""

    async def study(self, content: str) -> str:
        """Have the agent answer `content`, and return the answer. Any change that it makes is dropped."""
        await self.working_copy.open()
        async with self._agent_at_work():
            result = await self.agent.plan(content, self.working_copy.path)
        self.session_id = result.session_id
        self._watch(AgentEvent(AgentEventType.STATUS, "", result.metadata))
        if not (result.success and result.output.strip()):
            raise TabloopError(
                result.error or f"{self.agent.name} gave no answer. Try again, or another agent."
            )
        return result.output.strip()

    async def change(
        self, content: str, plan: str = "", on_start: Callable[[], Awaitable[None]] | None = None
    ) -> str:
        """Have the agent change the working copy, which must be open, and return its summary."""
        working_copy, said = self.working_copy, {}
        async with self._agent_at_work():
            self._mid_change = True
            events = self.agent.implement(content, plan, working_copy.path, self.number, working_copy.branch)
            async with _closing(events):
                async for event in events:
                    if self._begins_session(event) and on_start:
                        await on_start()
                    self._watch(event)
                    _require_success(event)
                    if event.content:
                        said[event.type] = event.content
        self._mid_change = False
        return (said.get(AgentEventType.RESULT) or said.get(AgentEventType.OUTPUT, "")).strip()

    async def enforce_policy(self) -> list[str]:
        """Undo what is not allowed, and give the paths that are still changed."""
        kept = []
        for path in await self.working_copy.changed_paths():
            if reason := await self._objection(path):
                await self.working_copy.undo(path)
                self.left_out[path] = reason
                self.say(f"Left out {path}: {reason}.")
            else:
                kept.append(path)
        return kept

    async def commit(self, message: str, trailer: str = "") -> bool:
        """Commit and push the allowed changes. False if there are none."""
        if not await self.enforce_policy():
            return False
        if not (self._mid_change or isinstance(self.working_copy, StagedRun)):
            message = await self._let_agent_commit() or message
            await self.enforce_policy()  # It may have changed more.
        await self.working_copy.publish(redact(paragraphs(message.strip(), trailer)))
        self.say(f"Committed to {self.working_copy.branch}.")
        return True

    async def keep_unfinished(self, subject: str, cause: TabloopError) -> None:
        """Commit what the agent had done, if it was changing files when it failed."""
        if self._mid_change:
            await self.commit(f"Unfinished work on {subject}\n\n{cause}")

    async def propose(self, title: str, body: str) -> PullRequest:
        """Open a draft pull request for the branch, or return the one that is open."""
        pull = await self.project.collaboration.open_pull_request(
            head=self.working_copy.head,
            base=await self.project.base(),
            title=title,
            body=paragraphs(body.strip(), self.refusals()),
            draft=True,
        )
        self.say(f"Pull request: {pull.url}" if pull.number else f"{pull.note} Open it here: {pull.url}")
        return pull

    def say(self, text: str) -> None:
        self._watch(AgentEvent(AgentEventType.STATUS, text))

    @property
    def cost(self) -> float | None:
        known = [cost for cost in self.costs if cost is not None]
        return sum(known) if known and len(known) == len(self.costs) else None

    def account(self) -> str:
        minutes, seconds = divmod(round(time.time() - self.started), 60)
        cost = "unknown" if self.cost is None else f"${self.cost:.{4 if 0 < self.cost < 0.01 else 2}f}"
        taken = f"{minutes} min {seconds} s" if minutes else f"{seconds} s"
        return f"Agent: {self.agent.name}. Cost: {cost}. Time: {taken}."

    def refusals(self) -> str:
        return "\n".join(f"- Left out `{path}`: {reason}." for path, reason in self.left_out.items())

    def result(self, status: str, output: str = "", *, pr_url: str | None = None, **more: Any) -> AgentResult:
        failed, seconds = status == "failed", round(time.time() - self.started, 1)
        return AgentResult(
            success=not failed,
            output="" if failed else output,
            session_id=self.session_id,
            branch_name=self.working_copy.branch
            if self.working_copy.tip or pr_url or status == "review"
            else None,
            pr_url=pr_url,
            error=output if failed else None,
            metadata={"status": status, "cost": self.cost, "seconds": seconds, **more},
        )

    def _begins_session(self, event: AgentEvent) -> bool:
        # Fall back to the agent's name, since a session id is what marks a working copy as in use.
        known = self.working_copy.session_id
        self.session_id = self.working_copy.session_id = (
            event.metadata.get("session_id") or known or self.agent.name
        )
        return self.session_id != known

    async def _let_agent_commit(self) -> str | None:
        """Call the agent's `commit`, and return its message unless that is the default."""
        with self._crash_explained():
            async for event in self.agent.commit(
                self.working_copy.path, self.number, self.working_copy.branch
            ):
                _require_success(event)
        message = await self.working_copy.own_message()
        return None if message == default_message(self.number) else message

    async def _objection(self, path: str) -> str | None:
        options = self.project.options
        may_change_ci = not options.unattended or any(fnmatchcase("workflow_files", p) for p in options.allow)
        if policy.is_workflow_file(path) and not may_change_ci:
            return "unattended work changes workflow files only with `--allow workflow_files`"
        if policy.has_label(self.labels, "documentation"):
            before, after = await self.working_copy.versions(path)
            if not policy.only_documents(path, before, after):
                return "the `documentation` label allows only documentation, comments and docstrings"
        return None

    def _watch(self, event: AgentEvent) -> None:
        if "cost" in event.metadata:
            self.costs.append(event.metadata["cost"])
            self.project.spent += event.metadata["cost"] or 0
        if on_event := self.project.options.on_event:
            on_event(replace(event, metadata={**event.metadata, "issue": self.number}))
        if event.type is AgentEventType.TOOL_USE:  # Check the limit before the next model request.
            self.project.require_money()

    @asynccontextmanager
    async def _agent_at_work(self) -> AsyncIterator[None]:
        self.project.require_money()
        ready, problem = await self.agent.validate_environment()
        if not ready:
            raise TabloopError(f"The agent {self.agent.name} is not ready. {problem}")
        if self.project.options.max_cost is not None:
            self.agent.config["max_cost"] = self.project.money_left
        async with self.working_copy.hosting() as config:
            self.agent.config |= config
            with self._crash_explained():
                yield

    @contextmanager
    def _crash_explained(self) -> Iterator[None]:
        """Turn any exception from an agent into `TabloopError`, so that its work is kept and reported."""
        try:
            yield
        except TabloopError:
            raise
        except Exception as error:
            raise TabloopError(f"{self.agent.name} crashed: {type(error).__name__}: {error}") from error

    def _needs_clone(self) -> bool:
        if not isinstance(self.agent, TabloopAgent):
            return True
        wanted = self.agent.config.get("clone") or "shell" in self.project.options.allow
        return not IN_BROWSER and bool(wanted or self.project.collaboration.api.kind == "gogs")

    def _new_working_copy(self, name: str, head: str) -> WorkingCopy:
        if not self._needs_clone():
            return StagedRun(self.project, head)
        from tabloop.agents.workflow.clone import Clone

        return Clone(self.project, head, name)


def _agent_for(project: Project, on_event: Callable[[AgentEvent], None]) -> BaseAgent:
    options = project.options
    given = {name: getattr(options, name) for name in ("model", "approve", "allow", "unattended")}
    config = {"on_event": on_event, **given, **options.agent_config}
    config = {name: value for name, value in config.items() if value is not None}
    if not isinstance(agent := options.agent, BaseAgent):
        agent = get_registry().get(agent, config)
    elif isinstance(agent, PromptedAgent):
        # Copy only a built-in agent. The caller may want to read its own agent's state afterwards.
        agent = copy.copy(agent)
        agent.config = config | agent.config
    if isinstance(agent, TabloopAgent):
        # Give unattended work no forge tools, since they could read untrusted comments.
        collaboration = None if options.unattended else project.collaboration
        agent.config["toolboxes"] = saved_toolboxes(project.name, collaboration)
    return agent


def _require_success(event: AgentEvent) -> None:
    if event.type is AgentEventType.FAILURE:
        raise TabloopError(event.content or "The agent failed, and did not say why.")


@asynccontextmanager
async def _closing(events: AsyncIterator[AgentEvent]) -> AsyncIterator[None]:
    """Close `events` after the block. Otherwise an abandoned generator keeps its process running."""
    try:
        yield
    finally:
        if isinstance(events, AsyncGenerator):
            await events.aclose()
