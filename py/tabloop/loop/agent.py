"""`AgentLoop`: starting, following, stopping and resuming a run."""

import secrets
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Literal

from tabloop.errors import Busy, TabloopError
from tabloop.fs import FileSystem, open_file_system
from tabloop.hosts import IN_BROWSER, current_host
from tabloop.hosts.store import Store
from tabloop.loop import export
from tabloop.loop.commits import Committer
from tabloop.loop.drive import Drive, EventStream, wound_down
from tabloop.loop.events import Event, Status, encodable
from tabloop.loop.log import Listener, RunLog
from tabloop.loop.reopen import stored_model, stored_place
from tabloop.loop.run import Approve, Options
from tabloop.loop.stretch import Stretch
from tabloop.models.base import Model
from tabloop.tools.base import Tool, Toolbox
from tabloop.tools.files import file_tools


class AgentLoop(Options):
    """A model that works toward a goal with tools. Every step is stored, so the run can always go on.

    With `fs` and no `tools` it gets the file tools; in a tab, `fs` then defaults to the browser workspace.
    """

    _remembered: tuple[str, ...] = ("max_iterations", "max_cost")
    """The arguments that a resumed run takes from its log."""

    def __init__(
        self,
        goal: str,
        tools: Iterable[Tool] | None = None,
        *,
        model: Model | str | None = None,
        fs: FileSystem | None = None,
        max_iterations: int = 25,
        max_cost: float | None = None,
        approve: Approve | None = None,
        allow: Sequence[str] = (),
        instructions: str = "",
        toolboxes: Sequence[Toolbox] | None = None,
        store: Store | None = None,
        id: str | None = None,
    ) -> None:
        self.goal = _message(goal, "goal")
        self.id = id or secrets.token_hex(5)
        self._model, self.max_iterations, self.max_cost = model, max_iterations, max_cost
        self.approve, self.allow = approve, [allow] if isinstance(allow, str) else list(allow)
        self.instructions, self.toolboxes, self.commit_mode = instructions, toolboxes, "end"
        self._tools = None if tools is None else _checked(tools)
        if not isinstance(max_iterations, int) or max_iterations < 1:
            raise TabloopError(f"max_iterations is {max_iterations!r}. Give a whole number, 1 or more.")
        if not isinstance(max_cost, int | float | None):
            raise TabloopError(f"max_cost is {max_cost!r}. Give a number of US dollars.")
        if approve is not None and not callable(approve):
            raise TabloopError('approve must be a function of the call. To allow all, pass allow=["*"].')
        if not isinstance(fs, FileSystem | None):
            raise TabloopError("fs must be a file system. Make one with GitHubFileSystem(config).")
        if "/" in self.id:
            raise TabloopError(f"The run id {self.id!r} holds a slash. Choose one without.")
        if fs is None and tools is None and IN_BROWSER:
            fs = open_file_system({"forge": "workspace"}, store=store)
        self._log = RunLog(current_host().store if store is None else store, self.id)
        self._committer = Committer(self._log, fs) if fs else None
        self._drive: Drive | None = None

    @staticmethod
    async def resume(
        id: str,
        tools: Iterable[Tool] | None = None,
        *,
        model: Model | str | None = None,
        fs: FileSystem | None = None,
        store: Store | None = None,
        **options: Any,
    ) -> Any:
        """Open a stored run, as the class that began it. What is left out is as it was, where it can be."""
        await wound_down(id)
        log = RunLog(current_host().store if store is None else store, id)
        await log.load()
        setup = log.state.setup
        if fs is None and setup["place"]:
            fs = stored_place(setup, store)
        if model is None:
            with suppress(TabloopError):
                model = stored_model(setup)
        kinds: list[type[AgentLoop]] = [AgentLoop, *AgentLoop.__subclasses__()]
        kind = next(each for each in kinds if each._kind == setup["kind"])
        remembered = {name: setup[name] for name in kind._remembered}
        agent = kind(setup["goal"], tools, model=model, fs=fs, store=log.store, id=id, **remembered | options)
        agent._log.adopt(log.events)
        return agent

    @property
    def status(self) -> Status:
        logged, drive = self._log.state.status, self._active_drive()
        if drive is None:
            return "stopped" if logged == "running" else logged
        if drive.ending:
            return logged
        return "stopped" if drive.stopped else "waiting" if logged == "waiting" else "running"

    @property
    def fs(self) -> FileSystem | None:
        return self._committer.fs if self._committer else None

    @property
    def log(self) -> Sequence[Event]:
        """The stored events so far."""
        return self._log.events

    @property
    def totals(self) -> dict[str, Any]:
        """Steps, input and output tokens, cost in US dollars (None if unknown) and seconds."""
        return self._log.state.totals.as_json()

    async def run(self) -> str:
        """Go on until the run ends, and return the final answer. A limit or a stop gives `Error: …`."""
        return await (await self._running()).answer()

    async def send(self, text: str) -> str:
        """Add a message and return the next answer. A run in progress takes it up at its next step."""
        return await (await self._running(_message(text, "message"))).answer()

    def events(self, message: str | None = None) -> EventStream:
        """Run, yielding each event. Leaving early stops the run; a failure is raised after its `run_end`."""
        message = None if message is None else _message(message, "message")
        return EventStream(self._log, partial(self._start, message))

    def stop(self) -> None:
        """End the request or tool in flight. The run can go on later."""
        if self._drive:
            self._drive.stop()

    def watch(self, listener: Listener) -> Callable[[], None]:
        """Call `listener` with every event from now on, until the returned function is called."""
        self._log.listeners.append(listener)
        return partial(self._log.listeners.remove, listener)

    def export(self, format: Literal["json", "markdown"] = "json") -> str:
        if format not in ("json", "markdown"):
            raise TabloopError(f"There is no export format {format!r}. Choose json or markdown.")
        return export.as_json(self._log) if format == "json" else export.as_markdown(self._log)

    def _tools_for(self, fs: FileSystem | None) -> list[Tool]:
        return self._tools if self._tools is not None else file_tools(fs) if fs else []

    def _active_drive(self) -> Drive | None:
        return self._drive if self._drive and not self._drive.task.done() else None

    async def _running(self, message: str | None = None) -> Drive:
        await wound_down(self.id)
        if (drive := self._active_drive()) is None:
            return await self._start(message)
        if message is not None and drive.messages is not None:
            drive.messages.append(message)
        elif message is not None:
            self._log.add("user_message", {"text": message})
            await self._log.save()
        return drive

    async def _start(self, message: str | None) -> Drive:
        await wound_down(self.id)
        if self._active_drive():
            raise Busy(f"Run {self.id} is already going. Use watch() to follow it, or stop() it first.")
        stretch = Stretch(self, self._log, self._committer)
        self._drive = Drive(self._log, stretch.run, message)
        return self._drive


def _message(text: str, what: str) -> str:
    if not (isinstance(text, str) and text.strip()):
        raise TabloopError(f"The {what} is empty. Say what the agent should do.")
    return encodable(text)


def _checked(tools: Iterable[Tool]) -> list[Tool]:
    checked: dict[str, Tool] = {}
    for tool in tools:
        if not isinstance(tool, Tool):
            raise TabloopError(f"{tool!r} is not a tool. Mark a function with @tool, or use Tool(...).")
        if checked.setdefault(tool.name, tool) is not tool:
            raise TabloopError(f"Two tools are named {tool.name}. Rename one.")
    return list(checked.values())
