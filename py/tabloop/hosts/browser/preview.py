"""A frame out of sight, for the `preview` tool. The JavaScript half is static/preview/capture.js."""

import asyncio
import contextvars
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any

from js import JSON, MessageChannel, postMessage
from pyodide.ffi import to_js

from tabloop.hosts.browser.channel import PortChannel
from tabloop.hosts.untrusted import load_json

Serve = Callable[[str, str], Coroutine[Any, Any, Any]]
"""Given the path of the page on show, and an address that it asks for."""


@asynccontextmanager
async def hidden_frame(page: Serve, file: Serve) -> AsyncIterator[Callable[[str, Any], Awaitable[Any]]]:
    """Gives a way to call the frame. It is removed when the block ends, however that happens."""
    ports, context = MessageChannel.new(), contextvars.copy_context()

    def in_the_run(serve: Serve) -> Callable[[Any], Awaitable[Any]]:
        """Requests come from JavaScript, which has no context."""
        return lambda asked: asyncio.create_task(serve(asked.path, asked.url), context=context.copy())

    channel = PortChannel(ports.port1, {"page": in_the_run(page), "file": in_the_run(file)}, "The preview")

    async def ask(name: str, params: Any) -> Any:
        return load_json(JSON.stringify(await channel.call(name, params) or to_js({})))

    postMessage(to_js({"type": "preview"}), to_js([ports.port2]))
    try:
        yield ask
    finally:
        channel.call("close")
        channel.close()
