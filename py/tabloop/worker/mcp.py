"""What the MCP form asks. `text` is `{"mcpServers": {...}}`, as typed."""

import json
from typing import Any

from tabloop.errors import TabloopError
from tabloop.hosts.secrets import restore_secret
from tabloop.tools.mcp import check_servers, parse_config


def trust_by_server(text: str) -> dict[str, bool]:
    """Refuses text that a run could not use."""
    return {server.name: server.trusted for server in parse_config(text)} if text.strip() else {}


async def check(text: str) -> list[dict[str, Any]]:
    if not (trusted := trust_by_server(text)):
        raise TabloopError("There is no server to test. Add one first.")
    for server in parse_config(text):
        for key in server.keys.values():
            restore_secret(key)
    return [{**found, "trusted": trusted[found["name"]]} for found in await check_servers(text)]


def with_trust(text: str, server: str, trust: bool) -> str:
    config = json.loads(text.removeprefix("\ufeff"))
    config["mcpServers"][server]["trust"] = trust
    return json.dumps(config, indent=2, ensure_ascii=False)
