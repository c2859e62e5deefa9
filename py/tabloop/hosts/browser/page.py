"""What the worker and the page tell each other. The JavaScript half is static/runtime/packets.js.

Messages are JSON with bytes beside it, so no proxy of a Python object is ever made, and none can leak.
"""

import dataclasses
import json
import os
from collections.abc import Mapping, Sequence, Set
from enum import Enum
from typing import Any

from js import tabloopHost
from pyodide.ffi import to_js

from tabloop.hosts.secrets import register_secret

_MARKER = f"bytes {os.urandom(8).hex()}"

_settings: dict[str, Any] = {}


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
    _settings.clear()
    _settings.update(values)
    for key in _settings:
        for field in ("auth", "api_key"):
            register_secret(setting(key).get(field, ""))


def setting(key: str) -> dict[str, str]:
    """The text fields of an object in the page's localStorage, without those that are blank."""
    value = _settings.get(key)
    fields = value.items() if isinstance(value, dict) else ()
    return {name: text.strip() for name, text in fields if isinstance(text, str) and text.strip()}
