"""The tab's sandbox: a frame that has no network and no storage. The JavaScript half is static/sandbox/."""

import asyncio
import contextvars
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from importlib.resources import files
from itertools import accumulate
from typing import Any

from js import JSON, MessageChannel, postMessage, tabloopHost
from pyodide.ffi import create_proxy, to_js

from tabloop.errors import TabloopError
from tabloop.hosts.browser.channel import PortChannel
from tabloop.hosts.browser.libraries import library
from tabloop.hosts.browser.npm import npm_file, npm_index
from tabloop.hosts.browser.pypi import pypi_file, pypi_index
from tabloop.hosts.sandbox import Changed, Command, Files, Outcome, Transcript
from tabloop.hosts.untrusted import load_json

ANSWER_SECONDS = 90.0
"""The kernel runs nothing long, so one that is silent for this long has crashed."""
PING_SECONDS = 5.0
PROGRESS_SECONDS = 0.4

_REGISTRIES = {"npm_index": npm_index, "npm_file": npm_file, "pypi_index": pypi_index, "pypi_file": pypi_file}


class FrameSandbox:
    """The `Sandbox` of a tab."""

    is_lost = False

    def __init__(self) -> None:
        self._control: Any = None
        self._kernel: PortChannel | None = None
        self._call: _Call | None = None

    async def update(self, written: Files, deleted: Sequence[str]) -> None:
        listed = [(path, mode, len(data)) for path, (mode, data) in written.items()]
        content = b"".join(data for _, data in written.values())
        await self._ask("update", {"written": listed, "bytes": content, "deleted": list(deleted)})

    async def run(self, command: Command) -> Outcome:
        kernel = await self._started()
        argv = ["python", "/usr/lib/tabloop/script.py"] if command.argv == ["run_python"] else command.argv
        running = kernel.call("run", {"argv": list(argv), "input": command.input})
        self._call = call = _Call(command)
        try:
            async with call.time_limit:
                while not (await asyncio.wait([running], timeout=PING_SECONDS))[0]:
                    await self._ask("ping")
        except TimeoutError:
            await self._ask("stop")
        finally:
            self._call = None
            call.end()
            if not (running.done() or self.is_lost):
                kernel.call("stop")
        result, output = await running, Transcript()
        output.add(result.head)
        output.add(result.tail, result.skipped)
        return Outcome(output, result.status if isinstance(result.status, int) else None)

    async def changes(self, *, settle: bool = True) -> dict[str, Changed | None]:
        listed = load_json(JSON.stringify(await self._ask("changes", settle)))
        return {path: facts and Changed(*facts) for path, facts in listed}

    async def read(self, paths: Sequence[str]) -> list[bytes]:
        answer = await self._ask("read", list(paths))
        content, ends = (await answer.content.arrayBuffer()).to_bytes(), list(accumulate(answer.sizes))
        return [content[start:end] for start, end in zip([0, *ends], ends, strict=False)]

    def close(self) -> None:
        self.is_lost = True
        if self._kernel:
            self._kernel.close()
        if self._control:
            self._control.postMessage("close")
            self._control.close()
        self._kernel = self._control = None

    async def _ask(self, name: str, params: Any = None) -> Any:
        kernel = await self._started()
        try:
            return await asyncio.wait_for(kernel.call(name, params), ANSWER_SECONDS)
        except TimeoutError:
            self.close()
            raise TabloopError(
                "The sandbox crashed, perhaps for want of memory, and no file of this call was kept. "
                "The next call gets a new one."
            ) from None

    async def _started(self) -> PortChannel:
        if self._kernel is None:
            try:
                async with asyncio.timeout(ANSWER_SECONDS):
                    self._kernel = await self._start()
            except BaseException as error:
                self.close()
                if isinstance(error, TimeoutError):
                    raise _not_started("it gave no answer") from None
                raise
        return self._kernel

    async def _start(self) -> PortChannel:
        control, events = MessageChannel.new(), asyncio.Queue[Any]()
        self._control = control.port1
        # Not as a context manager, which needs `Symbol.dispose`. Safari lacks that.
        control.port1.onmessage = listener = create_proxy(events.put_nowait)
        try:
            postMessage(to_js({"type": "sandbox"}), to_js([control.port2]))
            if not len((opened := await events.get()).ports):
                raise _not_started(opened.data)
            handlers = {"output": self._show, "library": self._library, "request": self._request}
            self._kernel = kernel = PortChannel(opened.ports[0], handlers)
            script = (files("tabloop.hosts") / "guest.py").read_text()
            started = kernel.call("start", {"script.py": script})
            trouble = asyncio.ensure_future(events.get())
            await asyncio.wait([started, trouble], return_when=asyncio.FIRST_COMPLETED)
            if not trouble.cancel():
                raise _not_started(trouble.result().data)
        finally:
            control.port1.onmessage = None
            listener.destroy()
        return kernel

    async def _show(self, text: str) -> None:
        if self._call:
            self._call.command.on_output(text)

    async def _library(self, name: str) -> Any:
        # With no call, a spare worker is getting ready.
        return await (self._call.load(name) if self._call else library(name, lambda _: None))

    async def _request(self, text: str) -> Any:
        match load_json(text), self._call:
            case {"name": "bytecode"}, _:
                return await tabloopHost.loadBytecode()
            case {"name": str(name), "params": dict(params)}, _Call() as call:
                return await call.answer(name, params)
        raise TabloopError("No command is running.")


class _Call:
    """A command while it runs: its time limit, and its requests."""

    def __init__(self, command: Command) -> None:
        self.command = command
        self.time_limit = asyncio.timeout(command.seconds)
        self._requests: set[asyncio.Future[Any]] = set()
        self._context = contextvars.copy_context()
        """The run's. Requests come from JavaScript, which has none."""
        self._pauses = 0
        self._seconds_left: float | None = None
        self._has_ended = False

    async def answer(self, name: str, params: dict[str, Any]) -> Any:
        request = asyncio.create_task(self._answer(name, params), context=self._context.copy())
        self._requests.add(request)
        await asyncio.wait([request])
        self._requests.discard(request)
        if request.cancelled():
            raise TabloopError("The command has ended.")
        return request.result()

    def end(self) -> None:
        self._has_ended = True
        for request in self._requests:
            request.cancel()

    async def load(self, name: str) -> Any:
        """A pinned library. A download that takes a moment shows its progress."""
        sizes, shown = list[int](), False

        async def show_progress() -> None:
            nonlocal shown
            while not await asyncio.sleep(PROGRESS_SECONDS, self._has_ended):
                size = f"{sum(sizes) / 1e6:.1f} MB" if sizes else ""
                self.command.on_output(f"\rLoading {name[:100]}… {size}")
                shown = True

        showing = asyncio.ensure_future(show_progress())
        try:
            async with self._paused():
                return await library(name, sizes.append)
        finally:
            showing.cancel()
            if shown and not self._has_ended:
                self.command.on_output("\n")

    async def _answer(self, name: str, params: dict[str, Any]) -> Any:
        if name in _REGISTRIES and (allow := self.command.allow_package):
            async with self._paused():
                await allow(package := str(params.get("name"))[:200])
            if name.endswith("_file"):
                self.command.on_output(f"Fetching {package}\n")
            # Not as a Blob, which WebKit's frame cannot read.
            return await (await _REGISTRIES[name](params)).arrayBuffer()
        if name in self.command.requests:
            return await self.command.requests[name](params)
        raise TabloopError(f"{name[:100]} is not available in the sandbox.")

    @asynccontextmanager
    async def _paused(self) -> AsyncIterator[None]:
        """Time that the command spends waiting for the user, or for our own files, does not count."""
        limit, now = self.time_limit, asyncio.get_running_loop().time
        self._pauses += 1
        if (deadline := limit.when()) is not None and not (limit.expired() or self._has_ended):
            self._seconds_left = deadline - now()
            limit.reschedule(None)
        try:
            yield
        finally:
            self._pauses -= 1
            if self._seconds_left is not None and not (self._pauses or self._has_ended):
                limit.reschedule(now() + self._seconds_left)
                self._seconds_left = None


def _not_started(cause: str) -> TabloopError:
    return TabloopError(
        f"The sandbox did not start: {cause[:500]}. "
        "The page's Content Security Policy must allow the frame static/sandbox/frame.html."
    )
