"""The tab's sandbox: for each execution, a new Pyodide in a frame that has no network and no storage.

The JavaScript half is static/sandbox/. Once the code runs, it can forge any message from the frame.
"""

import asyncio
import base64
import marshal
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from typing import Any

from js import MessageChannel, postMessage
from pyodide.ffi import create_proxy, to_js

from tabloop.errors import TabloopError
from tabloop.hosts.browser.packages import PINS, load_packages, wheel_bytes, with_needs
from tabloop.hosts.guest import EXECUTABLE, FILE, MAX_WRITTEN_BYTES, MAX_WRITTEN_FILES, Files
from tabloop.hosts.sandbox import TAIL_CHARS, Execution, Outcome, Transcript
from tabloop.hosts.untrusted import load_json

START_SECONDS = 90.0
_MAX_MESSAGE_CHARS = MAX_WRITTEN_BYTES * 3 // 2  # base64, and room for the paths
_PINNED = with_needs(["pytest"])


class FrameSandbox:
    """The `Sandbox` of a tab."""

    isolated = True

    _pinned: Any = None
    _bytecode: Any = None
    """Bytecode that frames compiled before any untrusted code ran. It is only passed to later frames."""

    def __init__(self) -> None:
        self.packages = _FetchedPackages(present=_PINNED)

    async def run(self, execution: Execution) -> Outcome:
        message = await self._message(execution)
        with _frame() as inbox:
            try:
                async with asyncio.timeout(START_SECONDS):
                    await self._start(inbox, message)
            except TimeoutError:
                raise _not_started("it gave no answer") from None
            transcript = Transcript()
            with suppress(TimeoutError):
                async with asyncio.timeout(execution.seconds):
                    return await _follow(inbox, transcript, execution.files)
            return Outcome(str(transcript), None)

    async def _message(self, execution: Execution) -> Any:
        if FrameSandbox._pinned is None:
            wheels = await asyncio.gather(*map(wheel_bytes, _PINNED))
            FrameSandbox._pinned = to_js([(PINS[n]["file"], w) for n, w in zip(_PINNED, wheels, strict=True)])
        source = files("tabloop.hosts")
        return to_js(
            {
                "guest": (source / "guest.py").read_text(),
                "sitecustomize": (source / "browser/bytecode.py").read_text(),
                "bytecode": self._bytecode,
                "pinned": self._pinned,
                "forPytest": not isinstance(execution.program, str),
                "keep": TAIL_CHARS,
                "payload": marshal.dumps((execution.files, execution.program, self.packages.archives)),
            }
        )

    async def _start(self, inbox: "_Inbox", message: Any) -> None:
        opened = await inbox.get()
        if not len(opened.ports):
            raise _not_started(opened.data)
        inbox.listen(opened.ports[0])
        opened.ports[0].postMessage(message)
        ready = (await inbox.get()).data
        if isinstance(ready, str):
            raise _not_started(ready)
        if ready.compiled is not None:
            FrameSandbox._bytecode = ready.compiled


class _FetchedPackages:
    """Downloads packages for the sandbox. This worker holds the keys, so it never imports them."""

    def __init__(self, present: Iterable[str]) -> None:
        self._names = set(present)
        self.archives: dict[str, bytes] = {}
        """By file name."""

    def provider_of(self, module: str) -> str | None:
        from pyodide_js import lockfile

        builds = lockfile.packages.to_py()
        return next((name for name, build in builds.items() if module in build["imports"]), None)

    async def fetch(self, requirement: str) -> bool:
        await load_packages("micropip")
        from tabloop.hosts.browser.sandbox_packages import download

        names, archives = await download(requirement, self._names)
        self._names |= names
        self.archives |= archives
        return bool(archives)


class _Inbox:
    def __init__(self) -> None:
        self._events: asyncio.Queue[Any] = asyncio.Queue()
        self._listener = create_proxy(self._events.put_nowait)
        self._ports: list[Any] = []
        self.get = self._events.get

    def listen(self, port: Any) -> None:
        port.onmessage = self._listener
        self._ports.append(port)

    def close(self) -> None:
        for port in self._ports:
            port.onmessage = None
            port.close()
        self._listener.destroy()


@contextmanager
def _frame() -> Iterator[_Inbox]:
    inbox, control = _Inbox(), MessageChannel.new()
    inbox.listen(control.port1)
    postMessage(to_js({"type": "sandbox"}), to_js([control.port2]))
    try:
        yield inbox
    finally:
        control.port1.postMessage("close")
        inbox.close()


def _not_started(cause: str) -> TabloopError:
    return TabloopError(
        f"The sandbox did not start: {cause[:500]}. "
        "The page's Content Security Policy must allow the frame static/sandbox/frame.html."
    )


async def _follow(inbox: _Inbox, transcript: Transcript, given: Files) -> Outcome:
    while True:
        text = (await inbox.get()).data
        try:
            match load_json(text) if isinstance(text, str) and len(text) <= _MAX_MESSAGE_CHARS else None:
                case {"output": str(output), "skipped": int(skipped)} if 0 <= skipped < 2**53:
                    transcript.add(output, skipped)
                case {"error": str(error)}:
                    transcript.add(f"\nPython ended abruptly, so nothing was staged: {error[-1000:]}")
                    return Outcome(str(transcript), 1)
                case message:
                    return _outcome(str(transcript), message, given)
        except (ValueError, TypeError):
            raise TabloopError(
                "The code sent back something that is no result. Nothing was staged."
            ) from None


def _outcome(output: str, message: Any, given: Files) -> Outcome:
    match message:
        case {
            "status": int(status),
            "written": dict(encoded),
            "deleted": [*deleted],
            "refused": [*refused],
            "moved": dict(moved),
        }:
            written = {path: (mode, base64.b64decode(data)) for path, (mode, data) in encoded.items()}
            if (
                len(written) <= MAX_WRITTEN_FILES
                and sum(len(data) for _, data in written.values()) <= MAX_WRITTEN_BYTES
                and all(mode in (FILE, EXECUTABLE) for mode, _ in written.values())
                and len(given.keys() & moved.values()) == len(moved)
            ):
                return Outcome(
                    output, status, written, list(map(str, deleted)), list(map(str, refused)), moved
                )
    raise ValueError
