"""The MCP servers in the page's settings, and what their form asks about the `text` typed there."""

import json
from collections.abc import Sequence
from typing import Any

from tabloop.errors import TabloopError
from tabloop.fs import FileSystem
from tabloop.hosts.browser.page import setting
from tabloop.loop.run import Toolbox
from tabloop.tools.mcp import check_servers, parse_config, toolboxes_from
from tabloop.worker.dispatch import operation


def saved_toolboxes(fs: FileSystem) -> Sequence[Toolbox]:
    """The repository's own servers, or else the default ones."""
    saved = {name.lower(): text for name, text in setting("tabloop-mcp").items()}
    own = saved.get(f"{fs.location.get('owner')}/{fs.location.get('repo')}".lower())
    return toolboxes_from(own or saved.get("default"), fs.hub)


@operation
def trust_by_server(text: str) -> dict[str, bool]:
    """Refuses text that a run could not use."""
    return {server.name: server.trusted for server in parse_config(text)} if text.strip() else {}


@operation
async def check(text: str) -> list[dict[str, Any]]:
    if not (trusted := trust_by_server(text)):
        raise TabloopError("There is no server to test. Add one first.")
    return [{**found, "trusted": trusted[found["name"]]} for found in await check_servers(text)]


@operation
def with_trust(text: str, server: str, trust: bool) -> str:
    config = json.loads(text.removeprefix("\ufeff"))
    config["mcpServers"][server]["trust"] = trust
    return json.dumps(config, indent=2, ensure_ascii=False)
