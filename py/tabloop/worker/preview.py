"""What the Preview tab asks. `view` names the tab, since a page may have several."""

from functools import partial
from typing import Any

from tabloop.errors import Denied, TabloopError
from tabloop.fs import Worktree, open_file_system
from tabloop.fs.paths import is_secret
from tabloop.hosts import current_host
from tabloop.loop.agent import AgentLoopGitHub
from tabloop.tools.preview.hosts import allowed_hosts, set_allowed_hosts
from tabloop.tools.preview.site import Page, Served, Site, ViteProject
from tabloop.tools.preview.vite import ViteBuilder
from tabloop.tools.workbench.consent import has_consent, repository_key, store_consent
from tabloop.worker.handles import opened_agent

MAX_PAGES_LISTED = 500

_sites: dict[str, Site] = {}
_builder = ViteBuilder()


class NeedsPackages(TabloopError):
    """The app cannot be compiled until the user allows packages for its repository."""

    kind = "needs_packages"


async def look(view: str, run: str | None, place: dict[str, str], refresh: bool) -> dict[str, Any]:
    """Take up the files as they are now: the run's or, with none, those of `place`."""
    worktree = await _worktree_of(run) if run else open_file_system(place).new_worktree()
    repository = await repository_key(worktree)
    if refresh and not run:
        await worktree.refresh()
    is_new = view not in _sites
    site = _sites.setdefault(view, Site(worktree, is_secret, _build))
    site.worktree = worktree
    return {
        "repository": repository,
        "pages": site.pages()[:MAX_PAGES_LISTED],
        "hosts": await allowed_hosts(current_host().store, repository),
        "is_stale": is_new or site.is_stale,
    }


async def page(view: str, path: str, url: str | None = None) -> Page:
    return await _site(view).page(path, url)


async def file(view: str, path: str, url: str) -> Served:
    return await _site(view).file(path, url)


async def set_host(repository: str, host: str, is_allowed: bool) -> None:
    hosts = set(await allowed_hosts(store := current_host().store, repository))
    await set_allowed_hosts(store, repository, hosts | {host} if is_allowed else hosts - {host})


async def allow_packages(repository: str) -> None:
    await store_consent(current_host().store, repository)


def _site(view: str) -> Site:
    if view not in _sites:
        raise TabloopError("Python was restarted. Reload the preview.")
    return _sites[view]


async def _worktree_of(run: str) -> Worktree:
    agent = opened_agent(run)
    return await (
        agent if isinstance(agent, AgentLoopGitHub) else await AgentLoopGitHub.resume(run)
    ).worktree()


async def _build(site: Site, project: ViteProject, path: str) -> str:
    refused: list[str] = []
    try:
        return await _builder.build(partial(_require_consent, site, refused), site, project, path)
    except TabloopError:
        if refused:
            raise NeedsPackages(f"This app needs {refused[0]} first.") from None
        raise


async def _require_consent(site: Site, refused: list[str], package: str) -> None:
    if not await has_consent(current_host().store, await repository_key(site.worktree)):
        refused.append(package)
        raise Denied("Packages are not allowed for this repository.")
