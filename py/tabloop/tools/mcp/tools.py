"""A server's tools as ours: names that every provider takes, and results as text and images."""

import asyncio
import base64
import hashlib
import json
import re
from contextlib import suppress
from typing import Any

from tabloop.errors import TabloopError, Unreachable
from tabloop.images import NamedImage, media_type
from tabloop.tools.base import Output, Tool, ToolContext
from tabloop.tools.mcp.config import Server
from tabloop.tools.mcp.oauth.account import signing_in
from tabloop.tools.mcp.session import McpSession, RpcMessage
from tabloop.tools.mcp.streamable_http import parameter_headers

CALL_SECONDS = 300.0
MAX_NAME_CHARS = 64
MAX_DESCRIPTION_CHARS = 2_000


def server_tools(server: Server, session: McpSession, listed: list[RpcMessage]) -> list[Tool]:
    by_name = {tool["name"]: tool for tool in listed}
    names = _names(server.prefix, list(by_name))
    return [_tool(server, session, names[name], tool) for name, tool in by_name.items()]


def _names(prefix: str, originals: list[str]) -> dict[str, str]:
    """Map tool names to valid, unique ones. Order has no effect, so stored runs and `--allow` stay valid."""
    plain = {name: prefix + re.sub(r"[^A-Za-z0-9_-]", "_", name) for name in originals}
    taken = list(plain.values())
    for original, name in plain.items():
        if len(name) > MAX_NAME_CHARS or (name != prefix + original and taken.count(name) > 1):
            digest = hashlib.sha256(original.encode(errors="replace")).hexdigest()[:8]
            plain[original] = f"{name[: MAX_NAME_CHARS - 9]}_{digest}"
    return plain


def _tool(server: Server, session: McpSession, name: str, listed: RpcMessage) -> Tool:
    schema = _object(listed.get("inputSchema"))
    schema = schema | {"type": "object", "properties": _object(schema.get("properties"))}
    if not isinstance(schema.get("required", []), list):
        del schema["required"]

    async def call(params: dict[str, Any], context: ToolContext) -> Output:
        return await signing_in(server, lambda: call_once(params, context))

    async def call_once(params: dict[str, Any], context: ToolContext) -> Output:
        try:
            async with asyncio.timeout(CALL_SECONDS):
                result = await session.call_tool(
                    listed["name"], params, dict(parameter_headers(schema, params)), context.ask
                )
        except (TimeoutError, Unreachable) as error:
            cause = str(error) or f"It took over {CALL_SECONDS:g} seconds."
            raise TabloopError(
                f"The MCP server {server.name} gave no result. {cause} "
                "The outcome is unknown: check before you repeat the call."
            ) from None
        return _output(result)

    return Tool(
        name,
        str(listed.get("description") or listed.get("title") or listed["name"])[:MAX_DESCRIPTION_CHARS],
        schema,
        call,
        # The hint is the server's own claim, so it counts only where the user trusts the server.
        read_only=server.trusted and _object(listed.get("annotations")).get("readOnlyHint") is True,
        needs_approval=not server.trusted,
        takes_context=True,
        validate=False,  # The server checks its own.
    )


def _output(result: RpcMessage) -> Output:
    blocks = result["content"] if isinstance(result.get("content"), list) else []
    text = "\n".join(map(_as_text, blocks))
    if not text and result.get("structuredContent") is not None:
        text = json.dumps(result["structuredContent"], ensure_ascii=False)
    images = list(filter(None, map(_as_image, blocks)))
    if result.get("isError"):
        return Output(
            f"Error: {text or 'The tool failed, and did not say why.'}", is_error=True, images=images
        )
    return Output(text or "(no output)", images=images)


def _as_text(block: Any) -> str:
    match block:
        case {"text": str(text)} | {"resource": {"text": str(text)}}:
            return text
        case {"type": "resource_link", "uri": str(uri)}:
            return f"[{block.get('name', 'resource')}: {uri}]"
    if _as_image(block):
        return "[an image]"
    return f"[{_object(block).get('type', 'content')} that is not text]"


def _as_image(block: Any) -> NamedImage | None:
    """By its content, since servers mislabel them."""
    match block:
        case {"type": "image", "data": str(encoded)} | {"resource": {"blob": str(encoded)}}:
            with suppress(ValueError):
                if mime := media_type(data := base64.b64decode(encoded)):
                    return "image", mime, data
    return None


def _object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
