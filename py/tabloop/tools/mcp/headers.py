"""The stateless revision repeats parts of a request in headers, so that gateways can route it."""

import base64
import json
from collections.abc import Iterator
from typing import Any

from tabloop.tools.mcp.config import HEADER_NAME


def routing_headers(message: dict[str, Any]) -> dict[str, str]:
    headers = {"mcp-method": message["method"]} if "method" in message else {}
    if message.get("method") == "tools/call":
        headers["mcp-name"] = _encoded(message["params"]["name"])
    return headers


def parameter_headers(schema: Any, value: Any) -> Iterator[tuple[str, str]]:
    """One for each argument that the tool's schema marks with `x-mcp-header`."""
    match schema, value:
        case {"x-mcp-header": str(name)}, str() | int() | float() if HEADER_NAME.fullmatch(name):
            yield f"mcp-param-{name}", _encoded(value if isinstance(value, str) else json.dumps(value))
        case {"properties": dict(properties)}, dict():
            for key, item in value.items():
                yield from parameter_headers(properties.get(key), item)


def _encoded(value: str) -> str:
    looks_encoded = value.startswith("=?base64?") and value.endswith("?=")
    if value.isascii() and value.isprintable() and value == value.strip() and not looks_encoded:
        return value
    return f"=?base64?{base64.b64encode(value.encode(errors='replace')).decode()}?="
