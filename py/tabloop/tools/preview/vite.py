"""Compiles a Vite app's modules, with static/sandbox/vite/."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Container
from typing import Any

from tabloop.errors import TabloopError
from tabloop.fs import Worktree
from tabloop.hosts import current_host
from tabloop.hosts.sandbox import Command
from tabloop.tools.preview.site import Site, ViteProject
from tabloop.tools.syntax import syntax_warning
from tabloop.tools.workbench.consent import repository_key
from tabloop.tools.workbench.copy import SandboxCopy

BUILD_SECONDS = 180.0


class ViteBuilder:
    """Has a sandbox of its own, so it never waits for a run's command, and nothing it writes is staged."""

    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self._copy: SandboxCopy | None = None
        self._repository = ""
        self._latest: tuple[object, str] | None = None

    async def build(
        self, allow_package: Callable[[str], Awaitable[None]], site: Site, project: ViteProject, page: str
    ) -> str:
        async with self._lock:
            repository = await repository_key(site.worktree)
            withheld = tuple(filter(site.is_withheld, site.worktree.files()))
            made_from = (repository, page, site.fingerprint, withheld)
            if self._latest is None or self._latest[0] != made_from:
                argv = ["vite-modules", project.folder or ".", project.root or ".", page]
                app = json.loads(await self._run(self._copy_for(repository), site, argv, allow_package))
                await _require_sound_jsx(site.worktree, project, app["modules"])
                app["warnings"] += [
                    f"{path} may hold secrets and is left out, so its VITE_ variables are undefined here."
                    for path in withheld
                    if path.removeprefix(f"{project.root}/").startswith(".env")
                ]
                self._latest = (made_from, json.dumps(app))
            return self._latest[1]

    def _copy_for(self, repository: str) -> SandboxCopy:
        if self._copy is None or self._copy.sandbox.is_lost or repository != self._repository:
            if self._copy:
                self._copy.sandbox.close()
            self._copy, self._repository = SandboxCopy(current_host().sandbox()), repository
        return self._copy

    async def _run(
        self, copy: SandboxCopy, site: Site, argv: list[str], allow_package: Callable[[str], Awaitable[None]]
    ) -> str:
        results: list[str] = []

        async def take(params: dict[str, Any]) -> None:
            results.append(str(params.get("json")))

        await copy.changes(site.worktree)  # So that `sync` undoes what the last build wrote.
        await copy.sync(site.worktree, site.is_withheld)
        command = Command(argv, BUILD_SECONDS, allow_package=allow_package, requests={"modules": take})
        output, status = await copy.sandbox.run(command)
        if status is None:
            raise TabloopError(
                f"Compiling took over {BUILD_SECONDS:g} seconds. Look for a loop in vite.config."
            )
        if status or not results:
            raise TabloopError(output.text(1500, 1500).strip())
        return results[-1]


async def _require_sound_jsx(worktree: Worktree, project: ViteProject, modules: Container[str]) -> None:
    """Parse the app's changed JSX strictly. Our compiler lets `<h1></h2>` through, and Vite's does not."""
    changed = [path for path in worktree.paths if path.endswith((".jsx", ".tsx")) and worktree.entry(path)]
    for path in changed:
        is_used = "/" + path.removeprefix(f"{project.root}/") in modules
        if is_used and (warning := await syntax_warning(worktree, path, None, await worktree.content(path))):
            raise TabloopError(warning.removeprefix("Warning: "))
