"""What the MCP form asks. `text` is a configuration, as shown there.

`saved` has the saved texts, whose keys the masks in `text` stand for. The first of them is looked in first.
For a sign-in, `text` is a saved text itself.
"""

from collections.abc import Sequence
from typing import Any

from tabloop.errors import TabloopError
from tabloop.hosts.http import origin_of
from tabloop.hosts.secrets import forget_secrets, redact, restore_secret
from tabloop.tools.mcp import check_servers, document, keys, parse_config
from tabloop.tools.mcp.config import Server
from tabloop.tools.mcp.oauth import account
from tabloop.tools.mcp.oauth.attempt import begin
from tabloop.tools.mcp.oauth.bearer import may_sign_in
from tabloop.tools.mcp.oauth.challenge import Challenge
from tabloop.tools.mcp.oauth.saved import Grant, GrantSetting
from tabloop.tools.mcp.oauth.tokens import revoke
from tabloop.worker.dispatch import call_page


async def masked(text: str) -> str:
    await document.load_parser(text)
    return keys.masked(text)


async def to_save(text: str, saved: Sequence[str]) -> dict[str, Any]:
    """The text with its keys, its usable servers, and notices. Refuses a list of only bad ones."""
    text, servers = await _typed(text, saved)
    usable = [server.name for server in servers if not server.problem]
    problems = [redact(f"Cannot use {server.name}. {server.problem}") for server in servers if server.problem]
    if names := ", ".join(document.only_for_folders(document.read_document(text))):
        problems.append(
            f'Cannot use {names}. Servers under "projects" are for one folder, and a tab has none. '
            'Move them to "mcpServers" at the top.'
        )
    if problems and not usable:
        raise TabloopError(" ".join(problems))
    warnings = [server.warning for server in servers if server.warning]
    return {"text": text, "servers": usable, "notices": problems + warnings}


async def check(text: str, saved: Sequence[str]) -> list[dict[str, Any]]:
    text, servers = await _typed(text, saved)
    if not servers:
        raise TabloopError("There is no server to test. Add one first.")
    for server in servers:
        for key in server.keys.values():
            restore_secret(key)
    trusted = {server.name: server.trusted for server in servers}
    return [{**found, "trusted": trusted[found["name"]]} for found in await check_servers(text)]


async def with_trust(text: str, server: str, trust: bool) -> str:
    await document.load_parser(text)
    return document.with_trust(text, server, trust)


async def saved_keys(text: str) -> list[str]:
    """The servers that have a key."""
    await document.load_parser(text)
    return list(dict.fromkeys(key.server for key in keys.keys_in(text)))


async def without_keys(text: str, server: str) -> str:
    """Runs under way stop using that server's keys too."""
    await document.load_parser(text)
    forget_secrets([key.value for key in keys.keys_in(text) if key.server == server], None)
    return keys.without_keys(text, server)


async def remote_servers(text: str) -> list[dict[str, str]]:
    """Those that can be signed in to, each with the setting for its tokens."""
    await document.load_parser(text)
    return [
        {"name": server.name, "origin": origin_of(server.url), "setting": GrantSetting(server.url).name}
        for server in parse_config(text)
        if server.url and may_sign_in(server)
    ]


async def standing(text: str, server: str) -> account.Standing:
    return await account.standing(await _named(text, server))


async def sign_in(text: str, server: str, return_page: str) -> Grant:
    """The value of its setting. The page's `visit` sends the user off, and gives what they came back with."""
    found = await _named(text, server)
    attempt = await begin(found, await account.probe(found) or Challenge(), return_page)
    return await attempt.finish(await call_page("visit", attempt.url, attempt.state))


async def sign_out(text: str, server: str) -> bool:
    """Whether the server has revoked the tokens. The page's `remove` deletes them first, in any case."""
    found = await _named(text, server)
    saved = GrantSetting(found.url or "")
    async with saved.locked():
        grant = saved.load()
        await call_page("remove")
    return not grant or await revoke(grant, found)


async def _named(text: str, server: str) -> Server:
    await document.load_parser(text)
    return next(each for each in parse_config(text) if each.name == server)


async def _typed(text: str, saved: Sequence[str]) -> tuple[str, list[Server]]:
    await document.load_parser(text, *saved)
    text = keys.unmasked(text, saved)
    return text, parse_config(text)
