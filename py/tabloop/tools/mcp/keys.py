"""The keys in a configuration's text, in headers and in addresses: finding, masking and removing them."""

import json
import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from tabloop.errors import TabloopError
from tabloop.hosts.http import origin_of
from tabloop.hosts.secrets import HIDDEN
from tabloop.tools.mcp.config import is_secret

_SCHEME = re.compile(r"^(?:bearer|basic|token) +", re.IGNORECASE)
_PARAMETER = re.compile(r"(?<=[?&])([^=&#]+)=([^&#]+)")


class ServerKey(NamedTuple):
    """One secret of one server's entry."""

    server: str
    url: str
    """Without its query."""
    field: str
    """The name of the header or parameter, in lower case."""
    value: str


def keys_in(text: str) -> list[ServerKey]:
    """Disabled servers have keys too."""
    found: list[ServerKey] = []

    def note(key: ServerKey) -> str:
        found.append(key)
        return key.value

    _rewritten(text, note)
    return found


def masked(text: str) -> str:
    return _rewritten(text, lambda key: HIDDEN)


def unmasked(text: str, saved_texts: Iterable[str]) -> str:
    """`text` with a saved key in the place of each mask. A key never goes to another origin."""
    saved = [key for each in saved_texts for key in keys_in(each)]

    def restore(key: ServerKey) -> str:
        if HIDDEN not in key.value:
            return key.value
        fitting = [
            old for old in saved if old.field == key.field and origin_of(old.url) == origin_of(key.url)
        ]
        # The entry may have been renamed, or given another path, but not both.
        same = [old for old in fitting if old.server == key.server] or [
            old for old in fitting if old.url == key.url
        ]
        if not same:
            raise TabloopError(
                f"No {key.field} is saved for {key.server} at {origin_of(key.url)}. Type it in."
            )
        return key.value.replace(HIDDEN, same[0].value)

    return _rewritten(text, restore)


def without_keys(text: str, server: str) -> str:
    return _rewritten(text, lambda key: "" if key.server == server else key.value)


def _rewritten(text: str, change: Callable[[ServerKey], str]) -> str:
    """`text` with what `change` gives for each key, where "" removes it. If none changes, it is as typed."""
    try:
        config = json.loads(text.removeprefix("\ufeff"))
        entries = config["mcpServers"].items()
    except (ValueError, RecursionError, LookupError, TypeError, AttributeError):
        return text
    before = json.dumps(config)
    for name, entry in entries:
        if isinstance(entry, dict):
            _rewrite_entry(name, entry, change)
    return text if json.dumps(config) == before else json.dumps(config, indent=2, ensure_ascii=False)


def _rewrite_entry(server: str, entry: dict[str, Any], change: Callable[[ServerKey], str]) -> None:
    url = str(entry.get("url", "")).strip()

    def changed(field: str, value: str) -> str:
        if not (value and (HIDDEN in value or is_secret(field, value))):
            return value
        secret = _SCHEME.sub("", value.strip())
        new = change(ServerKey(server, url.partition("?")[0], field.strip().lower(), secret))
        return new and value.replace(secret, new)

    if "?" in url:
        entry["url"] = _PARAMETER.sub(lambda found: f"{found[1]}={changed(found[1], found[2])}", url)
    headers = entry.get("headers")
    for name, value in list(headers.items()) if isinstance(headers, dict) else ():
        if isinstance(value, str) and value:
            entry["headers"][name] = changed(name, value)
            if not entry["headers"][name]:
                del entry["headers"][name]
