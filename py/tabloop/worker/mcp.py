"""What the MCP form asks. `text` is `{"mcpServers": {...}}`, as shown there.

`saved` has the saved texts, whose keys the masks in `text` stand for. The first of them is looked in first.
"""

import json
from collections.abc import Sequence
from typing import Any

from tabloop.errors import TabloopError
from tabloop.hosts.secrets import forget_secrets, restore_secret
from tabloop.tools.mcp import check_servers, keys, parse_config


def masked(text: str) -> str:
    return keys.masked(text)


def to_save(text: str, saved: Sequence[str]) -> dict[str, Any]:
    """The text with its keys, and its servers' names. Refuses text that a run could not use."""
    text = keys.unmasked(text, saved)
    return {"text": text, "servers": list(_trust_by_server(text))}


async def check(text: str, saved: Sequence[str]) -> list[dict[str, Any]]:
    text = keys.unmasked(text, saved)
    if not (trusted := _trust_by_server(text)):
        raise TabloopError("There is no server to test. Add one first.")
    for server in parse_config(text):
        for key in server.keys.values():
            restore_secret(key)
    return [{**found, "trusted": trusted[found["name"]]} for found in await check_servers(text)]


def with_trust(text: str, server: str, trust: bool) -> str:
    config = json.loads(text.removeprefix("\ufeff"))
    config["mcpServers"][server]["trust"] = trust
    return json.dumps(config, indent=2, ensure_ascii=False)


def saved_keys(text: str) -> list[str]:
    """The servers that have a key."""
    return list(dict.fromkeys(key.server for key in keys.keys_in(text)))


def without_keys(text: str, server: str) -> str:
    """Runs under way stop using that server's keys too."""
    forget_secrets([key.value for key in keys.keys_in(text) if key.server == server], None)
    return keys.without_keys(text, server)


def _trust_by_server(text: str) -> dict[str, bool]:
    return {server.name: server.trusted for server in parse_config(text)} if text.strip() else {}
