"""Carries the page's calls to `dispatch`, and the answers back. The other half is runtime/bridge.js."""

import asyncio
import itertools
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from traceback import format_exception
from typing import Any

from tabloop.errors import TabloopError
from tabloop.hosts.browser import page
from tabloop.hosts.browser.deep_json import guard_json
from tabloop.hosts.browser.packages import PINS, load_packages
from tabloop.hosts.secrets import redact
from tabloop.worker.dispatch import context_of, perform
from tabloop.worker.parts import PartFinder

_calls: dict[int, asyncio.Task[Any]] = {}
_questions: dict[int, asyncio.Future[Any]] = {}
_ids = itertools.count(1)


@dataclass(frozen=True)
class _PageCaller:
    call: int

    def emit(self, value: Any) -> None:
        page.send({"type": "event", "id": self.call, "value": value})

    async def ask(self, name: str, *args: Any) -> Any:
        question = next(_ids)
        _questions[question] = answer = asyncio.get_running_loop().create_future()
        try:
            page.send(
                {"type": "question", "id": self.call, "question": question, "name": name, "value": args}
            )
            return await answer
        finally:
            del _questions[question]


async def prepare(download_part: Callable[[str], str]) -> str | None:
    """Load what an agent needs in order to start. Gives the reason, if that fails."""
    guard_json()
    sys.meta_path.insert(0, PartFinder(download_part))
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
    try:
        context = context_of(scope)
    except TabloopError as error:
        _fail(call, error)
        return
    _calls[call] = task = asyncio.get_running_loop().create_task(_run(call, name, params), context=context)
    task.add_done_callback(lambda _: _finish(call))


async def _run(call: int, name: str, params: dict[str, Any]) -> None:
    try:
        result = await perform(name, params, _PageCaller(call))
        page.send({"type": "result", "id": call, "value": result})
    except (Exception, SystemExit, KeyboardInterrupt) as error:
        _fail(call, error)


def _finish(call: int) -> None:
    # Reports a cancellation. `_run` cannot, since a task cancelled before its first step never runs.
    if _calls.pop(call).cancelled():
        page.send({"type": "error", "id": call, "kind": "cancelled", "message": "Stopped."})


def _fail(call: int, error: BaseException) -> None:
    if isinstance(error, TabloopError):
        kind, message, details = error.kind, str(error), error.details()
    else:
        kind, message = "python", f"{type(error).__name__}: {error}"
        details = {"traceback": redact("".join(format_exception(error)))}
    page.send({"type": "error", "id": call, "kind": kind, "message": redact(message), "details": details})
