"""An agent with no model, for trying out a forge, a webhook or a workflow file."""

import asyncio
from collections.abc import AsyncIterator
from pathlib import Path

from tabloop.agents.base import committed
from tabloop.agents.events import AgentEvent, AgentEventType
from tabloop.agents.prompted import AgentSession, PromptedAgent
from tabloop.errors import TabloopError


class MockAgent(PromptedAgent):
    """Writes its prompt to a file. Each session uses a new file name, so that none conflict."""

    name = "mock"

    async def work(self, session: AgentSession) -> str:
        if session.read_only:
            await self._act_as_configured("plan")
            return "1. Write a note that quotes the issue."
        answer = f"Changed nothing, since {session.path} is not a git repository."
        if _is_repository(session.path):
            note, answer = f"mock-{session.id}.md", "Wrote a note."
            await session.tell(AgentEventType.TOOL_USE, f"write {note}")
            Path(session.path, note).write_text(f"The mock agent was asked:\n\n{session.prompt}\n", "utf-8")
        await self._act_as_configured("implement")
        return answer

    async def commit(
        self, repository_path: str, issue_number: int, branch_name: str
    ) -> AsyncIterator[AgentEvent]:
        if _is_repository(repository_path):
            async for event in super().commit(repository_path, issue_number, branch_name):
                yield event
        else:
            yield committed(None)

    async def _act_as_configured(self, step: str) -> None:
        await asyncio.sleep(float(self.config.get(f"{step}_delay", 0)))
        if self.config.get(f"fail_{step}"):
            raise TabloopError(f"The mock agent failed, because agent.mock.fail_{step} is set.")


def _is_repository(path: str) -> bool:
    return Path(path, ".git").exists()
