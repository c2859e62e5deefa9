"""The agents behind the page's proxies. A handle says how to make its agent, so any of them can be let go."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import Context, copy_context
from dataclasses import dataclass, field
from typing import Any, NotRequired, TypedDict

from tabloop.errors import Conflict, TabloopError
from tabloop.hosts import current_host
from tabloop.loop.agent import AgentLoop
from tabloop.loop.events import Event
from tabloop.loop.github import AgentLoopGitHub
from tabloop.worker.dispatch import emit
from tabloop.worker.files import file_system
from tabloop.worker.page_tools import ask_page, page_tool, python_tools

IDLE_AGENTS_KEPT = 2

_OPTIONS = ("model", "commit", "max_iterations", "max_cost", "allow", "instructions")


class Handle(TypedDict):
    """Made by static/api/run-handle.js."""

    key: str
    """Names the proxy. Two of them may be open on one run."""
    id: str
    kind: NotRequired[str]
    """Absent for a run that is resumed."""
    goal: str
    options: dict[str, Any]
    seen: int
    """How many stored events the page has."""
    fs: NotRequired[Any]
    tools: NotRequired[list[dict[str, Any]]]
    python_tools: str
    asks: bool


@dataclass
class Opened:
    agent: AgentLoop
    made_from: str
    sent: int
    conflict: Conflict | None = None
    model_choice: object = None
    calls: list[Context] = field(default_factory=list)
    """Those in flight. The oldest carries the news, so the page hears each event once."""

    def forward(self, event: Event) -> None:
        if not self.calls:
            return
        # A delta, or a retry before the run has begun, is not stored. It has the next event's number.
        stored = event.seq < len(self.agent.log)
        self.catch_up(event.seq + stored)
        if not stored:
            self.tell(event, stored=False)

    def catch_up(self, count: int) -> None:
        for event in self.agent.log[self.sent : count]:
            self.tell(event, stored=True)
        self.sent = max(self.sent, count)

    def tell(self, event: Event, *, stored: bool) -> None:
        news = {"event": event, "stored": stored, "status": self.agent.status, "totals": self.agent.totals}
        self.calls[0].run(emit, news)


opened_by_key: dict[str, Opened] = {}
"""The most recently used comes last."""


@asynccontextmanager
async def using(handle: Handle) -> AsyncIterator[Opened]:
    """The handle's agent. Until the block ends, its events go to the page."""
    opened, call = await _open(handle), copy_context()
    opened.calls.append(call)
    try:
        yield opened
    finally:
        if len(opened.calls) == 1:
            opened.catch_up(len(opened.agent.log))
        call.run(emit, {"status": opened.agent.status, "totals": opened.agent.totals})
        opened.calls[:] = [other for other in opened.calls if other is not call]
        for key in [key for key, each in opened_by_key.items() if not each.calls][:-IDLE_AGENTS_KEPT]:
            del opened_by_key[key]


async def _open(handle: Handle) -> Opened:
    # A new token in the settings takes a new file system.
    made_from = json.dumps([current_host().saved_repository(), handle["python_tools"]])
    key = handle["key"]
    known = opened_by_key.get(key)
    if known is None or (known.made_from != made_from and not known.calls):
        agent = await _make_agent(handle)
        if opened_by_key.get(key, known) is known:  # Or else another call was quicker.
            opened_by_key[key] = fresh = Opened(agent, made_from, min(handle["seen"], len(agent.log)))
            agent.watch(fresh.forward)
    opened_by_key[key] = opened = opened_by_key.pop(key)
    opened.agent.approve = ask_page if handle["asks"] else None
    return opened


async def _make_agent(handle: Handle) -> AgentLoop:
    if unknown := handle["options"].keys() - _OPTIONS:
        raise TabloopError(
            f"There is no option {min(unknown)}. "
            "Choose from model, fs, commit, approve, allow, maxIterations, maxCost, instructions and id."
        )
    options = {name: value for name, value in handle["options"].items() if name != "model"}
    options["fs"] = file_system(handle["fs"]) if "fs" in handle else None
    tools = [page_tool(**tool) for tool in handle["tools"]] if "tools" in handle else None
    if handle["python_tools"]:
        tools = [*(tools or ()), *await python_tools(handle["python_tools"])]
    if handle.get("kind") == "plain" and "commit" in options:
        raise TabloopError("Only AgentLoopGitHub takes a commit mode. Use that class, or leave it out.")
    if handle["seen"] or "kind" not in handle:
        resumed: AgentLoop = await AgentLoop.resume(handle["id"], tools, **options)
        return resumed
    kind = AgentLoopGitHub if handle["kind"] == "github" else AgentLoop
    return kind(handle["goal"], tools, id=handle["id"], **options)
