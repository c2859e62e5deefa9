"""What the core needs from the place it runs in: HTTP, a store, a sandbox and saved settings."""

import sys
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Protocol

from tabloop.errors import Service

if TYPE_CHECKING:
    from tabloop.hosts.sandbox import Sandbox
    from tabloop.hosts.store import Store
    from tabloop.hosts.transport import Transport

IN_BROWSER = sys.platform == "emscripten"


class Host(Protocol):
    """The platform that Python runs on: a tab, or CPython."""

    environment: Mapping[str, str]
    """Environment variables. The command line layers its settings in here; a tab has none."""

    @property
    def transport(self) -> "Transport": ...

    @property
    def store(self) -> "Store": ...

    def sandbox(self) -> "Sandbox": ...

    def saved_model(self) -> dict[str, str]:
        """The saved `{model, api_key, base_url, protocol, price}`, without the keys that are unset."""

    def saved_repository(self) -> dict[str, str]:
        """The saved config for `GitHubFileSystem`, without the keys that are unset."""

    def saved_keys(self, service: Service) -> list[dict[str, str]]:
        """What a tab keeps for switching: a model's settings by provider, or a token by server and owner."""


async def load_wheels(*names: str) -> None:
    """Make these pinned packages importable. A tab downloads them; on CPython they are installed already."""
    if IN_BROWSER:
        from tabloop.hosts.browser.packages import load_packages

        await load_packages(*names)


@cache
def current_host() -> Host:
    if IN_BROWSER:
        from tabloop.hosts.browser import BrowserHost

        return BrowserHost()
    from tabloop.hosts.cpython import CPythonHost

    return CPythonHost()
