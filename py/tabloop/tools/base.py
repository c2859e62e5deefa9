"""What a tool is."""

import json
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from contextvars import ContextVar
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from tabloop.errors import Denied, TabloopError

MAX_RESULT_CHARS = 30_000


@dataclass(frozen=True)
class Tool:
    """Something a model can do. `execute(params)` may be sync or async; `schema` is JSON Schema."""

    name: str
    description: str
    schema: dict[str, Any]
    execute: Callable[[dict[str, Any]], Any]
    read_only: bool = False
    needs_approval: bool = False
    _: KW_ONLY
    replayable: bool = False
    """Its only effects are staged changes, so a call that a crash cut short can simply run again."""

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and self.name):
            raise TabloopError("A tool needs a name.")
        if not _is_json_object(self.schema):
            raise TabloopError(
                f'The schema of {self.name} must be a JSON Schema, such as {{"type": "object"}}.'
            )
        if not callable(self.execute):
            raise TabloopError(f"The execute of {self.name} must be a function that takes the parameters.")


Notify = Callable[[str], Awaitable[None]]

Toolbox = Callable[[Notify], AbstractAsyncContextManager[Sequence[Tool]]]
"""Tools that need a connection, opened each time a run starts. It is given a way to warn the user."""


def _is_json_object(value: object) -> bool:
    try:
        return json.dumps(value).startswith("{")
    except (TypeError, ValueError, RecursionError):
        return False


@dataclass(frozen=True)
class Output:
    """A result that answers twice: `content` for the model and `details`, as JSON, for the screen."""

    content: str
    details: dict[str, Any] = field(default_factory=dict)


asker: ContextVar[Callable[[str, dict[str, Any]], Awaitable[None]]] = ContextVar("asker")
"""How the run in progress puts a question to its user."""


async def confirm(action: str, params: dict[str, Any]) -> None:
    """Ask, in the middle of a call, as if `action` were a tool that needs approval. A no raises `Denied`."""
    ask = asker.get(None)
    if ask is None:
        raise Denied(f"{action} needs approval, and there is nobody to ask outside a run.")
    await ask(action, params)
