"""Signing in to an MCP server at the terminal, where the browser may be on another machine."""

import asyncio
import os
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from tabloop.cli import questions
from tabloop.cli.progress import say
from tabloop.errors import TabloopError
from tabloop.hosts.http import origin_of
from tabloop.tools.base import Notify
from tabloop.tools.mcp.config import Server
from tabloop.tools.mcp.oauth.attempt import SignInAttempt
from tabloop.tools.mcp.oauth.challenge import Challenge
from tabloop.tools.mcp.oauth.loopback import open_browser, sign_in_by_loopback
from tabloop.tools.mcp.oauth.saved import saved_grant


async def sign_in_at_terminal(server: Server, challenge: Challenge, *, browser: bool = True) -> None:
    await sign_in_by_loopback(server, challenge, partial(_visit, browser=browser))
    say(f"Signed in to {server.name}.", "green")


async def _confirm(question: str) -> bool:
    return (await questions.ask(f"{question} [y]es, [N]ot now:")).lower() in ("y", "yes")


async def _warn(text: str) -> None:
    say(text, "yellow")


@dataclass
class SignInOffers:
    """For `offer_sign_in`: asks about one server at a time, and never again after a no.

    It asks at the terminal, unless it is given an editor's ways to ask, to sign in and to warn.
    """

    confirm: Callable[[str], Awaitable[bool]] = _confirm
    sign_in: Callable[[Server, Challenge], Awaitable[None]] = sign_in_at_terminal
    warn: Notify = _warn
    _turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    _declined: set[str] = field(default_factory=set)

    async def __call__(self, server: Server, challenge: Challenge) -> bool:
        saved = saved_grant(url := server.url or "")
        before = saved.load()
        async with self._turn:
            if (now := saved.load()) and now.access_token not in ("", before and before.access_token):
                return True  # Another call's question has settled it.
            if url in self._declined:
                return False
            wants = f"more permission ({now.lacking_scope})" if now and now.lacking_scope else "a sign-in"
            question = f"The MCP server {server.name} at {origin_of(url)} needs {wants}. Sign in?"
            if await self.confirm(question):
                try:
                    await self.sign_in(server, challenge)
                    return True
                except TabloopError as error:
                    await self.warn(str(error))
            self._declined.add(url)
            return False


async def _visit(attempt: SignInAttempt, browser: bool) -> str | None:
    say(f"To sign in to {attempt.server.name}, open:")
    print(attempt.url, file=sys.stderr)  # Not by `say`, which would hide a client id that looks like a key.
    say(
        "If the browser is on another machine, it ends at a page that does not load. Paste that address here."
    )
    if browser:
        open_browser(attempt.url)
    pasted = b""
    while typed := await _typed():
        *lines, pasted = (pasted + typed).split(b"\n")
        for line in (each.decode(errors="replace") for each in lines if each.strip()):
            if attempt.is_answered_by(line):
                return line
            say(f"That is not it. Paste the whole address, which starts with {attempt.redirect_uri}?")
    return None


async def _typed() -> bytes:
    """Empty at the end of the input, or where that cannot be watched, as on Windows.

    A thread could not be called off when the browser answers, and would swallow the next thing typed.
    """
    loop, arrived = asyncio.get_running_loop(), asyncio.Event()
    with suppress(OSError, ValueError, AttributeError, NotImplementedError):
        loop.add_reader(descriptor := sys.stdin.fileno(), arrived.set)
        try:
            await arrived.wait()
        finally:
            loop.remove_reader(descriptor)
        return os.read(descriptor, 4096)
    return b""
