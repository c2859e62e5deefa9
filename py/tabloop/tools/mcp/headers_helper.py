"""`headersHelper`: a shell command that prints a server's headers. CPython only."""

import asyncio
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from subprocess import DEVNULL, PIPE

from tabloop.errors import Denied, TabloopError
from tabloop.hosts import current_host
from tabloop.hosts.cpython.processes import end_tree, start_process
from tabloop.hosts.untrusted import load_json
from tabloop.tools.mcp.config import Server, checked_headers
from tabloop.tools.mcp.session import Channel, Receiver, RpcMessage, SessionEnded

HELPER_SECONDS = 10.0


class HelperChannel:
    """A channel with the helper's headers. If they expire in the middle of a run, it gets new ones."""

    def __init__(
        self, server: Server, open_channel: Callable[[Server, Receiver], Channel], receive: Receiver
    ) -> None:
        """`server` has the first headers already."""
        self._server, self._open, self._receive = server, open_channel, receive
        self._channel, self._expired = open_channel(server, receive), False

    async def send(
        self,
        message: RpcMessage,
        version: str | None,
        headers: Mapping[str, str],
        reply: asyncio.Future[RpcMessage] | None,
    ) -> None:
        if self._expired and message.get("method") in ("server/discover", "initialize"):
            fresh = await with_helper_headers(self._server)
            await self._channel.close()
            self._channel, self._expired = self._open(fresh, self._receive), False
        try:
            await self._channel.send(message, version, headers, reply)
        except Denied as error:
            if message.get("method") != "tools/call":
                raise
            self._expired = True
            raise SessionEnded(str(error)) from None

    async def close(self) -> None:
        await self._channel.close()


async def with_helper_headers(server: Server) -> Server:
    """What the helper prints is never quoted in an error, since it may be a key that is not known yet."""
    output = await _run(server)
    with suppress(ValueError):
        printed = load_json(output)
        if isinstance(printed, dict) and all(isinstance(value, str) for value in printed.values()):
            return replace(server, headers={**server.headers, **checked_headers(printed)})
    raise TabloopError('Its "headersHelper" must print {"NAME": "value"} and nothing else. Run it by hand.')


async def _run(server: Server) -> bytes:
    shell = ("cmd", "/c") if os.name == "nt" else ("/bin/sh", "-c")
    about = {"CLAUDE_CODE_MCP_SERVER_NAME": server.name, "CLAUDE_CODE_MCP_SERVER_URL": server.url}
    try:
        process = await start_process(
            *shell,
            server.headers_helper or "",
            stdin=DEVNULL,
            stdout=PIPE,
            stderr=DEVNULL,
            cwd=server.env.get("CLAUDE_PLUGIN_ROOT") or server.cwd,
            env={**current_host().environment, **server.env, **about},
        )
    except (OSError, ValueError) as error:
        raise TabloopError(f'Its "headersHelper" cannot be started ({error}). Correct it.') from None
    try:
        async with asyncio.timeout(HELPER_SECONDS):
            output, _ = await process.communicate()
    except TimeoutError:
        raise TabloopError(
            f'Its "headersHelper" took over {HELPER_SECONDS:g} seconds. Run it by hand to see why.'
        ) from None
    finally:
        if process.returncode is None:
            end_tree(process.pid, running=True)
            await process.wait()
    if process.returncode:
        raise TabloopError(
            f'Its "headersHelper" ended with status {process.returncode}. Run it by hand to see why.'
        )
    return output
