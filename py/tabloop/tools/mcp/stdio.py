"""A server that is a program: one JSON message a line. CPython only."""

import asyncio
import json
import shutil
from collections.abc import Mapping
from contextlib import suppress
from subprocess import PIPE
from typing import Any

from tabloop.errors import TabloopError, Unreachable
from tabloop.hosts.cpython.processes import end_tree, inherited_environment, start_process
from tabloop.hosts.secrets import redact
from tabloop.hosts.untrusted import load_json
from tabloop.tools.mcp.config import Server
from tabloop.tools.mcp.session import MAX_MESSAGE_BYTES, Receiver, RpcMessage, SessionEnded

# Enough for npx and uvx to find their caches. Keys reach a server only through its "env".
_USER_VARIABLES = (
    "HOME",
    "USER",
    "LOGNAME",
    "SHELL",
    "TMPDIR",
    "TEMP",
    "USERPROFILE",
    "APPDATA",
    "LOCALAPPDATA",
)
_LAST_WORDS_CHARS = 500


class StdioChannel:
    """Carries a session's messages to a program that it starts."""

    def __init__(self, server: Server, receive: Receiver) -> None:
        self._server, self._receive = server, receive
        self._running: tuple[asyncio.subprocess.Process, asyncio.Task[str]] | None = None

    async def send(
        self,
        message: RpcMessage,
        version: str | None,
        headers: Mapping[str, str],
        reply: asyncio.Future[RpcMessage] | None,
    ) -> None:
        if not self._running or self._running[1].done():
            if message.get("method") not in ("server/discover", "initialize"):
                raise SessionEnded("Its program has ended.")
            await self.close()
            process = await self._start()
            self._running = process, asyncio.create_task(self._read(process))
        process, reading = self._running
        assert process.stdin
        process.stdin.write(json.dumps(message).encode() + b"\n")
        if reply:
            either: list[asyncio.Future[Any]] = [reply, reading]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if not reply.done():
                raise Unreachable(reading.result())

    async def close(self) -> None:
        if not self._running:
            return
        (process, reading), self._running = self._running, None
        assert process.stdin
        process.stdin.close()
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), 1)
        finally:
            end_tree(process.pid, running=process.returncode is None)
        # Bounded, since a child that left the tree can hold the pipes open.
        with suppress(TimeoutError):
            async with asyncio.timeout(2):
                await process.wait()
                await reading
        reading.cancel()

    async def _start(self) -> asyncio.subprocess.Process:
        program, *args = self._server.command
        given = {**inherited_environment(*_USER_VARIABLES), **self._server.env}
        env = {name: value for name, value in given.items() if value is not None}
        try:
            return await start_process(
                shutil.which(program, path=env.get("PATH")) or program,
                *args,
                stdin=PIPE,
                stdout=PIPE,
                stderr=PIPE,
                cwd=self._server.cwd,
                env=env,
                limit=MAX_MESSAGE_BYTES,
            )
        except (OSError, ValueError) as error:
            raise TabloopError(
                redact(f'Its program cannot be started ({error}). Install it, or correct its "command".')
            ) from None

    async def _read(self, process: asyncio.subprocess.Process) -> str:
        """Deliver messages until the output ends, and return the reason as an error message."""
        assert process.stdout and process.stderr
        last_words = asyncio.create_task(_last_words(process.stderr))
        try:
            async for line in process.stdout:
                # Servers do print banners among their messages.
                with suppress(ValueError):
                    self._receive(load_json(line))
            said = await last_words
        except ValueError:
            return f"It sent a message over the limit of {MAX_MESSAGE_BYTES:,} bytes. Ask for less."
        finally:
            last_words.cancel()
        return f"Its program ended{f', saying: {said}' if said else ''}. Run its command by hand to see why."


async def _last_words(stream: asyncio.StreamReader) -> str:
    tail = b""
    while chunk := await stream.read(65_536):
        tail = (tail + chunk)[-65_536:]
    return redact(tail.decode(errors="replace")).strip().rstrip(".")[-_LAST_WORDS_CHARS:]
