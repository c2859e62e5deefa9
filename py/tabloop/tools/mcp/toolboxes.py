"""Which servers a run gets, and connecting to them."""

import asyncio
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any

from tabloop.errors import TabloopError
from tabloop.hosts import IN_BROWSER
from tabloop.tools.base import Notify, Tool, Toolbox
from tabloop.tools.forge import forge_tools, pull_request_tools
from tabloop.tools.mcp.config import Server, parse_config
from tabloop.tools.mcp.keys import keys_in

if TYPE_CHECKING:
    from tabloop.forges.collaboration import Collaboration
    from tabloop.tools.mcp.session import McpSession

CONNECT_SECONDS = 12.0
START_SECONDS = 45.0  # npx and uvx download a server the first time


def toolboxes_from(text: str | None) -> list[Toolbox]:
    """The servers in `text`."""
    return [partial(_toolbox, parse_config(text), ())] if text and text.strip() else []


def saved_toolboxes(
    repository: str | None = None, collaboration: "Collaboration | None" = None
) -> list[Toolbox]:
    """The forge's own tools, and the user's servers for `owner/name`.

    Servers come from the user's settings and never from a repository, since a config can start programs.
    """
    name = (repository or "").lower()  # as forges ignore case
    servers = _from_page(name) if IN_BROWSER else _from_config_folder(name)
    if collaboration is None:
        return servers
    tools = [*forge_tools(collaboration), *pull_request_tools(collaboration)]
    return [lambda notify: nullcontext(tools), *servers]


def _from_page(repository: str) -> list[Toolbox]:
    from tabloop.hosts.browser.page import setting

    texts = {level.lower(): text for level, text in setting("tabloop-mcp").items()}
    hold_page_keys()
    return toolboxes_from(texts.get(repository) or texts.get("default"))


def hold_page_keys() -> None:
    """Hide the keys of every list in a tab's settings, whichever repository it is for."""
    from tabloop.hosts.browser.page import hold_keys, setting

    found = [key.value for text in setting("tabloop-mcp").values() for key in keys_in(text)]
    # A value with spaces, such as a cookie, is known to `Http` by its last word.
    hold_keys("tabloop-mcp", {*found, *(value.rpartition(" ")[2] for value in found)})


def _from_config_folder(repository: str) -> list[Toolbox]:
    from tabloop.hosts.cpython import config_folder

    folder = config_folder() / "mcp"
    own = [
        path for path in folder.glob("*/*.json") if f"{path.parent.name}/{path.stem}".lower() == repository
    ]
    for path in [*sorted(own), folder / "default.json"]:
        try:
            servers = parse_config(path.read_bytes(), str(path))
        except FileNotFoundError:
            continue
        except OSError as error:
            raise TabloopError(f"Cannot read {path}: {error.strerror}. Mend or remove it.") from None
        exposed = os.name == "posix" and path.stat().st_mode & 0o066
        warnings = [f"Other users have access to {path}, which may hold keys. Run: chmod 600 {path}"]
        return [partial(_toolbox, servers, warnings if exposed else ())]
    return []


async def check_servers(text: str) -> list[dict[str, Any]]:
    """The connection test: each server's tools, or why there are none."""
    async with _connected(parse_config(text)) as found:
        return [
            {
                "name": name,
                "tools": [{"name": tool.name, "description": tool.description} for tool in tools],
                "error": error,
            }
            for name, tools, error in found
        ]


@asynccontextmanager
async def _toolbox(
    servers: list[Server], warnings: Sequence[str], notify: Notify
) -> AsyncIterator[list[Tool]]:
    for warning in warnings:
        await notify(warning)
    async with _connected(servers) as found:
        for name, _, error in found:
            if error:
                await notify(f"Going on without the MCP server {name}. {error}")
        yield [tool for _, tools, _ in found for tool in tools]


@asynccontextmanager
async def _connected(servers: list[Server]) -> AsyncIterator[list[tuple[str, list[Tool], str | None]]]:
    """Connect to all the servers concurrently, and yield each one's name, tools and error."""
    sessions = [_session(server) for server in servers]
    try:
        yield await asyncio.gather(*map(_discover, servers, sessions))
    finally:
        await asyncio.gather(*(session.close() for session in sessions))


def _session(server: Server) -> "McpSession":
    from tabloop.tools.mcp.session import McpSession
    from tabloop.tools.mcp.streamable_http import HttpChannel

    if server.url:
        return McpSession(server.name, partial(HttpChannel, server.url, server))
    from tabloop.tools.mcp.stdio import StdioChannel

    return McpSession(server.name, partial(StdioChannel, server))


async def _discover(server: Server, session: "McpSession") -> tuple[str, list[Tool], str | None]:
    from tabloop.tools.mcp.oauth.account import signing_in
    from tabloop.tools.mcp.tools import server_tools

    seconds = CONNECT_SECONDS if server.url else START_SECONDS

    async def connect() -> list[Tool]:
        async with asyncio.timeout(seconds):
            await session.open()
            return server_tools(server, session, await session.list_tools())

    try:
        return server.name, await signing_in(server, connect), None
    except TimeoutError:
        return (
            server.name,
            [],
            f"It listed no tools within {seconds:g} seconds. Check that it runs, or disable it.",
        )
    except TabloopError as error:
        return server.name, [], str(error)
