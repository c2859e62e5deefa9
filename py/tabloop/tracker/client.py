"""The client that a worker uses to call the tracker."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

from tabloop.errors import TabloopError
from tabloop.hosts.http import origin_of
from tabloop.hosts.retry import retrying
from tabloop.hosts.secrets import redact
from tabloop.tools.mcp.config import Server
from tabloop.tools.mcp.session import McpSession
from tabloop.tools.mcp.streamable_http import HttpChannel

RENEW_SECONDS = 60


class Refused(TabloopError):
    """The tracker answered a tool call with an error."""


class ClaimLost(TabloopError):
    """The claim on an issue expired, or someone else moved the issue."""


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
    async def holding(self, issue_id: str, agent: str) -> AsyncIterator[None]:
        """Keep renewing a claim. If it is lost, the block is stopped, and raises `ClaimLost`."""

        async def renew() -> str:
            status = await self._renew_until_lost(issue_id, agent)
            block.reschedule(0)
            return status

        try:
            async with asyncio.timeout(None) as block:
                renewing = asyncio.create_task(renew())
                yield
        except TimeoutError:
            if not block.expired():
                raise
            raise ClaimLost(f"The claim is lost: the issue is {renewing.result()} now.") from None
        finally:
            renewing.cancel()

    async def _renew_until_lost(self, issue_id: str, agent: str) -> str:
        """Gives the issue's status."""
        pause: float = RENEW_SECONDS
        while True:
            with suppress(TabloopError):  # The tracker may be down for now, or be one without renewals.
                claim = await self.call("renew_claim", issue_id=issue_id, agent=agent)
                if not claim["held"]:
                    return str(claim["status"])
                pause = min(claim["seconds"] / 4, RENEW_SECONDS)
            await asyncio.sleep(pause)


@asynccontextmanager
async def connect(url: str, token: str | None) -> AsyncIterator[Tracker]:
    """Connect to the tracker at `url`, which may leave out /mcp."""
    url = url.strip().rstrip("/")
    url += "/mcp" if url.count("/") == 2 and origin_of(url) else ""
    server = Server("tracker", True, url, {"Authorization": f"Bearer {token}"} if token else {})
    session = McpSession(server.name, partial(HttpChannel, server))
    try:
        await session.open()
        yield Tracker(session)
    finally:
        await session.close()
