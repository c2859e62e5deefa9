"""Pinned wheels in the worker: from the site's own copies, else found through micropip. Checked by hash."""

import asyncio
import importlib
import io
import json
import site
import sys
import zipfile
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

from js import tabloopHost
from pyodide.ffi import JsException, to_js

from tabloop.errors import Unreachable

PINS: dict[str, dict[str, Any]] = json.loads(tabloopHost.pins)["wheels"]

_loaded: set[str] = set()


async def load_packages(*names: str) -> None:
    """Make these pinned wheels importable, with those that they need."""
    wanted = sorted({needed for name in names for needed in (name, *PINS[name]["needs"])} - _loaded)
    wheels = await asyncio.gather(*(wheel_buffer(name, PINS[name]) for name in wanted))
    for name, wheel in zip(wanted, wheels, strict=True):
        if name not in _loaded:
            _install(PINS[name], wheel.to_bytes())
            _loaded.add(name)


async def wheel_buffer(name: str, pin: dict[str, Any]) -> Any:
    """A pinned wheel, as an ArrayBuffer."""
    try:
        return await tabloopHost.localWheel(to_js(pin)) or await _download(name, pin)
    except JsException as error:
        raise Unreachable(error.message) from None


async def _download(name: str, pin: dict[str, Any]) -> Any:
    if name == "micropip":
        # It cannot fetch itself. Pyodide's CDN has a build of it, whose hash is in the pinned lock file.
        from pyodide_js import lockfile, lockfileBaseUrl

        build = lockfile.packages.micropip
        return await tabloopHost.downloadWheel(to_js(pin), lockfileBaseUrl + build.file_name, build.sha256)
    await load_packages("micropip")
    return await tabloopHost.downloadWheel(to_js(pin), await _address_in_index(name, pin["file"]))


async def _address_in_index(name: str, file: str) -> str:
    """Look up a pinned wheel's URL. `micropip.install` is not used: it ignores our pinned hash."""
    from micropip._compat import compatibility_layer
    from micropip.package_index import DEFAULT_INDEX_URLS, query_package

    try:
        project = await query_package(name, DEFAULT_INDEX_URLS, compat_layer=compatibility_layer)
        wheels = (wheel for release in project.releases.values() for wheel in release)
        url: str = next(wheel.url for wheel in wheels if wheel.filename == file)
    except (ValueError, StopIteration):
        raise Unreachable(
            f"Could not load {file}: this site has no copy, and the package index gave none. "
            "Check the network and reload. A site written by `tabloop site` needs no other host."
        ) from None
    return urljoin(f"{DEFAULT_INDEX_URLS[0]}/{name}/", url)


def _install(pin: dict[str, Any], data: bytes) -> None:
    if pin["at_start"]:
        # Importing from the zip saves unpacking it at every visit.
        path = Path("/lib", pin["file"])
        path.write_bytes(data)
        sys.path.append(str(path))
    else:
        zipfile.ZipFile(io.BytesIO(data)).extractall(site.getsitepackages()[0])
        importlib.invalidate_caches()
