"""Answers git_command.py while a command runs, over a socket in the sandbox's private folder."""

import asyncio
import marshal
import os
import shlex
import sys
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, closing, suppress
from pathlib import Path

from tabloop.hosts.cpython import git_command
from tabloop.hosts.sandbox import Handler
from tabloop.hosts.untrusted import load_json


def install_git(scratch: Path) -> None:
    """Put a `git` into `scratch`/bin. Windows has no such sockets, and goes without."""
    (scratch / "bin").mkdir()
    if os.name != "nt":
        command = shlex.join([sys.executable, "-I", "-S", git_command.__file__, str(scratch)])
        (scratch / "bin/git").write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (scratch / "bin/git").chmod(0o755)


@asynccontextmanager
async def serving_git(scratch: Path, handler: Handler | None) -> AsyncIterator[None]:
    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(ValueError, ConnectionError):
            if handler and isinstance(params := load_json(await reader.read()), dict):
                writer.write(marshal.dumps(await handler(params)))
                await writer.drain()

    with ExitStack() as stack:
        if handler and os.name != "nt":
            with suppress(OSError):  # The path may be too long for a socket, which must not stop the command.
                stack.enter_context(closing(await asyncio.start_unix_server(answer, scratch / "git.sock")))
        yield
