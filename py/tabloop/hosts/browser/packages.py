"""Pinned wheels in the worker: from the site's own copies, else found through micropip. Checked by hash."""

import asyncio
import importlib
import io
import site
import sys
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

from js import tabloopHost
from pyodide.ffi import JsException

from tabloop.errors import Unreachable

PINS: dict[str, dict[str, Any]] = tabloopHost.wheels.to_py()

_loaded: set[str] = set()


async def load_packages(*names: str) -> None:
    """Make these pinned wheels importable, with those that they need."""
    wanted = sorted(with_needs(names) - _loaded)
    for name, data in zip(wanted, await asyncio.gather(*map(wheel_bytes, wanted)), strict=True):
        if name not in _loaded:
            _install(PINS[name], data)
            _loaded.add(name)


def with_needs(names: Iterable[str]) -> set[str]:
    return {needed for name in names for needed in (name, *PINS[name]["needs"])}


async def wheel_bytes(name: str) -> bytes:
    try:
        wheel = await tabloopHost.localWheel(name) or await _download(name)
    except JsException as error:
        raise Unreachable(error.message) from None
    return bytes(wheel.to_bytes())


async def _download(name: str) -> Any:
    if name == "micropip":
        # It cannot fetch itself. Pyodide's CDN has a build of it, whose hash is in the pinned lock file.
        from pyodide_js import lockfile, lockfileBaseUrl

        build = lockfile.packages.micropip
        return await tabloopHost.downloadWheel(name, lockfileBaseUrl + build.file_name, build.sha256)
    await load_packages("micropip")
    return await tabloopHost.downloadWheel(name, await _address_in_index(name))


async def _address_in_index(name: str) -> str:
    """Look up a pinned wheel's URL. `micropip.install` is not used: it ignores our pinned hash."""
    from micropip._compat import compatibility_layer
    from micropip.package_index import DEFAULT_INDEX_URLS, query_package

    file = PINS[name]["file"]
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
