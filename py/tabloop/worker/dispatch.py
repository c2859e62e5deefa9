"""Runs the page's calls. The JavaScript half is static/runtime/bridge.js."""

import asyncio
import inspect
import itertools
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import Context, ContextVar, copy_context
from importlib import import_module
from traceback import format_exception
from typing import Any, TypeVar

from tabloop.errors import TabloopError
from tabloop.hosts.browser import page
from tabloop.hosts.browser.deep_json import guard_json
from tabloop.hosts.browser.packages import PINS, load_packages
from tabloop.hosts.secrets import redact

Function = TypeVar("Function", bound=Callable[..., Any])

_operations: dict[str, Callable[..., Any]] = {}
_calls: dict[int, asyncio.Task[Any]] = {}
_questions: dict[int, asyncio.Future[Any]] = {}
_scopes: dict[int, Context] = {}
_ids = itertools.count(1)
_current_call: ContextVar[int] = ContextVar("current_call")


def operation(function: Function) -> Function:
    """Let the page call this function, as "MODULE.NAME". Its params arrive as keyword arguments."""
    _operations[f"{function.__module__.rpartition('.')[2]}.{function.__name__}"] = function
    return function


def emit(value: Any) -> None:
    """Hand `value` to the current call's `onEvent`."""
    page.send({"type": "event", "id": _current_call.get(), "value": value})


async def call_page(name: str, *args: Any) -> Any:
    """Call one of the current call's `callbacks`. What it throws is raised as a TabloopError."""
    question = next(_ids)
    _questions[question] = answer = asyncio.get_running_loop().create_future()
    try:
        page.send(
            {"type": "question", "id": _current_call.get(), "question": question, "name": name, "value": args}
        )
        return await answer
    finally:
        del _questions[question]


@contextmanager
def shared_scope() -> Iterator[int]:
    """Calls that the page makes with this `scope` see our context variables, and so join our stage."""
    # Random, so that a scope from before a restart names nothing after it.
    scope = random.getrandbits(48)
    _scopes[scope] = copy_context()
    try:
        yield scope
    finally:
        del _scopes[scope]


async def prepare() -> str | None:
    """Load what an agent needs in order to start. Gives the reason, if that fails."""
    guard_json()
    try:
        await load_packages(*(name for name, pin in PINS.items() if pin["at_start"]))
    except TabloopError as error:
        return str(error)
    import_module("tabloop.worker.runs")
    return None


def receive(text: str, marker: str, buffers: Any) -> None:
    message = page.unpack(text, marker, buffers)
    match message["type"]:
        case "settings":
            page.update_settings(message["values"])
        case "call":
            _start(message["id"], message["operation"], message["params"], message.get("scope"))
        case "cancel" if task := _calls.get(message["id"]):
            task.cancel()
        case "answer" if (answer := _questions.get(message["id"])) and not answer.done():
            if "error" in message:
                answer.set_exception(TabloopError(message["error"]))
            else:
                answer.set_result(message.get("value"))


def _start(call: int, name: str, params: dict[str, Any], scope: int | None) -> None:
    if scope is not None and scope not in _scopes:
        _fail(call, TabloopError("That transaction or tool call has ended. Await each step inside it."))
        return
    context = Context() if scope is None else _scopes[scope].copy()
    context.run(_current_call.set, call)
    _calls[call] = task = asyncio.get_running_loop().create_task(_run(call, name, params), context=context)
    task.add_done_callback(lambda _: _finish(call))


async def _run(call: int, name: str, params: dict[str, Any]) -> None:
    try:
        import_module(f"tabloop.worker.{name.partition('.')[0]}")
        result = _operations[name](**params)
        if inspect.isawaitable(result):
            result = await result
        page.send({"type": "result", "id": call, "value": result})
    except (Exception, SystemExit, KeyboardInterrupt) as error:
        _fail(call, error)


def _finish(call: int) -> None:
    # Here, because a task that is cancelled before its first step runs none of its code.
    if _calls.pop(call).cancelled():
        page.send({"type": "error", "id": call, "kind": "cancelled", "message": "Stopped."})


def _fail(call: int, error: BaseException) -> None:
    if isinstance(error, TabloopError):
        kind, message, details = error.kind, str(error), error.details()
    else:
        kind, message = "python", f"{type(error).__name__}: {error}"
        details = {"traceback": redact("".join(format_exception(error)))}
    page.send({"type": "error", "id": call, "kind": kind, "message": redact(message), "details": details})
