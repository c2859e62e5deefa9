"""Packages for the sandbox. Here, beside the keys, they are only bytes: never unpacked, never imported."""

from collections.abc import Iterable

from tabloop.hosts.browser.packages import load_packages


class FetchedPackages:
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
        from tabloop.hosts.browser.sandbox_resolver import download

        names, archives = await download(requirement, self._names)
        self._names |= names
        self.archives |= archives
        return bool(archives)
