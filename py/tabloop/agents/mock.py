"""An agent with no model, for trying out a forge, a webhook or a workflow file."""

import asyncio
from pathlib import Path

from tabloop.agents.base import AgentEventType
from tabloop.agents.prompted import PromptedAgent, Session
from tabloop.errors import TabloopError


class MockAgent(PromptedAgent):
    """Its change is a note of what it was asked. Each session writes its own, so none conflict."""

    name = "mock"

    async def work(self, session: Session) -> str:
        step = "plan" if session.read_only else "implement"
        if not session.read_only and Path(session.path, ".git").exists():
            note = f"mock-{session.id}.md"
            await session.tell(AgentEventType.TOOL_USE, f"write {note}")
            Path(session.path, note).write_text(f"The mock agent was asked:\n\n{session.prompt}\n", "utf-8")
        await asyncio.sleep(float(self.config.get(f"{step}_delay", 0)))
        if self.config.get(f"fail_{step}"):
            raise TabloopError(f"The mock agent failed, because agent.mock.fail_{step} is set.")
        return "1. Write a note that quotes the issue." if session.read_only else "Wrote a note."
