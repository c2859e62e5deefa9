"""Which servers a run gets, and connecting to them."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tabloop.errors import TabloopError
from tabloop.hosts import IN_BROWSER, current_host
from tabloop.hosts.secrets import redact
from tabloop.tools.base import Notify, Tool, Toolbox
from tabloop.tools.builtin import forge_toolboxes
from tabloop.tools.mcp.config import Server, parse_config
from tabloop.tools.mcp.document import load_parser
from tabloop.tools.mcp.keys import keys_in, register_comment_keys
from tabloop.tools.mcp.variables import typed_inputs

if TYPE_CHECKING:
    from tabloop.forges.collaboration import Collaboration
    from tabloop.tools.mcp.session import McpSession

CONNECT_SECONDS = 12.0
START_SECONDS = 45.0  # npx and uvx download a server the first time
FILE_VARIABLE = "TABLOOP_MCP_CONFIG"


def toolboxes_from(text: str | None, folder: Path | None = None, *, literal: bool = False) -> list[Toolbox]:
    """The servers in `text`, for the workspace `folder`. With `literal`, nothing in a value is filled in."""

    async def read(notify: Notify) -> list[Server]:
        await load_parser(text or "")
        return parse_config(text or "", None, folder, literal=literal)

    return [partial(_toolbox, read)] if text and text.strip() else []


def saved_toolboxes(
    repository: str | None = None, collaboration: "Collaboration | None" = None, folder: Path | None = None
) -> list[Toolbox]:
    """The forge's own tools, and the user's servers for `owner/name`.

    Servers come from the user's settings and never from a repository, since a config can start programs.
    """
    read = partial(_from_page, repository) if IN_BROWSER else partial(_from_file, repository, folder)
    return [*forge_toolboxes(collaboration), partial(_toolbox, read)]


async def _from_page(repository: str | None, notify: Notify) -> list[Server]:
    from tabloop.hosts.browser.page import setting

    await hold_page_keys()
    texts = {level.lower(): text for level, text in setting("tabloop-mcp").items()}  # as forges ignore case
    return parse_config(texts.get((repository or "").lower()) or texts.get("default") or "")


async def hold_page_keys() -> None:
    """Hide the keys of every list in a tab's settings, whichever repository it is for."""
    from tabloop.hosts.browser.page import hold_keys, setting

    texts = setting("tabloop-mcp").values()
    await load_parser(*texts)
    for text in texts:
        register_comment_keys(text)
    found = [key.value for text in texts for key in keys_in(text)]
    # A value with spaces, such as a cookie, is known to `Http` by its last word.
    hold_keys("tabloop-mcp", {*found, *(value.rpartition(" ")[2] for value in found)})


async def _from_file(repository: str | None, folder: Path | None, notify: Notify) -> list[Server]:
    for file in saved_files(repository):
        servers = servers_in(file, folder)
        while (typed := typed_inputs.get()) and await typed.ask_for_missing():
            servers = servers_in(file, folder)
        if os.name == "posix" and file.stat().st_mode & 0o066:
            await notify(f"Other users have access to {file}, which may hold keys. Run: chmod 600 {file}")
        return servers
    return []


def saved_files(repository: str | None = None, *, every: bool = False) -> list[Path]:
    """The one file, if any, that a run on `repository` reads. With `every`, those that any run may."""
    from tabloop.hosts.cpython import config_folder

    if named := current_host().environment.get(FILE_VARIABLE):
        # A relative path would mean the file of whichever repository the user happens to be in.
        if not (path := Path(os.path.expanduser(named))).is_absolute():  # noqa: PTH111  # Path's may raise.
            raise TabloopError(f'{FILE_VARIABLE} must be a full path, such as "$PWD/{named}".')
        return [path]
    folder = config_folder() / "mcp"
    default, others = list(folder.glob("default.json")), sorted(folder.glob("*/*.json"))
    own = [path for path in others if f"{path.parent.name}/{path.stem}".lower() == (repository or "").lower()]
    return [*default, *others] if every else [*own, *default][:1]


def servers_in(file: Path, folder: Path | None = None) -> list[Server]:
    try:
        return parse_config(file.read_bytes(), file, folder)
    except OSError as error:
        raise TabloopError(f"Cannot read {file}: {error.strerror}. Check its path and its rights.") from None


async def check_servers(text: str) -> list[dict[str, Any]]:
    """The connection test: each server's tools, or why there are none."""
    await load_parser(text)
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
    read: Callable[[Notify], Awaitable[list[Server]]], notify: Notify
) -> AsyncIterator[list[Tool]]:
    try:
        servers = await read(notify)
    except TabloopError as unreadable:
        await notify(f"Going on without MCP servers. {unreadable}")
        servers = []
    for warning in filter(None, (server.warning for server in servers)):
        await notify(warning)
    async with _connected(servers) as found:
        for name, _, error in found:
            if error:
                await notify(f"Going on without the MCP server {name}. {error}")
        yield [tool for _, tools, _ in found for tool in tools]


@asynccontextmanager
async def _connected(servers: list[Server]) -> AsyncIterator[list[tuple[str, list[Tool], str | None]]]:
    """Connect to all the servers concurrently, and yield each one's name, tools and error."""
    sessions: list[McpSession] = []

    async def discover(server: Server) -> tuple[str, list[Tool], str | None]:
        if server.problem:
            return server.name, [], redact(server.problem)
        try:
            sessions.append(session := await _session(server))
            return server.name, await _list_tools(server, session), None
        except TabloopError as error:
            return server.name, [], redact(str(error))

    try:
        yield await asyncio.gather(*map(discover, servers))
    finally:
        await asyncio.gather(*(session.close() for session in sessions))


async def _session(server: Server) -> "McpSession":
    from tabloop.tools.mcp.http_sse import RemoteChannel
    from tabloop.tools.mcp.session import McpSession

    if server.headers_helper:
        from tabloop.tools.mcp.headers_helper import HelperChannel, with_helper_headers

        return McpSession(
            server.name, partial(HelperChannel, await with_helper_headers(server), RemoteChannel)
        )
    if server.url:
        return McpSession(server.name, partial(RemoteChannel, server))
    from tabloop.tools.mcp.stdio import StdioChannel

    return McpSession(server.name, partial(StdioChannel, server))


async def _list_tools(server: Server, session: "McpSession") -> list[Tool]:
    from tabloop.tools.mcp.oauth.account import signing_in
    from tabloop.tools.mcp.tools import server_tools

    seconds = server.start_seconds or (CONNECT_SECONDS if server.url else START_SECONDS)

    async def connect() -> list[Tool]:
        async with asyncio.timeout(seconds):
            await session.open()
            return server_tools(server, session, await session.list_tools())

    try:
        return await signing_in(server, connect)
    except TimeoutError:
        raise TabloopError(
            f"It listed no tools within {seconds:g} seconds. Check that it runs, or disable it."
        ) from None
