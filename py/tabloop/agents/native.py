"""tabloop's own loop as an agent. It works through the forge's API, or in a folder."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, aclosing, nullcontext
from pathlib import Path
from typing import Any

from tabloop.agents import config as saved
from tabloop.agents import sessions
from tabloop.agents.base import committed, default_message
from tabloop.agents.events import AgentEvent, AgentEventType
from tabloop.agents.prompted import AgentSession, PromptedAgent
from tabloop.errors import TabloopError
from tabloop.forges.address import on_saved_server
from tabloop.fs import GitHubFileSystem, open_file_system
from tabloop.hosts import IN_BROWSER
from tabloop.loop.agent import AgentLoopGitHub
from tabloop.models import get_model
from tabloop.models.base import Model
from tabloop.tools.base import Tool


class TabloopAgent(PromptedAgent):
    """Runs `AgentLoopGitHub` as an agent, in a folder or on OWNER/NAME. A session's id is that of its run.

    The workflow's runs are of that class already, so it takes only the model and the options from here.
    """

    name = "tabloop"
    _change: AgentLoopGitHub | None = None

    async def work(self, session: AgentSession) -> str:
        run = self._run_for(session)
        if not session.read_only:
            self._change = run
        async with aclosing(run.events()) as events:
            async for event in events:
                await session.tell(*sessions.describe(event), event=event, **sessions.cost_in(event))
        end = run.state.end
        assert end
        if end["status"] != "done":
            raise TabloopError(sessions.why_unfinished(end))
        return str(end["answer"])

    async def commit(
        self, repository_path: str, issue_number: int, branch_name: str
    ) -> AsyncIterator[AgentEvent]:
        if self._is_folder(str(repository_path)):
            async for event in super().commit(repository_path, issue_number, branch_name):
                yield event
            return
        try:
            message = default_message(issue_number)
            commit = await self._change.commit(message, branch=branch_name) if self._change else None
        except TabloopError as error:
            yield AgentEvent(AgentEventType.FAILURE, str(error))
        else:
            yield committed(commit.sha if commit else None)

    async def validate_environment(self) -> tuple[bool, str | None]:
        try:
            self.model().require_key()
        except TabloopError as error:
            return False, str(error)
        return True, None

    @property
    def needs_checkout(self) -> bool:
        return bool(self.config.get("clone")) and not IN_BROWSER

    def run_options(self) -> dict[str, Any]:
        config = self.config
        return {
            "max_iterations": int(config.get("max_steps") or saved.value("agent.tabloop.max_steps")),
            "max_cost": config.get("max_cost"),
            "approve": config.get("approve"),
            "allow": list(config.get("allow", ())),
            "offer": None if config.get("approve") else self._could_run,
        }

    def model(self) -> Model:
        if isinstance(model := self.config.get("model"), Model):
            return model
        endpoint = {name: self.config.get(name) for name in ("base_url", "api_key", "protocol", "price")}
        return get_model(model or None, **endpoint)

    def recording(self, session_id: str) -> AbstractAsyncContextManager[sessions.Recorder | None]:
        return nullcontext()  # The run's log already stores the events.

    def _run_for(self, session: AgentSession) -> AgentLoopGitHub:
        in_folder = self._is_folder(session.path)
        tools: list[Tool] = []
        if in_folder:
            from tabloop.agents.shell import shell_tool

            fs = open_file_system({"forge": "folder", "path": session.path})
            tools.append(shell_tool(Path(session.path)))
        else:
            fs = GitHubFileSystem(on_saved_server(session.path))
        options: dict[str, Any] = self.run_options() | {
            # In a folder, write each edit at once, so that shell commands see it.
            "commit": "each" if in_folder and not session.read_only else "review",
            "offer": lambda tool: (tool.read_only or not session.read_only) and self._could_run(tool),
        }
        return AgentLoopGitHub(session.prompt, tools, id=session.id, fs=fs, model=self.model(), **options)

    def _could_run(self, tool: Tool) -> bool:
        """Whether a call of `tool` could be approved. Offering any other tool would waste steps."""
        return not tool.needs_approval or bool(self.config.get("approve")) or self.allows(tool.name)

    def _is_folder(self, path: str) -> bool:
        return not IN_BROWSER and Path(path).is_dir()
