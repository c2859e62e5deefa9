"""What the worker and the page tell each other. The JavaScript half is static/runtime/packets.js.

Messages are JSON with bytes beside it, so no proxy of a Python object is ever made, and none can leak.
"""

import dataclasses
import json
import os
from collections.abc import Iterable, Mapping, Sequence, Set
from enum import Enum
from typing import Any

from js import tabloopHost
from pyodide.ffi import to_js

from tabloop.errors import Service
from tabloop.hosts.secrets import forget_secrets, register_secret, restore_secret

_MARKER = f"bytes {os.urandom(8).hex()}"

_KEY_FIELDS: dict[str, Service | None] = {
    "auth": "forge",
    "api_key": "model",
    **dict.fromkeys(("access_token", "refresh_token", "client_secret")),
}

_settings: dict[str, Any] = {}
_keys_held: dict[tuple[str, Service | None], set[str]] = {}
"""By setting, every key that it has held. Work that began earlier may still use one that was replaced."""


def send(message: Mapping[str, Any]) -> None:
    buffers: list[bytes] = []

    def plain(value: Any) -> Any:
        if isinstance(value, bytes | bytearray | memoryview):
            buffers.append(bytes(value))
            return {_MARKER: len(buffers) - 1}
        if dataclasses.is_dataclass(value):
            return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        if isinstance(value, Enum):
            return value.value
        if isinstance(value, Mapping):
            return dict(value)
        return list(value) if isinstance(value, Set | Sequence) else repr(value)

    text = json.dumps(message, default=plain)
    if "NaN" in text or "Infinity" in text:  # Python writes these, and JavaScript cannot read them.
        text = json.dumps(json.loads(text, parse_constant=lambda _: None))
    tabloopHost.post(text, _MARKER, to_js(buffers))


def unpack(text: str, marker: str, buffers: Any) -> Any:
    def restore(value: dict[str, Any]) -> Any:
        return buffers[value[marker]].to_bytes() if marker in value else value

    return json.loads(text, object_hook=restore)


def update_settings(values: Mapping[str, Any]) -> None:
    """Take the page's settings. The keys of a setting that was removed are forgotten."""
    _settings.clear()
    _settings.update(values)
    for name, service in list(_keys_held):
        if not setting(name):
            forget_secrets(_keys_held.pop((name, service)), service)
    for name in _settings:
        for field, service in _KEY_FIELDS.items():
            if key := setting(name).get(field):
                hold_keys(name, [key], service)


def hold_keys(name: str, keys: Iterable[str], service: Service | None = None) -> None:
    """Note that the setting `name` holds `keys`, so that they are hidden, and forgotten along with it."""
    for key in keys:
        register_secret(key)
        restore_secret(key)
        _keys_held.setdefault((name, service), set()).add(key)


def setting(key: str) -> dict[str, str]:
    """The text fields of an object in the page's localStorage, without those that are blank."""
    value = _settings.get(key)
    fields = value.items() if isinstance(value, dict) else ()
    return {name: text.strip() for name, text in fields if isinstance(text, str) and text.strip()}


def replace_setting(key: str, value: Mapping[str, str]) -> None:
    """Have the page change a setting, unless it has been removed. `setting` shows it once the page has."""
    send({"type": "setting", "key": key, "value": value})


def settings_under(prefix: str) -> list[dict[str, str]]:
    """Each `setting` whose key starts with `prefix`."""
    return [setting(key) for key in sorted(_settings) if key.startswith(prefix)]
