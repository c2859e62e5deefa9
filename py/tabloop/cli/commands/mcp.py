"""Sign in to remote MCP servers ahead of a run, and out again.

  tabloop mcp list            each saved remote server, and whether you are signed in
  tabloop mcp login SERVER    sign in, in a browser on this machine or another
  tabloop mcp logout SERVER   delete its tokens, and have it revoke them

SERVER is a name in your saved lists, or an address.
"""

import argparse
import asyncio

from tabloop.cli.progress import printable, say
from tabloop.cli.settings import add_env_file, load_settings
from tabloop.cli.sign_in import sign_in_at_terminal
from tabloop.errors import TabloopError
from tabloop.hosts.http import origin_of
from tabloop.tools.mcp.config import Server
from tabloop.tools.mcp.oauth.account import Standing, probe, standing
from tabloop.tools.mcp.oauth.bearer import may_sign_in
from tabloop.tools.mcp.oauth.challenge import Challenge
from tabloop.tools.mcp.oauth.loopback import remove_sign_in
from tabloop.tools.mcp.sign_ins import find_server, remote_servers

_STANDINGS: dict[Standing, str] = {
    "signed_in": "signed in",
    "lacks_scope": "needs more permission: sign in again",
    "needed": "needs sign-in",
    "optional": "not signed in",
    "not_asked": "asks for no sign-in",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=("list", "login", "logout"))
    parser.add_argument("server", nargs="?", metavar="SERVER")
    parser.add_argument("--repo", metavar="OWNER/NAME", help="look only in the list that its runs use")
    parser.add_argument("--no-browser", action="store_true", help="print the address without opening it")
    add_env_file(parser)


async def main(args: argparse.Namespace) -> int:
    if (args.action == "list") != (args.server is None):
        raise argparse.ArgumentTypeError("login and logout take a SERVER, and list takes none")
    load_settings(args.repo, args.env_file)
    if args.action == "list":
        await _list(remote_servers(repository=args.repo))
        return 0
    server = find_server(args.server, repository=args.repo, to_sign_in=args.action == "login")
    if args.action == "login":
        await sign_in_at_terminal(server, await probe(server) or Challenge(), browser=not args.no_browser)
    elif (revoked := await remove_sign_in(server)) is None:
        say(f"You were not signed in to {server.name}.")
    else:
        rest = "" if revoked else " It has not revoked the tokens: you can do that in your account there."
        say(f"Signed out of {server.name}.{rest}")
    return 0


async def _list(servers: list[Server]) -> None:
    if not servers:
        say("No remote MCP server is saved.")
    for server, words in zip(servers, await asyncio.gather(*map(_describe, servers)), strict=True):
        print(printable(f"{server.name}\t{origin_of(server.url) if server.url else '-'}\t{words}"))


async def _describe(server: Server) -> str:
    if not may_sign_in(server):
        return server.problem or "uses its Authorization header"
    try:
        found = await standing(server)
        return "uses its headersHelper" if server.headers_helper and found == "needed" else _STANDINGS[found]
    except TabloopError as error:
        return str(error)
