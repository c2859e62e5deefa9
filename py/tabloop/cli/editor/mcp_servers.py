"""A session's MCP servers: the editor's, and those in the user's own settings."""

import json
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any

from acp import schema

from tabloop.tools.base import Notify, Tool, Toolbox
from tabloop.tools.mcp import saved_toolboxes, toolboxes_from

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
