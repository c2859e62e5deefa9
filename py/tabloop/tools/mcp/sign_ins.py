"""Signing in to a remote server ahead of a run, and out again, for programs and the command line."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from tabloop.errors import NotFound, TabloopError, did_you_mean
from tabloop.hosts import IN_BROWSER
from tabloop.hosts.http import origin_of
from tabloop.tools.mcp.config import Server, parse_config
from tabloop.tools.mcp.toolboxes import saved_files, servers_in

if TYPE_CHECKING:
    from tabloop.tools.mcp.oauth.attempt import SignInAttempt


async def sign_in(
    server: str, config: str | None = None, *, open_url: Callable[[str], object] | None = None
) -> None:
    """Have the user sign in to a server, unless they are signed in or it asks for no sign-in.

    `server` is an address, or a name in `config` (the text for `toolboxes_from`) or else in the saved lists.
    `open_url` gets the address to send the user to. Without it, that is printed and opened in a browser.
    """
    found = find_server(server, config)
    from tabloop.tools.mcp.oauth.account import probe, standing
    from tabloop.tools.mcp.oauth.challenge import Challenge
    from tabloop.tools.mcp.oauth.loopback import open_browser, sign_in_by_loopback

    async def visit(attempt: "SignInAttempt") -> None:
        if open_url:
            open_url(attempt.url)
        else:
            print(f"To sign in to {found.name}, open:\n{attempt.url}", file=sys.stderr)
            open_browser(attempt.url)

    if await standing(found) not in ("signed_in", "not_asked"):
        await sign_in_by_loopback(found, await probe(found) or Challenge(), visit)


async def sign_out(server: str, config: str | None = None) -> None:
    """Delete the server's tokens, and have it revoke them if it can."""
    found = find_server(server, config, to_sign_in=False)
    from tabloop.tools.mcp.oauth.loopback import remove_sign_in

    await remove_sign_in(found)


def remote_servers(config: str | None = None, repository: str | None = None) -> list[Server]:
    """Those in `config`, else in the saved list for `repository`, else in all the saved lists."""
    if IN_BROWSER:
        raise TabloopError("In a tab, sign in and out under Settings, MCP servers.")
    if config is not None:
        return [server for server in parse_config(config) if not server.command]
    servers = [
        server for file in saved_files(repository, every=not repository) for server in servers_in(file)
    ]
    return list({(server.name, server.url): server for server in servers if not server.command}.values())


def find_server(
    wanted: str, config: str | None = None, repository: str | None = None, *, to_sign_in: bool = True
) -> Server:
    wanted, servers = wanted.strip(), remote_servers(config, repository)
    found = [server for server in servers if wanted in (server.name, server.url)]
    if not found:
        with suppress(TabloopError):
            return Server(origin_of(wanted), trusted=False, url=wanted)
        hint = did_you_mean(wanted, [server.name for server in servers])
        raise NotFound(f"No remote MCP server is named {wanted!r}.{hint} Give a saved name, or an address.")
    if found[0].problem:
        raise TabloopError(f"Cannot use {found[0].name}. {found[0].problem}")
    if len({server.url for server in found}) > 1:
        raise TabloopError(f"Several saved servers are named {wanted}. Give the address, or --repo.")
    if to_sign_in and "authorization" in found[0].headers:
        raise TabloopError(
            f'{found[0].name} uses the Authorization in its "headers". Remove that to sign in.'
        )
    return found[0]
