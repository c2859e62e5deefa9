"""Running other programs without our keys, and ending them with all that they started."""

import asyncio
import codecs
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Coroutine, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import psutil

from tabloop.hosts.sandbox import Outcome, Transcript

T = TypeVar("T")

_HARMLESS = ("PATH", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "SYSTEMROOT", "COMSPEC", "PATHEXT")


def inherited_environment(*more: str) -> dict[str, str]:
    """The variables that a child may inherit. It is an allowlist, since a key can have any name."""
    return {name: os.environ[name] for name in (*_HARMLESS, *more) if name in os.environ}


async def _spawned(spawning: Coroutine[Any, Any, T], pid_of: Callable[[T], int]) -> T:
    """Await a program's start. If that is cancelled, end the program and all that it has started.

    asyncio would end only the program, and then wait for its children, which hold its pipes.
    """
    task = asyncio.ensure_future(spawning)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        with suppress(OSError, ValueError):
            end_tree(pid_of(await task), running=True)
        raise


async def start_process(*command: str | Path, **options: Any) -> asyncio.subprocess.Process:
    """As `create_subprocess_exec`, in a session of its own so that `end_tree` can end it."""
    spawning = asyncio.create_subprocess_exec(*command, start_new_session=True, **options)
    return await _spawned(spawning, lambda process: process.pid)


async def supervise(
    command: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    seconds: float | None,
    input: str = "",
    on_output: Callable[[str], None] = lambda _: None,
) -> Outcome:
    """Run a program, then kill it and its children."""
    spawning = asyncio.get_running_loop().subprocess_exec(
        lambda: _Child(on_output),
        *command,
        cwd=cwd,
        env=env,
        stdin=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    process, child = await _spawned(spawning, lambda pair: pair[0].get_pid())
    try:
        stdin = cast(asyncio.WriteTransport, process.get_pipe_transport(0))
        stdin.write(input.encode())
        stdin.close()
        with suppress(TimeoutError):
            await asyncio.wait_for(child.exited.wait(), seconds)
        status = process.get_returncode()
    finally:
        end_tree(process.get_pid(), running=process.get_returncode() is None)
        try:
            await child.exited.wait()
            with suppress(TimeoutError):
                await asyncio.wait_for(child.silent.wait(), 1)
        finally:
            process.close()
    return Outcome(child.transcript, status)


class _Child(asyncio.SubprocessProtocol):
    """Collects a child's output and exit. `Process.wait` would also wait for its background children."""

    def __init__(self, on_output: Callable[[str], None]) -> None:
        self.transcript, self._on_output = Transcript(), on_output
        self.exited, self.silent = asyncio.Event(), asyncio.Event()
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        assert isinstance(data, bytes)
        self.transcript.add(text := self._decoder.decode(data))
        self._on_output(text)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self.silent.set()

    def process_exited(self) -> None:
        self.exited.set()


def end_tree(pid: int, *, running: bool) -> None:
    """Kill a child that was started in its own session, with its descendants.

    `running` must be False once the child has exited, because its pid may have been reused.
    """
    if running:
        # Kill descendants first, since some may have left the group. `killpg` then gets the orphans.
        with suppress(psutil.Error):
            leader = psutil.Process(pid)
            for process in [leader, *leader.children(recursive=True)]:
                with suppress(psutil.Error):
                    process.kill()
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)
