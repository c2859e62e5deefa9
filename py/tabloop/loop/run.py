"""What a step works with."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from tabloop.fs import FileSystem
from tabloop.loop.conversation import Conversation
from tabloop.loop.drive import Drive
from tabloop.loop.events import EventType
from tabloop.loop.log import RunLog
from tabloop.models import get_model
from tabloop.models.base import Model, ToolCall
from tabloop.tools.base import Tool, Toolbox

CommitMode = Literal["end", "each", "review"]

Approve = Callable[[ToolCall], Any]
"""Sync or async. Gives true or false, or an `Approval`."""


class Options(ABC):
    """What the user chose. Steps read it afresh, so the model and the limits can change while a run goes."""

    _kind = "plain"
    """Which class to resume the run as."""
    goal: str
    instructions: str
    toolboxes: Sequence[Toolbox] | None
    offer: Callable[[Tool], bool] | None = None
    """Keeps the tools that it refuses from the model."""
    memory: FileSystem | None = None
    """Where project memory and skills come from, if not from where the run works."""
    max_iterations: int
    max_cost: float | None
    commit_mode: CommitMode
    approve: Approve | None
    allow: Sequence[str]
    _model: Model | str | None

    @property
    def model(self) -> Model:
        # Resolved on use: reading a past run needs no key.
        if self._model is None or isinstance(self._model, str):
            self._model = get_model(self._model)
        return self._model

    @model.setter
    def model(self, model: Model | str) -> None:
        self._model = model

    @abstractmethod
    def _tools_for(self, fs: FileSystem | None) -> list[Tool]: ...

    def _toolboxes(self) -> Sequence[Toolbox]:
        return self.toolboxes or ()


@dataclass(frozen=True)
class Run:
    log: RunLog
    options: Options
    system: str
    tools: Mapping[str, Tool]
    drive: Drive
    after_write: Callable[[], Awaitable[None]]
    parent: str | None = None
    """In a sub-agent, the id of the `task` call."""

    @property
    def conversation(self) -> Conversation:
        return self.log.state.conversations[self.parent]

    async def record(self, type: EventType, **data: Any) -> None:
        self.log.add(type, data, self.parent)
        await self.log.save()
        await self.drive.pace()
