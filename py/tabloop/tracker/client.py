"""The client that a worker uses to call the tracker."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from tabloop.errors import TabloopError
from tabloop.hosts.http import origin_of
from tabloop.hosts.retry import retrying
from tabloop.hosts.secrets import redact
from tabloop.tools.mcp.config import Server
from tabloop.tools.mcp.session import McpSession
from tabloop.tools.mcp.streamable_http import HttpChannel


class Refused(TabloopError):
    """The tracker answered a tool call with an error."""


class Tracker:
    """A connection to a tracker's MCP tools."""

    def __init__(self, session: McpSession) -> None:
        self._session = session

    async def call(self, tool: str, **arguments: str | None) -> Any:
        """The tool's JSON, or None for an empty queue."""
        given = {name: redact(value) for name, value in arguments.items() if value is not None}
        # Repeating is safe enough: a claim whose reply was lost expires, and a repeated move changes nothing.
        result = await retrying(partial(self._session.call_tool, tool, given, {}))
        text = "".join(block.get("text", "") for block in result.get("content", ()))
        if result.get("isError"):
            raise Refused(f"The tracker refused {tool}: {text}")
        return json.loads(text) if text.startswith("{") else None


@asynccontextmanager
async def connect(url: str, token: str | None) -> AsyncIterator[Tracker]:
    """Connect to the tracker at `url`, which may leave out /mcp."""
    url = url.strip().rstrip("/")
    url += "/mcp" if url.count("/") == 2 and origin_of(url) else ""
    server = Server("tracker", True, url, {"Authorization": f"Bearer {token}"} if token else {})
    session = McpSession(server.name, partial(HttpChannel, url, server))
    try:
        await session.open()
        yield Tracker(session)
    finally:
        await session.close()
