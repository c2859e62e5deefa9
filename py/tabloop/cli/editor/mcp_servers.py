"""A session's MCP servers: the editor's, and those in the user's own settings."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from acp import schema

from tabloop.errors import TabloopError
from tabloop.hosts.http import origin_of
from tabloop.tools.base import Notify, Tool, Toolbox
from tabloop.tools.mcp import saved_toolboxes, toolboxes_from
from tabloop.tools.mcp.config import Server
from tabloop.tools.mcp.oauth.attempt import SignInAttempt
from tabloop.tools.mcp.oauth.challenge import Challenge
from tabloop.tools.mcp.oauth.loopback import open_browser, sign_in_by_loopback

McpServer = schema.HttpMcpServer | schema.SseMcpServer | schema.AcpMcpServer | schema.McpServerStdio


def session_toolbox(servers: Sequence[McpServer], cwd: Path, resources: AsyncExitStack) -> Toolbox:
    """It connects at the first turn, and stays so until `resources` close: a server may keep state."""
    tools: list[Tool] | None = None

    @asynccontextmanager
    async def toolbox(notify: Notify) -> AsyncIterator[list[Tool]]:
        nonlocal tools
        if tools is None:
            text = json.dumps({"mcpServers": {server.name: _entry(server) for server in servers}})
            # The editor has filled in its variables. Its tools come last, so they win a clash of names.
            boxes = [*saved_toolboxes(folder=cwd), *toolboxes_from(text, cwd, literal=True)]
            async with AsyncExitStack() as opening:
                tools = [tool for box in boxes for tool in await opening.enter_async_context(box(notify))]
                resources.push_async_exit(opening.pop_all())
        yield tools

    return toolbox


@dataclass
class EditorSignIns:
    """For `offer_sign_in`: asks about one server at a time, and takes a no for the rest of the session."""

    confirm: Callable[[str], Awaitable[bool]]
    say: Notify
    _turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    _declined: set[str] = field(default_factory=set)

    async def __call__(self, server: Server, challenge: Challenge) -> bool:
        async with self._turn:
            if server.name in self._declined:
                return False
            if await self.confirm(
                f"Sign in to the MCP server {server.name} at {origin_of(server.url or '')}?"
            ):
                try:
                    await sign_in_by_loopback(server, challenge, self._visit)
                    return True
                except TabloopError as error:
                    await self.say(str(error))
            self._declined.add(server.name)
            return False

    async def _visit(self, attempt: SignInAttempt) -> None:
        await self.say(f"If no browser opens, sign in at <{attempt.url}>")
        open_browser(attempt.url)


def _entry(server: McpServer) -> dict[str, Any]:
    """As a configuration file has it."""
    if isinstance(server, schema.McpServerStdio):
        env = {each.name: each.value for each in server.env}
        return {"command": server.command, "args": server.args, "env": env}
    if isinstance(server, schema.AcpMcpServer):
        return {"type": server.type}
    return {
        "type": server.type,
        "url": server.url,
        "headers": {each.name: each.value for each in server.headers},
    }
