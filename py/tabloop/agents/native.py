"""tabloop's own loop as an agent. It works through the forge's API, or in a folder."""

from collections.abc import AsyncIterator, Iterable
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

_PASSED_ON = ("approve", "allow", "toolboxes", "memory")


class TabloopAgent(PromptedAgent):
    """Runs `AgentLoopGitHub` as an agent. A session's id is the id of its run.

    `repository_path` is a folder or OWNER/NAME. The workflow puts `fs`, `memory` and `title` in the config,
    and `resume` for a run that was interrupted.
    """

    name = "tabloop"
    _change: AgentLoopGitHub | None = None

    async def work(self, session: AgentSession) -> str:
        run = await self._run_for(session)
        if not session.read_only:
            self._change = run
        if run.log:
            await session.tell(AgentEventType.STATUS, "Going on where it stopped.", cost=run.totals["cost"])
        async with aclosing(run.events()) as events:
            async for event in events:
                cost: dict[str, Any] = (
                    {"cost": event.data["cost"]}
                    if event.type == "model_reply" or event.type == "compaction"
                    else {}
                )
                await session.tell(*sessions.describe(event), event=event, **cost)
        end = next(event.data for event in reversed(run.log) if event.type == "run_end")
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
            self._model().require_key()
        except TabloopError as error:
            return False, str(error)
        return True, None

    def session_id(self, read_only: bool) -> str:
        if not read_only and (cut_short := self.config.get("resume")):
            return str(cut_short)
        return super().session_id(read_only)

    def recording(self, session_id: str) -> AbstractAsyncContextManager[sessions.Recorder | None]:
        return nullcontext()  # The run's log already stores the events.

    async def _run_for(self, session: AgentSession) -> AgentLoopGitHub:
        in_folder = self._is_folder(session.path)
        tools: list[Tool] = []
        if in_folder:
            from tabloop.agents.shell import shell_tool

            fs = open_file_system({"forge": "folder", "path": session.path})
            tools.append(shell_tool(Path(session.path)))
        else:
            fs = self.config.get("fs") or GitHubFileSystem(on_saved_server(session.path))
        options: dict[str, Any] = {
            "fs": fs,
            "model": self._model(),
            # In a folder, write each edit at once, so that shell commands see it.
            "commit": "each" if in_folder and not session.read_only else "review",
            "offer": lambda tool: (tool.read_only or not session.read_only) and self._could_run(tool),
            "max_iterations": int(self.config.get("max_steps") or saved.value("agent.tabloop.max_steps")),
            "max_cost": self.config.get("max_cost"),
        }
        options |= {name: self.config[name] for name in _PASSED_ON if name in self.config}
        goal = None if session.id == self.config.get("resume") else session.prompt
        run = await open_run(session.id, tools, goal=goal, **options)
        run.config.title = self.config.get("title")
        return run

    def _could_run(self, tool: Tool) -> bool:
        """Whether a call of `tool` could be approved. Offering any other tool would waste steps."""
        return not tool.needs_approval or bool(self.config.get("approve")) or self.allows(tool.name)

    def _is_folder(self, path: str) -> bool:
        return not (IN_BROWSER or self.config.get("fs")) and Path(path).is_dir()

    def _model(self) -> Model:
        if isinstance(model := self.config.get("model"), Model):
            return model
        endpoint = {name: self.config.get(name) for name in ("base_url", "api_key", "protocol", "price")}
        return get_model(model or None, **endpoint)


async def open_run(
    id: str, tools: Iterable[Tool] | None = None, *, goal: str | None = None, **options: Any
) -> AgentLoopGitHub:
    """Start a run toward `goal`, or resume the stored one, and allow it to commit an issue's changes."""
    if goal is None:
        run: AgentLoopGitHub = await AgentLoopGitHub.resume(id, tools, **options)
    else:
        run = AgentLoopGitHub(goal, tools, id=id, **options)
    return run
