"""Downloads packages for the sandbox with micropip's resolver. Its installer would run their code here.

This leans on the insides of the pinned micropip, and is imported only once that is loaded.
"""

import asyncio
import hashlib
from typing import Any
from zipfile import BadZipFile

import micropip
from micropip._compat import compatibility_layer
from micropip._vendored.packaging.src.packaging.markers import default_environment
from micropip.transaction import Transaction
from pyodide_js import lockfileBaseUrl

from tabloop.errors import TabloopError

DOWNLOAD_SECONDS = 300.0


async def download(requirement: str, present: set[str]) -> tuple[set[str], dict[str, bytes]]:
    """The names and the files of `requirement` and of all that it needs, except what is `present`."""
    resolver = _Resolver(present)
    try:
        await asyncio.wait_for(resolver.gather_requirements([requirement]), DOWNLOAD_SECONDS)
        for wheel in resolver.wheels:
            resolver.keep(wheel.filename, wheel._data, wheel.sha256)
    except TimeoutError:
        raise TabloopError(f"Not installed: {requirement}. Its download stalled; try again.") from None
    except (ValueError, OSError, BadZipFile, TabloopError) as error:
        raise TabloopError(f"Not installed: {requirement}. {error}") from None
    return resolver.names, resolver.archives


class _Resolver(Transaction):  # type: ignore[misc]
    def __init__(self, present: set[str]) -> None:
        super().__init__(
            compatibility_layer,
            ctx=default_environment(),
            ctx_extras=[],
            keep_going=False,
            deps=True,
            pre=False,
            fetch_kwargs={},
            index_urls=micropip._package_manager_singleton.index_urls,
        )
        self.search_pyodide_lock_first = True
        self.names = set(present)
        self.archives: dict[str, bytes] = {}

    def keep(self, file: str, data: bytes, sha256: str | None) -> None:
        if sha256 and hashlib.sha256(data).hexdigest() != sha256:
            raise TabloopError(f"{file} does not have the hash that its index gives.")
        self.archives[file] = data

    def check_version_satisfied(self, req: Any, *, allow_reinstall: bool = False) -> tuple[bool, str]:
        """Check against the sandbox's packages, not this worker's. The first version chosen stays."""
        chosen = req.name in self.names
        self.names.add(req.name)
        return chosen, ""

    async def add_requirement_from_url(self, req: str, extras: set[str] | None = None) -> None:
        raise TabloopError("It needs a package from an address of its own. Only an index is used.")

    async def _add_requirement_from_pyodide_lock(self, req: Any) -> bool:
        """Download Pyodide's own build of a package. False makes micropip try the index."""
        build = compatibility_layer.lockfile_packages.get(req.name)
        if not (build and req.specifier.contains(build["version"], prereleases=True)):
            return False
        try:
            data = await compatibility_layer.fetch_bytes(lockfileBaseUrl + build["file_name"], {})
            self.keep(build["file_name"], data, build["sha256"])
        except (OSError, TabloopError):
            return False
        await self.gather_requirements(build["depends"])
        return True

    async def _add_requirement_from_package_index(self, req: Any) -> None:
        try:
            await super()._add_requirement_from_package_index(req)
        except ValueError as error:
            if "Can't find a pure Python" not in str(error):
                raise TabloopError(
                    f"The package index did not give {req.name}. Check the name and the network; "
                    "if the package is named otherwise than its module, list it in requirements.txt."
                ) from None
            if req.specifier.prereleases:
                raise TabloopError(
                    f"{req} cannot run in Pyodide: it has no pure or WebAssembly wheel."
                ) from None
            # Some projects have so far built only their pre-releases for WebAssembly.
            req.specifier.prereleases = True
            await self._add_requirement_from_package_index(req)
