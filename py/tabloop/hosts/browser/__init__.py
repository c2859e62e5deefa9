"""The host for a tab: fetch, IndexedDB and a sandboxed frame, from inside the page's worker."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from tabloop.errors import Service
from tabloop.hosts.browser import page
from tabloop.hosts.browser.store import IndexedDbStore
from tabloop.hosts.browser.transport import FetchTransport

if TYPE_CHECKING:
    from tabloop.hosts.sandbox import Sandbox


class BrowserHost:
    """The `Host` of a tab. Its settings come from the page's localStorage."""

    def __init__(self) -> None:
        self.environment: Mapping[str, str] = {}
        self.transport = FetchTransport()
        self.store = IndexedDbStore()

    def sandbox(self) -> "Sandbox":
        from tabloop.hosts.browser.sandbox import FrameSandbox

        return FrameSandbox()

    def saved_model(self) -> dict[str, str]:
        return page.setting("tabloop-model")

    def saved_repository(self) -> dict[str, str]:
        return page.setting("github-fs-config")

    def saved_keys(self, service: Service) -> list[dict[str, str]]:
        return page.settings_under("tabloop-token " if service == "forge" else "tabloop-key ")
