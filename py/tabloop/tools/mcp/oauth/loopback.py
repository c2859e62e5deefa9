"""Signing in and out on CPython, where the browser comes back to a port on this machine (RFC 8252)."""

import asyncio
import os
import sys
import threading
import webbrowser
from collections.abc import Awaitable, Callable
from contextlib import suppress

from tabloop.errors import TabloopError
from tabloop.tools.mcp.config import Server
from tabloop.tools.mcp.oauth.attempt import SignInAttempt, begin
from tabloop.tools.mcp.oauth.challenge import Challenge
from tabloop.tools.mcp.oauth.saved import GrantFile
from tabloop.tools.mcp.oauth.tokens import revoke

WAIT_SECONDS = 600.0

Visit = Callable[[SignInAttempt], Awaitable[str | None]]
"""Sends the user to the attempt's address. It may give the address that they came back to."""


async def sign_in_by_loopback(server: Server, challenge: Challenge, visit: Visit) -> None:
    answer: asyncio.Future[str] = asyncio.get_running_loop().create_future()
    attempt: SignInAttempt | None = None
    connections: set[asyncio.StreamWriter] = set()

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connections.add(writer)
        with suppress(OSError, EOFError, IndexError, asyncio.LimitOverrunError):
            target = (await reader.readuntil(b"\r\n\r\n")).split()[1].decode(errors="replace")
            # Any page can send a request here, so one without our state changes nothing.
            is_ours = attempt is not None and attempt.is_answered_by(target)
            writer.write(_page(is_ours))
            if is_ours and not answer.done():
                answer.set_result(target)
        writer.close()

    async def guide(attempt: SignInAttempt) -> str:
        if (address := await visit(attempt)) and not answer.done():
            answer.set_result(address)
        return await asyncio.shield(answer)

    port = server.oauth.callback_port
    try:
        listener = await asyncio.start_server(serve, "127.0.0.1", port or 0)
    except OSError as error:
        raise TabloopError(
            f"Cannot listen on port {port} for the sign-in ({os.strerror(error.errno or 0)}). "
            'End what uses it, or change "callbackPort".'
        ) from None
    try:
        # An app that was registered with a fixed port is, by other clients' custom, at localhost.
        host = f"localhost:{port}" if port else f"127.0.0.1:{listener.sockets[0].getsockname()[1]}"
        attempt = await begin(server, challenge, f"http://{host}/callback")
        guiding: asyncio.Future[str] = asyncio.ensure_future(guide(attempt))
        try:
            await asyncio.wait([answer, guiding], timeout=WAIT_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            if guiding.done():
                guiding.result()
        finally:
            guiding.cancel()
    finally:
        listener.close()
        for connection in connections:  # Browsers open spare ones.
            connection.close()
    if not answer.done():
        raise TabloopError(f"The sign-in was not finished within {WAIT_SECONDS / 60:g} minutes. Try again.")
    grant, saved = await attempt.finish(answer.result()), GrantFile(server.url or "")
    async with saved.locked():
        await saved.save(grant)


def _page(is_ours: bool) -> bytes:
    status, text = (
        ("200 OK", "You can close this window and go back to tabloop.")
        if is_ours
        else ("404 Not Found", "This is not the sign-in that tabloop is waiting for.")
    )
    headers = f"Content-Type: text/plain\r\nContent-Length: {len(text)}\r\nCache-Control: no-store"
    return f"HTTP/1.1 {status}\r\n{headers}\r\nConnection: close\r\n\r\n{text}".encode()


def open_browser(url: str) -> None:
    """With no screen nothing is opened, since a text browser would take over the terminal."""
    has_screen = sys.platform in ("darwin", "win32") and "SSH_CONNECTION" not in os.environ
    if has_screen or any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"))):
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()


async def remove_sign_in(server: Server) -> bool | None:
    """Delete the tokens, and say whether the server has revoked them too. None if there were none."""
    saved = GrantFile(server.url or "")
    async with saved.locked():
        grant = saved.load()
        saved.remove()
    return await revoke(grant, server) if grant else None
