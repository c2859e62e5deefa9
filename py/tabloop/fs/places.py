"""Opening the file system on each place where a repository can live."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from tabloop.errors import TabloopError
from tabloop.forges import open_collaboration, open_forge
from tabloop.forges.address import normalise_config, with_saved_token
from tabloop.fs.filesystem import FileSystem
from tabloop.hosts import IN_BROWSER, current_host
from tabloop.hosts.store import Store

if TYPE_CHECKING:
    from tabloop.forges.collaboration import Collaboration


class GitHubFileSystem(FileSystem):
    """One branch of a repository on GitHub, GitHub Enterprise or Gitea.

    `config` holds `owner` and `repo` (or `repo` alone, as `owner/name` or a URL), and optionally `branch`,
    `auth`, `email`, `api_url` and `forge`. Left out, it comes from the saved settings.
    """

    def __init__(self, config: Mapping[str, Any] | None = None, *, store: Store | None = None) -> None:
        self._config = normalise_config(current_host().saved_repository() if config is None else config)
        super().__init__(open_forge(self._config), self._config.get("branch"), store=store)

    @cached_property
    def collaboration(self) -> "Collaboration":
        return open_collaboration(self._config)


def open_file_system(location: Mapping[str, Any], *, store: Store | None = None) -> FileSystem:
    """`{"forge": "workspace"}`, `{"forge": "folder", "path": …}`, or a repository's config."""
    store = store or current_host().store
    if location.get("forge") == "workspace":
        from tabloop.forges.workspace import WorkspaceForge

        return FileSystem(WorkspaceForge(store), store=store)
    if location.get("forge") == "folder":
        if IN_BROWSER or not location.get("path"):
            raise TabloopError("A folder needs a path, and can be opened only from a terminal or a script.")
        from tabloop.forges.folder import FolderForge

        return FileSystem(FolderForge(location["path"], store), store=store)
    return GitHubFileSystem(with_saved_token(normalise_config(location)), store=store)
