"""Where a repository lives. A config has `owner`, `repo` and perhaps `auth`, `email`, `api_url`, `forge`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from tabloop.errors import TabloopError
from tabloop.forges.base import Forge
from tabloop.hosts import IN_BROWSER

if TYPE_CHECKING:
    from tabloop.forges.collaboration import Collaboration

# Each forge is imported on use, so that a tab loads only the one it talks to.


def open_forge(config: Mapping[str, str]) -> Forge:
    from tabloop.forges.api import Api

    api = Api(config)
    if api.kind == "github":
        from tabloop.forges.github.forge import GitHubForge

        return GitHubForge(api)
    if api.kind == "gitea":
        from tabloop.forges.gitea.forge import GiteaForge

        return GiteaForge(api)
    if IN_BROWSER:
        raise TabloopError("Gogs has no API for commits, so a tab cannot work on it. Use the command line.")
    from tabloop.forges.gogs.forge import GogsForge

    return GogsForge(api)


def open_collaboration(config: Mapping[str, str]) -> "Collaboration":
    from tabloop.forges.api import Api

    api = Api(config)
    if api.kind == "github":
        from tabloop.forges.github.collaboration import GitHubCollaboration

        return GitHubCollaboration(api)
    if api.kind == "gitea":
        from tabloop.forges.gitea.collaboration import GiteaCollaboration

        return GiteaCollaboration(api)
    from tabloop.forges.gogs.collaboration import GogsCollaboration

    return GogsCollaboration(api)
