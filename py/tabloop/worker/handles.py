"""The agents behind the page's proxies. A handle says how to make its agent, so any of them can be let go."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, NotRequired, TypedDict

from tabloop.errors import Denied, TabloopError
from tabloop.forges.address import saved_tokens, with_saved_token
from tabloop.hosts import IN_BROWSER, current_host
from tabloop.loop.agent import AgentLoop, AgentLoopGitHub
from tabloop.loop.events import Event
from tabloop.models import get_model
from tabloop.models.base import Model, OnDelta, Prompt, Reply
from tabloop.worker import files
from tabloop.worker.dispatch import Caller, current_caller
from tabloop.worker.page_tools import ask_page, ask_user_on_page, offered_by_page, page_tool, python_tools

IDLE_AGENTS_KEPT = 2

_OPTIONS = (
    "model",
    "max_iterations",
    "max_cost",
    "allow",
    "instructions",
    "toolboxes",
    "fs",
    "approve",
    "ask",
    "mode",
    "attachments",
)
_REPOSITORY_OPTIONS = ("commit", "offer", "memory")


class Handle(TypedDict):
    """Made by static/api/run-handle.js."""

    key: str
    """Names the proxy. Two of them may be open on one run."""
    id: str
    kind: NotRequired[str]
    """"plain" or "github". Absent for a run that is resumed."""
    goal: NotRequired[str]
    options: dict[str, Any]
    """The constructor's. A file system is its handle, and a function on the page is True."""
    seen: int
    """How many stored events the page has."""
    tools: NotRequired[list[dict[str, Any]]]
    python_tools: NotRequired[str]
    """The source of a file of tools."""


@dataclass
class Opened:
    """An agent, and the page's calls that are using it."""

    agent: AgentLoop
    made_from: list[str | None]
    sent: int
    """How many stored events the page has."""
    model_choice: object = None
    callers: list[Caller] = field(default_factory=list)
    """Events go only to the first, so the page hears each of them once."""
    runs: int = 0
    """How many of them make the run go on."""
    idle: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def is_running(self) -> bool:
        """The status alone does not say: a run that nobody drives is "waiting" too, if a question is open."""
        fixing = isinstance(self.agent, AgentLoopGitHub) and self.agent.fixing
        return self.runs > 0 and (fixing or self.agent.status in ("running", "waiting"))

    @property
    def undoing(self) -> str | None:
        return self.agent.undoing if isinstance(self.agent, AgentLoopGitHub) else None

    @property
    def updating(self) -> bool:
        return isinstance(self.agent, AgentLoopGitHub) and self.agent.updating

    def configure(self, options: dict[str, Any]) -> None:
        """Take up the options that can be set while a run goes."""
        agent, choice = self.agent, [options.get("model"), current_host().saved_model()]
        agent.commit_mode = options.get("commit", agent.commit_mode)
        # A model spends requests on learning what its server takes, so it is kept until the choice changes.
        if choice != self.model_choice and options.get("model") is not None:
            agent.model, self.model_choice = _model(options["model"]), choice
        agent.max_iterations = options.get("max_iterations", agent.max_iterations)
        agent.max_cost = options.get("max_cost", agent.max_cost)
        agent.config.approve = ask_page if options.get("approve") else None
        agent.config.ask = ask_user_on_page if options.get("ask") else None
        if "mode" in options:
            agent.mode = options["mode"]

    def state(self) -> dict[str, Any]:
        """The attributes that the page's proxy shows."""
        names = ("goal", "status", "totals", "max_iterations", "max_cost", "commit_mode")
        state = {name: getattr(self.agent, name) for name in names}
        return state | {
            "mode": self.agent.mode,
            "location": self.agent.fs and self.agent.fs.location,
            "undoing": self.undoing,
            "updating": self.updating,
        }

    def forward(self, event: Event) -> None:
        if not self.callers:
            return
        # A delta, or a retry before the run has begun, is not stored. It has the next event's number.
        stored = event.seq < len(self.agent.log)
        self.catch_up(event.seq + stored)
        if not stored:
            self.callers[0].emit({"event": event, "stored": False})

    def catch_up(self, count: int) -> None:
        """Send the stored events before number `count` that the page lacks."""
        for index, event in enumerate(self.agent.log[self.sent : count]):
            self.callers[0].emit({"event": event, "stored": True, "state": None if index else self.state()})
        self.sent = max(self.sent, count)


opened_by_key: dict[str, Opened] = {}
"""The most recently used comes last."""


@asynccontextmanager
async def using(handle: Handle, *, to_run: bool = False) -> AsyncIterator[Opened]:
    """The handle's agent. Until the block ends, its events go to the page."""
    await _hide_mcp_keys()
    opened, caller = await _open(handle, to_run), current_caller()
    opened_by_key[handle["key"]] = opened_by_key.pop(handle["key"])
    opened.callers.append(caller)
    opened.runs += to_run
    opened.idle.clear()
    try:
        yield opened
    finally:
        opened.runs -= to_run
        if len(opened.callers) == 1:
            opened.catch_up(len(opened.agent.log))
            opened.idle.set()
        caller.emit({"state": opened.state()})
        opened.callers.remove(caller)
        # What has been settled for an undo or an update is not stored, so its agent stays.
        spare = [
            key for key, each in opened_by_key.items() if not (each.callers or each.undoing or each.updating)
        ]
        for key in spare[:-IDLE_AGENTS_KEPT]:
            del opened_by_key[key]


def opened_agent(run: str) -> AgentLoop | None:
    """The run's agent if one is open, which saves reading its whole log again."""
    return next((each.agent for each in reversed(opened_by_key.values()) if each.agent.id == run), None)


async def _hide_mcp_keys() -> None:
    """Before anything is logged, since a message may quote one. The host itself hides the other keys."""
    if IN_BROWSER:
        from tabloop.hosts.browser.page import setting

        if setting("tabloop-mcp"):
            from tabloop.tools.mcp.toolboxes import hold_page_keys

            await hold_page_keys()


async def _open(handle: Handle, to_run: bool) -> Opened:
    """Find the agent, or make it: at first, and after its token is replaced or the page brings its tools.

    A call that starts the run never takes an outdated agent. It waits for those that are using it.
    """
    key = handle["key"]
    while True:
        known = opened_by_key.get(key)
        is_current = known and known.made_from == _ingredients(handle, known.agent)
        if known and (is_current or known.is_running or (known.callers and not to_run)):
            return known
        if known and known.callers:
            await known.idle.wait()
            continue
        tokens = saved_tokens()
        agent = await _make_agent(handle)
        if tokens != saved_tokens():  # It may have got either.
            continue
        # Another call may have made or taken an agent meanwhile. Then look again.
        if (now := opened_by_key.get(key)) is None or (now is known and not now.callers):
            sent = max(handle["seen"], known.sent if known else 0)
            opened_by_key[key] = fresh = Opened(agent, _ingredients(handle, agent), min(sent, len(agent.log)))
            agent.watch(fresh.forward)
            return fresh


def _ingredients(handle: Handle, agent: AgentLoop) -> list[str | None]:
    """What outdates an agent when it changes: the page's tools, and the saved tokens for its places."""
    systems = (agent.home, agent.config.memory) if isinstance(agent, AgentLoopGitHub) else (agent.fs,)
    places = [fs.location for fs in systems if fs and "api_url" in fs.location]
    return [handle.get("python_tools"), *(with_saved_token(place).get("auth") for place in places)]


async def _make_agent(handle: Handle) -> AgentLoop:
    options = _arguments(handle)
    tools = [page_tool(lambda: agent.fs, **tool) for tool in handle["tools"]] if "tools" in handle else None
    if source := handle.get("python_tools"):
        tools = [*(tools or ()), *await python_tools(source)]
    agent: AgentLoop
    if handle["seen"] or "kind" not in handle:
        agent = await AgentLoop.resume(handle["id"], tools, **options)
    else:
        kind = AgentLoopGitHub if handle["kind"] == "github" else AgentLoop
        agent = kind(handle.get("goal", ""), tools, id=handle["id"], **options)
    return agent


def _arguments(handle: Handle) -> dict[str, Any]:
    """The handle's options as the constructor takes them. `configure` adds the rest."""
    options = dict(handle["options"])
    if unknown := options.keys() - {*_OPTIONS, *_REPOSITORY_OPTIONS}:
        raise TabloopError(
            f"There is no option {min(unknown)}. Choose from model, fs, commit, mode, attachments, approve, "
            "ask, allow, offer, memory, maxIterations, maxCost, instructions, toolboxes, pythonTools and id."
        )
    if handle.get("kind") == "plain" and (misplaced := options.keys() & _REPOSITORY_OPTIONS):
        raise TabloopError(f"Only AgentLoopGitHub takes {min(misplaced)}. Use that class, or leave it out.")
    if options.get("toolboxes"):
        raise TabloopError("From JavaScript, toolboxes can only be [], which connects to no MCP server.")
    for name in ("model", "approve", "ask", "mode"):
        options.pop(name, None)
    for name in options.keys() & {"fs", "memory"}:
        options[name] = options[name] and files.file_system(options[name])
    if "offer" in options:
        options["offer"] = offered_by_page if options["offer"] else None
    return options


class _NoModel(Model):
    """Stands for a saved model that was removed, so that a run does not go on with the default one."""

    name = "no model"

    @property
    def settings(self) -> dict[str, str]:
        return {}

    async def reply(self, prompt: Prompt, on_delta: OnDelta) -> Reply:
        raise Denied("No model is saved any more. Choose one in the settings, then resume.", "model")


def _model(choice: Any) -> Model:
    if choice == {} and not current_host().saved_model():
        return _NoModel()
    if isinstance(choice, str):
        return get_model(choice)
    if not isinstance(choice, dict):
        raise TabloopError('A model is a name, as "provider:name", or {model, api_key, base_url, protocol}.')
    if choice.get("script") == "demo":
        from tabloop.worker.demo import DemoModel

        return DemoModel()
    return get_model(
        choice.get("model"),
        **{name: choice.get(name) for name in ("base_url", "api_key", "protocol", "price")},
    )
