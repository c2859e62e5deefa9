"""How a run is set up, and a stored one set up again. A run stores no key, so each is looked up anew."""

import inspect
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

from tabloop.errors import TabloopError
from tabloop.forges.address import with_saved_token
from tabloop.fs import FileSystem, open_file_system
from tabloop.hosts.store import Store
from tabloop.loop.events import CommitMode, Mode, Place, RunStart, StoredConfig
from tabloop.loop.state import RunState
from tabloop.models import get_model
from tabloop.models.base import Model, ToolCall
from tabloop.tools.base import Output, Target, Tool, Toolbox, ToolContext

_NOT_IN_A_REVIEW = ("propose", "forge_comment", "forge_write_issue")


@dataclass(frozen=True)
class Question(ToolCall):
    """A call that waits for approval."""

    scope: Sequence[str] = ()
    """What "always" would cover: hosts, packages, commands or paths. Empty for every use of the tool."""


@dataclass(frozen=True)
class Approval:
    """A fuller answer than true or false."""

    allowed: bool
    always: bool = False
    """Allow the same for the rest of the run, within the question's `scope`."""
    reason: str = ""
    """Why not; or the answer to `ask_user`. The model sees it."""
    params: dict[str, Any] | None = None
    """Run the call with these arguments in place of the model's."""

    @classmethod
    def of(cls, answer: object) -> "Approval":
        """Any answer as an `Approval`. Of other values, only `True` allows."""
        return answer if isinstance(answer, Approval) else cls(answer is True)


Approve = Callable[[Question], Any]
"""Sync or async. Only `True`, or an `Approval` that allows, lets the call run."""

AskUser = Callable[[str, list[str]], Any]
"""Sync or async. It is given a question and the options, and gives the answer as text, or None for none."""

AroundCall = Callable[[ToolCall, ToolContext, Callable[[], Awaitable[Output]]], Awaitable[Output]]
"""It is given a call that may run and a function that runs it, and gives the call's result."""


@dataclass
class RunConfig:
    """What the user chose. Steps read it afresh, so the model and the limits can change while a run goes."""

    goal: str
    kind: Literal["plain", "github"] = "plain"
    """Whether it has the built-in tools, and so which class resumes it."""
    title: str | None = None
    """What to call the run in a list, if not by its goal."""
    commit: CommitMode = "end"
    max_iterations: int = 25
    max_cost: float | None = None
    allow: list[str] = field(default_factory=list)
    instructions: str = ""
    target: Target | None = None
    writes_each_call: bool = False
    """Whether `around_call` writes a call's changes or drops them, as in an editor. A resume resets it."""
    mode: Mode | None = None
    """One that was chosen and is not in the log yet."""

    # These hold functions or keys. They are not stored, but what they withhold is.
    model: Model | str | None = None
    tools: list[Tool] | None = None
    toolboxes: Sequence[Toolbox] | None = None
    """None for the saved ones."""
    approve: Approve | None = None
    ask: AskUser | None = None
    around_call: AroundCall | None = None
    offer: Callable[[Tool], Any] | None = None
    memory: FileSystem | None = None

    def __post_init__(self) -> None:
        if self.commit not in get_args(CommitMode):
            raise TabloopError(f"There is no commit mode {self.commit!r}. Choose end, each or review.")
        if self.mode not in (None, *get_args(Mode)):
            raise TabloopError(f"There is no mode {self.mode!r}. Choose edit or plan.")
        if self.mode == "plan" and self.target and self.target["issue"]:
            raise TabloopError("An issue's work has no plan mode. Have the issue planned first instead.")
        if self.ask is not None and not callable(self.ask):
            raise TabloopError("ask must be a function of the question and its options.")
        if not isinstance(self.max_iterations, int) or self.max_iterations < 1:
            raise TabloopError(f"max_iterations is {self.max_iterations!r}. Give a whole number, 1 or more.")
        if not isinstance(self.max_cost, int | float | None):
            raise TabloopError(f"max_cost is {self.max_cost!r}. Give a number of US dollars.")
        if self.approve is not None and not callable(self.approve):
            raise TabloopError('approve must be a function of the call. To allow all, pass allow=["*"].')
        by_name: dict[str, Tool] = {}
        for tool in self.tools or ():
            if not isinstance(tool, Tool):
                raise TabloopError(f"{tool!r} is not a tool. Mark a function with @tool, or use Tool(...).")
            if by_name.setdefault(tool.name, tool) is not tool:
                raise TabloopError(f"Two tools are named {tool.name}. Rename one.")

    def mode_of(self, state: RunState) -> Mode:
        return self.mode or state.mode

    def choose_mode(self, mode: Mode) -> None:
        self.mode = replace(self, mode=mode).mode  # The copy checks the value.

    def open_model(self) -> Model:
        """The model. A name is looked up only now, since reading a past run needs no key."""
        if self.model is None or isinstance(self.model, str):
            self.model = get_model(self.model)
        return self.model

    async def offers(self, tool: Tool, before: StoredConfig | None) -> bool:
        """Whether the model gets `tool`. What was withheld `before` stays so, without a new `offer`."""
        if self.target and not _serves(tool, self.target):
            return False
        is_own = any(tool is own for own in self.tools or ())
        if before and not is_own and tool.name in (before["own_tools"] or ()):
            return False  # The run had replaced this one with its own, which was not given again.
        if self.offer:
            wanted = self.offer(tool)
            return bool(await wanted if inspect.isawaitable(wanted) else wanted)
        if not before or (is_own and tool.name not in (before["own_tools"] or ())):
            return True
        return before["offered"] is None or tool.name in before["offered"]

    def stored(self, offered: Sequence[str], before: StoredConfig | None) -> StoredConfig:
        """As `run_start` holds it, given the names of the tools on offer and what the last start held."""
        own = None if self.tools is None else [tool.name for tool in self.tools]
        if before and before["own_tools"] is not None:
            own = list(dict.fromkeys([*before["own_tools"], *(own or ())]))
        allowed: list[str] | None = [] if self.offer else before["offered"] if before else None
        stored: StoredConfig = {
            "goal": self.goal,
            "title": self.title or (before["title"] if before else None),
            "kind": self.kind,
            "commit": self.commit,
            "max_iterations": self.max_iterations,
            "max_cost": self.max_cost,
            "allow": self.allow,
            "instructions": self.instructions,
            "own_tools": own,
            "offered": None if allowed is None else list(dict.fromkeys([*allowed, *offered])),
            "saved_toolboxes": self.toolboxes is None,
            "memory": self.memory.location if self.memory else None,
        }
        if self.writes_each_call:
            stored["writes_each_call"] = True
        return {**stored, "target": self.target} if self.target else stored


def _serves(tool: Tool, target: Target) -> bool:
    """Whether a run with this target's purpose has a use for the tool."""
    if target["purpose"] == "plan":
        return tool.read_only
    return target["purpose"] == "change" or tool.name not in _NOT_IN_A_REVIEW


def stored_place(start: RunStart, place: Place, store: Store | None) -> FileSystem:
    """The saved token is added for the saved server, or for one that it went to when the run began."""
    if "api_url" in place:
        place = with_saved_token(place, also_for=start["keys_sent"].get("GITHUB_TOKEN", ()))
    return open_file_system(place, store=store)


def stored_model(
    start: RunStart, name: str | None = None, protocol: str | None = None, price: str | None = None
) -> Model:
    """The run's own model or, by `name`, another on the same server."""
    settings = start["model_settings"]
    if name in (None, settings.get("model")):
        name, protocol = settings.get("model"), protocol or settings.get("protocol")
        price = price or settings.get("price")
    return get_model(name, base_url=settings.get("base_url"), protocol=protocol, price=price)
