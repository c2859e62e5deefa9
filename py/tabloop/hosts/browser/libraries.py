"""The pinned third-party files that the sandbox runs on, and the downloads of packages for it."""

import asyncio
import json
from collections.abc import Callable
from typing import Any

from js import tabloopHost
from pyodide.ffi import JsException, create_proxy, to_js

from tabloop.errors import MaybeBlocked, NotFound, TabloopError, Unreachable
from tabloop.hosts.browser.packages import wheel_buffer

_pins: dict[str, dict[str, Any]] = {}


async def library(name: str, on_bytes: Callable[[int], None]) -> dict[str, Any]:
    """Where the library goes in the sandbox, its main module, and its files."""
    pins = await _all_pins()
    if pin := pins["npm"].get(name):
        pinned_file, for_js = (await tabloopHost.downloads()).pinnedFile, to_js(pin)
        counter = create_proxy(on_bytes)
        contents = await asyncio.gather(*(pinned_file(for_js, file, counter) for file in pin["files"]))
        counter.destroy()  # After a failure, the other downloads still call it.
        files = list(zip(pin["files"], contents, strict=True))
        return {"folder": f"/usr/lib/node_modules/{pin['package']}", "module": pin["module"], "files": files}
    if pin := pins["wheels"].get(name):
        wheels = {each: pins["wheels"][each] for each in (name, *pin["needs"])}
        contents = await asyncio.gather(*map(wheel_buffer, wheels, wheels.values()))
        files = [(each["file"], data) for each, data in zip(wheels.values(), contents, strict=True)]
        return {"folder": f"/usr/share/wheels/{name}", "module": pin["file"], "files": files}
    raise TabloopError(f"No library {name[:100]} is pinned.")


async def import_library(name: str) -> Any:
    """Import a pinned ES module here, beside the keys."""
    downloads, pin = await tabloopHost.downloads(), (await _all_pins())["npm"][name]
    return await downloads.importBytes(await downloads.pinnedFile(to_js(pin), pin["module"]))


async def index_page(what: str, url: str, accept: str) -> Any:
    """A Blob of a registry's page about a package."""
    try:
        return await (await tabloopHost.downloads()).index(url, accept)
    except JsException as error:
        failed = MaybeBlocked if error.name == "TypeError" else Unreachable
        kind = NotFound if getattr(error, "status", None) == 404 else failed
        raise kind(
            f"The registry did not give {what}: {error.message}. Check the name, the network and any mirror."
        ) from None


async def download(what: str, url: str, algorithm: str, digest: str) -> Any:
    """A Blob of a package's file, checked against a hash in hexadecimal, and kept for later runs."""
    try:
        return await (await tabloopHost.downloads()).download(url, algorithm, digest)
    except JsException as error:
        raise Unreachable(f"Could not download {what}: {error.message}.") from None


async def _all_pins() -> dict[str, dict[str, Any]]:
    if not _pins:
        own = json.loads(await (await tabloopHost.downloads()).sandboxPins())
        _pins.update({kind: app | own[kind] for kind, app in json.loads(tabloopHost.pins).items()})
    return _pins
