"""A run's steps, taken by another agent in a checkout. What it says and changes goes into the run's log."""

import math
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from itertools import takewhile

from tabloop.agents.base import BaseAgent, default_message
from tabloop.agents.checkout import Checkout, checked_out, take_abandoned
from tabloop.agents.events import AgentEvent, AgentEventType
from tabloop.agents.prompted import PromptedAgent
from tabloop.agents.workflow.project import Assignment
from tabloop.errors import TabloopError
from tabloop.fs import FileSystem
from tabloop.loop.events import AgentRemark
from tabloop.loop.prompt import pull_request_template
from tabloop.loop.runner import Ending, Runner, log_answer
from tabloop.loop.steps import LIMIT_ANSWERS
from tabloop.models.base import Model, OnDelta, Prompt, Reply
from tabloop.text import paragraphs


class NamedAgent(Model):
    """What the log of another agent's run names as its model."""

    def __init__(self, name: str) -> None:
        self.name = name

    @property
    def settings(self) -> dict[str, str]:
        return {}

    async def reply(self, prompt: Prompt, on_delta: OnDelta) -> Reply:
        raise TabloopError(f"{self.name} is an agent. Choose a model to go on with.")


class ForeignSteps:
    """Hands one request of a run to a `BaseAgent`."""

    def __init__(self, runner: Runner, agent: BaseAgent, assignment: Assignment, base: FileSystem) -> None:
        assert runner.worktree
        self.runner, self.agent, self.assignment, self.base = runner, agent, assignment, base
        self.log, self.worktree = runner.log, runner.worktree
        self.is_change = assignment.target["purpose"] == "change"
        self.number = assignment.target["issue"] or 0
        self.branch = (runner.committer and runner.committer.target_branch) or ""
        self._said: dict[AgentEventType, str] = {}
        self._is_priced = False

    async def take(self) -> Ending:
        if (answer := self.log.state.answer) is not None:
            return Ending("done", answer)
        name = self.assignment.name
        if self.is_change and self._was_killed():
            await take_abandoned(self.worktree, self.base, name)
        async with checked_out(self.worktree, self.base, name=name, branch=self.branch) as checkout:
            await self._record(AgentEvent(AgentEventType.STATUS, f"Working in {checkout.path}."))
            try:
                is_finished = await self._work_in(checkout)
            finally:
                if self.is_change:
                    await checkout.take_into(self.worktree)
        if not is_finished:
            return Ending("limit", LIMIT_ANSWERS["cost"], "cost")
        if not ((answer := self._answer()) or self.is_change):
            raise TabloopError(f"{self.agent.name} gave no answer. Try again, or another agent.")
        log_answer(self.log, self.agent.name, answer, 0.0 if self._is_priced else None)
        await self.runner.checkpoint()
        return Ending("done", answer)

    async def _work_in(self, checkout: Checkout) -> bool:
        """False if the spending limit ended it."""
        if (left := self._money_left()) < math.inf:
            self.agent.config["max_cost"] = left
        try:
            async with aclosing(self._events(checkout, await self._content())) as events:
                async for event in events:
                    await self._record(event)
                    if event.type is AgentEventType.FAILURE:
                        raise TabloopError(event.content or "The agent failed, and did not say why.")
                    # A tool's use is the last moment before the next request to a model.
                    if event.type is AgentEventType.TOOL_USE and self._money_left() <= 0:
                        return False
        except TabloopError:
            raise
        except Exception as error:
            raise TabloopError(f"{self.agent.name} crashed: {type(error).__name__}: {error}") from error
        message = await checkout.own_message() if self.is_change else None
        if message and message.strip() != default_message(self.number):
            title, _, body = (part.strip() for part in message.partition("\n"))
            body = body or self._answer()  # It is the pull request's description too.
            self.log.add(
                "notice", {**_remark(AgentEventType.STATUS, ""), "wording": {"title": title, "body": body}}
            )
        return True

    async def _events(self, checkout: Checkout, content: str) -> AsyncGenerator[AgentEvent]:
        agent, path = self.agent, checkout.path
        if self.is_change:
            work = agent.implement(content, self.assignment.plan, path, self.number, self.branch)
        else:
            work = (
                agent.planning(content, path)
                if isinstance(agent, PromptedAgent)
                else _plan(agent, content, path)
            )
        try:
            async for event in work:
                yield event
        finally:
            if isinstance(work, AsyncGenerator):  # Left open, it would keep its process running.
                await work.aclose()
        if self.is_change:
            await checkout.return_to(self.branch)
            async for event in agent.commit(path, self.number, self.branch):
                if event.type is AgentEventType.FAILURE:
                    yield event

    async def _content(self) -> str:
        """The agent remembers nothing, so it gets the whole assignment each time."""
        state = self.log.state
        fix = state.conversations[None].requests[-1] if state.request.is_fix else ""
        wants_template = self.is_change and not state.pull_request
        template = await pull_request_template(self.base.new_worktree()) if wants_template else ""
        return paragraphs(self.assignment.content, fix, template)

    async def _record(self, event: AgentEvent) -> None:
        remark = _remark(event.type, event.content)
        if (cost := event.metadata.get("cost")) is not None:
            remark["cost"], self._is_priced = cost, True
        if event.content:
            self._said[event.type] = event.content
        if event.type in (AgentEventType.RESULT, AgentEventType.COMPLETION, AgentEventType.FAILURE):
            remark = {**remark, **_remark(AgentEventType.STATUS, "")}  # The run's own ending tells of these.
        if remark["text"] or "cost" in remark:
            self.log.add("notice", remark)
            await self.runner.checkpoint()

    def _answer(self) -> str:
        return (self._said.get(AgentEventType.RESULT) or self._said.get(AgentEventType.OUTPUT, "")).strip()

    def _money_left(self) -> float:
        limit = self.runner.config.max_cost
        return math.inf if limit is None else limit - self.log.state.totals.spent

    def _was_killed(self) -> bool:
        """Whether the agent has been at work since the run last ended."""
        since = takewhile(lambda event: event.type != "run_end", reversed(self.log.events))
        return any(event.type == "notice" and event.data["kind"] == "agent" for event in since)


async def _plan(agent: BaseAgent, content: str, path: str) -> AsyncIterator[AgentEvent]:
    result = await agent.plan(content, path)
    if result.success:
        yield AgentEvent(AgentEventType.RESULT, result.output, result.metadata)
    else:
        yield AgentEvent(AgentEventType.FAILURE, result.error or "", result.metadata)


def _remark(activity: AgentEventType, text: str) -> AgentRemark:
    return {"kind": "agent", "activity": activity.value, "text": text}
