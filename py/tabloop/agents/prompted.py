"""What the built-in agents share: their prompts, and running one as a stream of events with a time limit."""

import asyncio
import secrets
from abc import abstractmethod
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager, nullcontext
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from tabloop.agents import sessions
from tabloop.agents.base import AgentResult, BaseAgent
from tabloop.agents.config import DEFAULT_TIMEOUT_SECONDS
from tabloop.agents.events import AgentEvent, AgentEventType
from tabloop.errors import TabloopError
from tabloop.hosts.secrets import redact
from tabloop.text import paragraphs, quoted


@dataclass(frozen=True)
class AgentSession:
    """One prompt that an agent is working on, and the channel for its events."""

    id: str
    prompt: str
    path: str
    read_only: bool
    deliver: Callable[[AgentEvent], Awaitable[None]]

    async def tell(self, type: AgentEventType, content: str, **metadata: Any) -> None:
        """Send an event and wait until the consumer has handled it, so that it can stop the next step."""
        await self.deliver(AgentEvent(type, redact(content), {"session_id": self.id, **metadata}))


class PromptedAgent(BaseAgent):
    """An agent that does both `plan` and `implement` by passing a prompt to `work`.

    Its config may hold `timeout`, `allow`, `approve`, and the id of the `run` whose log keeps its events.
    """

    @abstractmethod
    async def work(self, session: AgentSession) -> str:
        """Carry out the session's prompt. Return the final answer, or raise `TabloopError`."""

    async def plan(self, issue_content: str, repository_path: str) -> AgentResult:
        result = AgentResult(success=True)
        async with aclosing(self.planning(issue_content, repository_path)) as events:
            async for event in events:
                result.session_id = event.metadata["session_id"]
                if event.type is AgentEventType.RESULT:
                    result.output = event.content
                elif event.type is AgentEventType.FAILURE:
                    result.success, result.error = False, event.content
        return result

    def planning(self, issue_content: str, repository_path: str) -> AsyncGenerator[AgentEvent]:
        """`plan`, as events."""
        return self._events(planning_prompt(issue_content), repository_path, read_only=True)

    def implement(
        self, issue_content: str, plan_content: str, repository_path: str, issue_number: int, branch_name: str
    ) -> AsyncGenerator[AgentEvent]:
        prompt = implementing_prompt(issue_content, plan_content)
        return self._events(prompt, repository_path, read_only=False)

    def allows(self, tool: str) -> bool:
        return any(fnmatchcase(tool, pattern) for pattern in self.config.get("allow", ()))

    def recording(self, session_id: str) -> AbstractAsyncContextManager[sessions.Recorder | None]:
        return nullcontext() if "run" in self.config else sessions.recording(session_id)

    async def _events(self, prompt: str, path: str, *, read_only: bool) -> AsyncGenerator[AgentEvent]:
        """Run `work` and yield its events.

        It runs in a separate task, so that its timeout cannot cancel the consumer's code.
        """
        queue: asyncio.Queue[AgentEvent | None] = asyncio.Queue()

        async def deliver(event: AgentEvent) -> None:
            queue.put_nowait(event)
            await queue.join()

        session = AgentSession(secrets.token_hex(6), prompt, str(path), read_only, deliver)
        async with self.recording(session.id) as record:
            worker = asyncio.create_task(self._work_to_the_end(session))
            worker.add_done_callback(lambda _: queue.put_nowait(None))
            try:
                while event := await queue.get():
                    if record:
                        await record(event)
                    yield event
                    queue.task_done()
            finally:
                worker.cancel()
                await asyncio.wait([worker])
            worker.result()  # A bug in `work` is raised here.

    async def _work_to_the_end(self, session: AgentSession) -> None:
        if "run" not in self.config:
            await session.tell(AgentEventType.STATUS, f"{self.name} started session {session.id}.")
        try:
            async with time_limit(self):
                answer = await self.work(session)
        except (TabloopError, OSError) as error:
            await session.tell(AgentEventType.FAILURE, str(error))
        else:
            await session.tell(AgentEventType.RESULT, answer)
            await session.tell(AgentEventType.COMPLETION, f"{self.name} finished.")


@asynccontextmanager
async def time_limit(agent: BaseAgent) -> AsyncIterator[None]:
    """End the block with an error once the agent's `timeout` has passed."""
    seconds = float(agent.config.get("timeout", DEFAULT_TIMEOUT_SECONDS))
    try:
        async with asyncio.timeout(seconds or None):
            yield
    except TimeoutError:
        raise TabloopError(
            f"{agent.name} timed out after {seconds:g} seconds. Raise its timeout with `tabloop config`."
        ) from None


def planning_prompt(issue_content: str) -> str:
    return (
        "Study this repository and change nothing. Your final answer will be posted as a comment, so write "
        "it in Markdown. Unless the instructions below ask for something else, it is a short plan: the cause "
        "or the approach, the files to change and how, and how to test it.\n\n"
        f"{issue_content}"
    )


def implementing_prompt(issue_content: str, plan_content: str) -> str:
    return paragraphs(
        "Change the files of this repository as the issue below asks. Do not commit, push, switch branches "
        "or open a pull request: that is done for you. Your final answer will describe the pull request, so "
        "say briefly what you changed and how you checked it.",
        issue_content,
        follow_plan(plan_content),
    )


def follow_plan(plan: str) -> str:
    request = "Follow this plan, except where a later comment asks otherwise:"
    return f"{request}\n{quoted('plan', plan)}" if plan.strip() else ""
