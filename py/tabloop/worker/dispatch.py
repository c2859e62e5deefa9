"""Runs one call from the page. Nothing here needs a browser, so a test can play the page on CPython."""

import inspect
import random
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import Context, ContextVar, copy_context
from importlib import import_module
from typing import Any, Protocol

from tabloop.errors import TabloopError
from tabloop.forges.outage import when_offline
from tabloop.worker.exposed import OPERATIONS, WORK_OFFLINE


class Caller(Protocol):
    """The page's end of one call."""

    def emit(self, value: Any) -> None:
        """Hand `value` to the call's `onEvent`."""

    async def ask(self, name: str, *args: Any) -> Any:
        """Call one of its `callbacks`. What that throws is raised as a TabloopError."""


_caller: ContextVar[Caller] = ContextVar("caller")
_scopes: dict[int, Context] = {}


async def perform(operation: str, params: Mapping[str, Any], caller: Caller) -> Any:
    """Run "MODULE.FUNCTION" with `params` as its keyword arguments. Give each call a task of its own."""
    module, _, name = operation.partition(".")
    if name not in OPERATIONS.get(module, ()):
        raise TabloopError(f"The page may not call {operation}. If the site was updated, reload it.")
    _caller.set(caller)
    if module in WORK_OFFLINE:
        when_offline.set("use last known")
    result = getattr(import_module(f"tabloop.worker.{module}"), name)(**params)
    return await result if inspect.isawaitable(result) else result


def current_caller() -> Caller:
    return _caller.get()


def emit(value: Any) -> None:
    _caller.get().emit(value)


async def call_page(name: str, *args: Any) -> Any:
    return await _caller.get().ask(name, *args)


@contextmanager
def shared_scope() -> Iterator[int]:
    """Calls that the page makes with this scope see our context variables, and so join our transaction."""
    # Random, so that a scope from before a restart names nothing after it.
    scope = random.getrandbits(48)
    _scopes[scope] = copy_context()
    try:
        yield scope
    finally:
        del _scopes[scope]


def context_of(scope: int | None) -> Context:
    """The context for the task of a call that the page made with `scope`."""
    if scope is None:
        return Context()
    if scope not in _scopes:
        raise TabloopError("That transaction or tool call has ended. Await each step inside it.")
    return _scopes[scope].copy()
