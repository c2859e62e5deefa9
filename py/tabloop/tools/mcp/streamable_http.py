"""Streamable HTTP: https://modelcontextprotocol.io/specification/2026-07-28/basic/transports"""

import asyncio
import base64
import json
from collections.abc import Iterator, Mapping
from contextlib import AbstractAsyncContextManager, suppress
from typing import Any

from tabloop.errors import Denied, TabloopError, Unreachable
from tabloop.hosts import IN_BROWSER
from tabloop.hosts.http import Response, WholeResponse
from tabloop.hosts.sse import EventParser
from tabloop.hosts.untrusted import load_json
from tabloop.tools.mcp.config import HEADER_NAME, Server
from tabloop.tools.mcp.oauth.bearer import quote_refusal, server_http
from tabloop.tools.mcp.session import (
    HANDSHAKE_VERSIONS,
    MAX_MESSAGE_BYTES,
    STATELESS_VERSION,
    Receiver,
    RpcError,
    RpcMessage,
    SessionEnded,
)

_ALLOW_HEADERS = "Content-Type, Authorization, Mcp-Protocol-Version, Mcp-Session-Id, Mcp-Method and Mcp-Name"
# Callers set the time limits. The stream that waits for a server's questions may be silent all day.
STREAM_STALL_SECONDS = 86_400


class HttpChannel:
    """Carries a session's messages over Streamable HTTP."""

    def __init__(self, server: Server, receive: Receiver) -> None:
        self._url, self._receive = server.url or "", receive
        self._http = server_http(server, STREAM_STALL_SECONDS)
        self._session: dict[str, str] = {}
        """The headers that tie a request to the handshake."""
        self._listener: asyncio.Task[None] | None = None

    async def send(
        self,
        message: RpcMessage,
        version: str | None,
        headers: Mapping[str, str],
        reply: asyncio.Future[RpcMessage] | None,
    ) -> None:
        method = message.get("method")
        if method in ("initialize", "server/discover"):
            self._forget_session()
        if version:
            self._session["mcp-protocol-version"] = version
        if version == STATELESS_VERSION and reply is None:
            return  # It has no notifications from clients: closing the stream is what cancels.
        routing = _routing_headers(message) | dict(headers) if version == STATELESS_VERSION else {}
        parser, had_session = EventParser(), "mcp-session-id" in self._session
        try:
            async with self._open("POST", routing, message) as response:
                await self._check(response, version, had_session)
                session_id = response.headers.get("mcp-session-id", "")
                if method == "initialize" and session_id and session_id.isascii():
                    self._session["mcp-session-id"] = session_id
                if reply:
                    await self._read(response, parser, reply)
        except Unreachable as error:
            if not parser.last_id:
                raise self._explained(error, method) from None
        if reply:
            await self._resume(parser, reply)
        elif method == "notifications/initialized":
            await self._start_listening()

    async def close(self) -> None:
        if "mcp-session-id" in self._session:
            with suppress(TabloopError, TimeoutError):
                await asyncio.wait_for(self._http.request("DELETE", self._url, headers=self._session), 2)
        self._forget_session()

    def _forget_session(self) -> None:
        self._session = {}
        if self._listener:
            self._listener.cancel()

    def _open(
        self, verb: str, headers: Mapping[str, str], message: RpcMessage | None = None
    ) -> AbstractAsyncContextManager[Response]:
        accept = {"accept": "application/json, text/event-stream"}
        return self._http.stream(
            verb, self._url, json=message, headers={**accept, **self._session, **headers}
        )

    async def _read(
        self, response: Response, parser: EventParser, reply: asyncio.Future[RpcMessage] | None
    ) -> None:
        if not response.headers.get("content-type", "").lower().startswith("text/event-stream"):
            self._receive((await response.read(MAX_MESSAGE_BYTES)).json())
            return
        async for chunk in response.chunks:
            for event in parser.feed(chunk):
                with suppress(ValueError):  # An event that only sets an id has no JSON.
                    self._receive(load_json(event.data))
            if reply and reply.done():
                return

    async def _resume(self, parser: EventParser, reply: asyncio.Future[RpcMessage]) -> None:
        """Reconnect with the last event id until the reply arrives, since a server may close early."""
        last_id, pause = parser.last_id, parser.retry_seconds
        while not reply.done():
            if not last_id:
                raise Unreachable("Its reply ended before the result. See the server's log.")
            await asyncio.sleep(1 if pause is None else pause)
            parser = EventParser()
            async with self._open("GET", {"last-event-id": last_id}) as response:
                if response.status != 200:
                    raise Unreachable(f"Its reply was cut, and asking for the rest gave {response.status}.")
                await self._read(response, parser, reply)
            last_id, pause = parser.last_id or last_id, parser.retry_seconds or pause

    async def _start_listening(self) -> None:
        """Open the optional GET stream, on which a server with a session may send its own requests."""
        opened = asyncio.Event()

        async def listen() -> None:
            with suppress(TabloopError):
                async with self._open("GET", {}) as response:
                    opened.set()
                    if response.status == 200:
                        await self._read(response, EventParser(), None)
            opened.set()

        if "mcp-session-id" in self._session:
            self._listener = asyncio.ensure_future(listen())
            with suppress(TimeoutError):
                await asyncio.wait_for(opened.wait(), 1)

    async def _check(self, response: Response, version: str | None, had_session: bool) -> None:
        if 200 <= response.status < 300:
            return
        whole = await response.read(MAX_MESSAGE_BYTES)
        said = quote_refusal(self._http.origin, whole)
        if whole.status == 401:
            raise Denied(f'{said} Put a valid key in its "headers", or remove Authorization to sign in.')
        if whole.status == 403:
            origin = ", and have it allow this page's origin" if IN_BROWSER else ""
            raise TabloopError(f'{said} Check the key in its "headers"{origin}.')
        # The specification says 404; many servers follow an SDK's example, which says 400.
        about_session = whole.status == 400 and "session" in whole.text.lower()
        if had_session and (whole.status == 404 or about_session):
            raise SessionEnded(f"{said} It keeps forgetting its sessions; see its log.")
        if IN_BROWSER and whole.status == 400 and not had_session and version in HANDSHAKE_VERSIONS:
            raise TabloopError(
                f"{said} The browser hides its session id: "
                "add Mcp-Session-Id to its Access-Control-Expose-Headers."
            )
        raise _rpc_error(whole) or TabloopError(
            f'{said} Check that its "url" is a Streamable HTTP endpoint, which often ends in /mcp.'
        )

    def _explained(self, error: Unreachable, method: str | None) -> Unreachable:
        """Add CORS advice for the step that failed, since a browser does not give the cause."""
        if not IN_BROWSER or method == "tools/call":
            return error
        if method in ("initialize", "server/discover"):
            return Unreachable(
                f"{self._http.origin} is down, or does not allow this page by CORS. Start it, and have it "
                f"answer OPTIONS with Access-Control-Allow-Origin for this page, allowing {_ALLOW_HEADERS}."
            )
        return Unreachable(
            f"{self._http.origin} answered the handshake, but the next request was blocked. "
            f"Its Access-Control-Allow-Headers must include {_ALLOW_HEADERS}."
        )


def _rpc_error(response: WholeResponse) -> RpcError | None:
    with suppress(TabloopError):
        match response.json():
            case {"jsonrpc": _, "error": dict(error)}:
                return RpcError(error)
    return None


def _routing_headers(message: dict[str, Any]) -> dict[str, str]:
    """The headers in which the stateless revision repeats the method and tool, for gateways."""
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
