"""Calls in both directions over a port. The other end is static/sandbox/channel.js."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from pyodide.ffi import JsException, create_proxy, to_js

from tabloop.errors import TabloopError


class PortChannel:
    """Parameters and results come as JavaScript's own values."""

    def __init__(
        self, port: Any, handlers: Mapping[str, Callable[[Any], Awaitable[Any]]], peer: str = "The sandbox"
    ) -> None:
        self._port, self._handlers, self._peer = port, handlers, peer
        self._waiting: dict[int, asyncio.Future[Any]] = {}
        self._answering: set[asyncio.Task[None]] = set()
        self._calls = 0
        port.onmessage = self._listener = create_proxy(self._receive)

    def call(self, name: str, params: Any = None) -> "asyncio.Future[Any]":
        self._calls += 1
        self._port.postMessage(to_js({"id": self._calls, "name": name, "params": params}))
        return self._waiting.setdefault(self._calls, asyncio.Future())

    def close(self) -> None:
        self._port.onmessage = None
        self._port.close()
        self._listener.destroy()
        for task in self._answering:
            task.cancel()

    def _receive(self, event: Any) -> None:
        id, name, params, result, error = (
            getattr(event.data, field, None) for field in ("id", "name", "params", "result", "error")
        )
        if name is not None:
            self._answering.add(task := asyncio.ensure_future(self._answer(id, name, params)))
            task.add_done_callback(self._answering.discard)
        elif (waiting := self._waiting.pop(id or 0, None)) and not waiting.done():
            if error is None:
                waiting.set_result(result)
            else:
                waiting.set_exception(TabloopError(f"{self._peer} failed: {str(error)[:500]}"))

    async def _answer(self, id: int | None, name: str, params: Any) -> None:
        try:
            reply = {"result": await self._handlers[name](params)}
        except JsException as error:
            reply = {"error": error.message}
        except Exception as error:
            reply = {"error": str(error)}
        if id:
            self._port.postMessage(to_js({"id": id, **reply}))
