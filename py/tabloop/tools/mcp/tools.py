"""A server's tools as ours: names that every provider takes, and results as text and images."""

import asyncio
import base64
import json
import re
from contextlib import suppress
from typing import Any

from tabloop.errors import TabloopError, Unreachable
from tabloop.hosts.untrusted import load_json
from tabloop.images import NamedImage, media_type
from tabloop.tools.base import Output, Tool, ToolContext
from tabloop.tools.mcp.config import Server, short_hash
from tabloop.tools.mcp.document import as_object
from tabloop.tools.mcp.oauth.account import signing_in
from tabloop.tools.mcp.session import McpSession, RpcMessage
from tabloop.tools.mcp.streamable_http import parameter_headers

CALL_SECONDS = 300.0
MAX_NAME_CHARS = 64
MAX_DESCRIPTION_CHARS = 2_000


def server_tools(server: Server, session: McpSession, listed: list[RpcMessage]) -> list[Tool]:
    by_name = {tool["name"]: tool for tool in listed}
    names = _names(server.prefix, list(by_name))
    return [
        _tool(server, session, names[name], tool)
        for name, tool in by_name.items()
        if server.offers(name, names[name])
    ]


def _names(prefix: str, originals: list[str]) -> dict[str, str]:
    """Map tool names to valid, unique ones. Order has no effect, so stored runs and `--allow` stay valid."""
    plain = {name: prefix + re.sub(r"[^A-Za-z0-9_-]", "_", name) for name in originals}
    taken = list(plain.values())
    for original, name in plain.items():
        if len(name) > MAX_NAME_CHARS or (name != prefix + original and taken.count(name) > 1):
            plain[original] = f"{name[: MAX_NAME_CHARS - 9]}_{short_hash(original)}"
    return plain


def _tool(server: Server, session: McpSession, name: str, listed: RpcMessage) -> Tool:
    schema = as_object(listed.get("inputSchema"))
    schema = schema | {"type": "object", "properties": as_object(schema.get("properties"))}
    if not isinstance(schema.get("required", []), list):
        del schema["required"]

    async def call(params: dict[str, Any], context: ToolContext) -> Output:
        return await signing_in(server, lambda: call_once(params, context))

    async def call_once(params: dict[str, Any], context: ToolContext) -> Output:
        seconds = server.call_seconds or CALL_SECONDS
        try:
            async with asyncio.timeout(seconds):
                result = await session.call_tool(
                    listed["name"], params, dict(parameter_headers(schema, params)), context.ask
                )
        except (TimeoutError, Unreachable) as error:
            cause = str(error) or f"It took over {seconds:g} seconds."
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
        read_only=server.trusted and as_object(listed.get("annotations")).get("readOnlyHint") is True,
        needs_approval=not server.trusted,
        takes_context=True,
        validate=False,  # The server checks its own.
    )


def _output(result: RpcMessage) -> Output:
    content = result.get("content") or result.get("toolResult") or []  # The second is the oldest revision's.
    blocks = content if isinstance(content, list) else [content]
    texts = [_as_text(block, labelled=len(blocks) > 1) for block in blocks]
    if (data := result.get("structuredContent")) is not None and not _is_among(data, texts):
        texts.append(json.dumps(data, ensure_ascii=False))
    text = "\n".join(filter(None, texts))
    images = list(filter(None, map(_as_image, blocks)))
    if result.get("isError"):
        return Output(
            f"Error: {text or 'The tool failed, and did not say why.'}", is_error=True, images=images
        )
    return Output(text or "(no output)", images=images)


def _is_among(data: Any, texts: list[str]) -> bool:
    """Whether the text repeats the data, as servers should. SDKs wrap what is no object in {"result": …}."""
    decoded = list(map(_decoded, texts))
    if data in decoded:
        return True
    match data:
        case {"result": only, **others} | {"content": only, **others} if texts and not others:
            return only in (*texts, *decoded, texts, decoded)
    return False


def _decoded(text: str) -> Any:
    try:
        return load_json(text)
    except ValueError:
        return text


def _as_text(block: Any, labelled: bool) -> str:
    """With `labelled`, a resource's text comes under its address, to tell it from the other blocks."""
    if _as_image(block):
        return "[an image]"
    match block:
        case str(text) | {"text": str(text)}:
            return text
        case {"type": "resource_link", "uri": str(uri)}:
            return f"[{block.get('name', 'resource')}: {uri}] {block.get('description') or ''}".strip()
        case {"resource": dict(resource)}:
            uri, inside = resource.get("uri", "resource"), _resource_text(resource)
            if inside is None:
                return f"[{uri}: {resource.get('mimeType', 'content')} that is not text]"
            return f"[{uri}]\n{inside}" if labelled else inside
        case {"type": "audio" | "image" | "video" as kind}:
            return f"[{kind} that is not text]"
    return json.dumps(block, ensure_ascii=False)


def _resource_text(resource: RpcMessage) -> str | None:
    match resource:
        case {"text": str(text)}:
            return text
        case {"blob": str(encoded)}:
            with suppress(ValueError):
                if b"\0" not in (data := base64.b64decode(encoded)):
                    return data.decode()
    return None


def _as_image(block: Any) -> NamedImage | None:
    """By its content, since servers mislabel them."""
    match block:
        case {"type": "image", "data": str(encoded)} | {"resource": {"blob": str(encoded)}}:
            with suppress(ValueError):
                if mime := media_type(data := base64.b64decode(encoded)):
                    return "image", mime, data
    return None
