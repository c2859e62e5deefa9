"""The older HTTP+SSE transport, and finding out which of the two transports a server speaks.

https://modelcontextprotocol.io/specification/2024-11-05/basic/transports
"""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin

from tabloop.errors import Denied, TabloopError, Unreachable
from tabloop.hosts.http import Response, origin_of
from tabloop.hosts.sse import server_events
from tabloop.hosts.untrusted import load_json
from tabloop.tools.mcp.config import Server
from tabloop.tools.mcp.oauth.bearer import quote_refusal, server_http
from tabloop.tools.mcp.session import MAX_MESSAGE_BYTES, Channel, Receiver, RpcMessage, SessionEnded
from tabloop.tools.mcp.streamable_http import STREAM_STALL_SECONDS, HttpChannel

ENDPOINT_SECONDS = 5.0


class NoSseServer(TabloopError):
    """The address gives no event stream that names an endpoint."""


class RemoteChannel:
    """Either transport. Entries often name the wrong one, so the other is tried if the handshake fails."""

    def __init__(self, server: Server, receive: Receiver) -> None:
        self._http, self._sse = HttpChannel(server, receive), SseChannel(server, receive)
        self._channel: Channel = self._sse if server.sse else self._http

    async def send(
        self,
        message: RpcMessage,
        version: str | None,
        headers: Mapping[str, str],
        reply: asyncio.Future[RpcMessage] | None,
    ) -> None:
        try:
            await self._channel.send(message, version, headers, reply)
        except NoSseServer:
            self._channel = self._http
            await self._http.send(message, version, headers, reply)
        except TabloopError as error:
            if (
                self._channel is self._sse
                or message.get("method") != "initialize"
                or isinstance(error, Denied)
            ):
                raise
            try:
                await self._sse.send(message, version, headers, reply)
            except NoSseServer:
                raise error from None
            self._channel = self._sse

    async def close(self) -> None:
        await asyncio.gather(self._http.close(), self._sse.close())


class SseChannel:
    """Posts messages to the endpoint that the server's event stream names. Replies come on that stream."""

    def __init__(self, server: Server, receive: Receiver) -> None:
        self._url, self._receive = server.url or "", receive
        self._http = server_http(server, STREAM_STALL_SECONDS)
        self._stream: tuple[str, asyncio.Task[TabloopError]] | None = None
        """The endpoint, and the task that reads the stream. The session lasts as long as that."""

    async def send(
        self,
        message: RpcMessage,
        version: str | None,
        headers: Mapping[str, str],
        reply: asyncio.Future[RpcMessage] | None,
    ) -> None:
        method = message.get("method")
        if method == "server/discover":
            # Never sent: this transport has no stateless revision, and an unknown method ends some sessions.
            raise TabloopError("HTTP+SSE needs a handshake.")
        if method == "initialize":
            await self._connect()
        if not self._stream or self._stream[1].done():
            raise SessionEnded("It keeps closing its event stream. See its log.")
        endpoint, reading = self._stream
        async with self._http.stream("POST", endpoint, json=message) as response:
            if not 200 <= response.status < 300:
                raise await self._refusal(response)
        if reply:
            either: list[asyncio.Future[Any]] = [reply, reading]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if not reply.done():
                raise Unreachable("Its event stream ended before the result. See the server's log.")

    async def close(self) -> None:
        if self._stream:
            (_, reading), self._stream = self._stream, None
            reading.cancel()
            await asyncio.wait([reading])

    async def _connect(self) -> None:
        await self.close()
        named: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        reading = asyncio.ensure_future(self._read(named))
        self._stream = "", reading  # So that `close` ends it, whatever happens here.
        either: list[asyncio.Future[Any]] = [named, reading]
        await asyncio.wait(either, timeout=ENDPOINT_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        if not named.done():
            failure = reading.result() if reading.done() else None
            await self.close()
            raise failure if isinstance(failure, Denied) else NoSseServer("It names no endpoint.")
        try:
            endpoint = urljoin(self._url, named.result())
        except ValueError:
            endpoint = named.result()
        if origin_of(endpoint) != self._http.origin:
            await self.close()
            raise TabloopError(
                f"It wants its messages at {origin_of(endpoint)}, which is another origin. "
                'If you trust that, put it in "url".'
            )
        self._stream = endpoint, reading

    async def _read(self, named: asyncio.Future[str]) -> TabloopError:
        """Deliver messages until the stream ends, and return why it did."""
        try:
            async with self._http.stream(
                "GET", self._url, headers={"accept": "text/event-stream"}
            ) as response:
                if response.status != 200:
                    return await self._refusal(response)
                async for event in server_events(response.chunks):
                    if event.type == "endpoint" and not named.done():
                        named.set_result(event.data.strip())
                    elif event.type == "message":
                        with suppress(ValueError):
                            self._receive(load_json(event.data))
        except TabloopError as error:
            return error
        return Unreachable("Its event stream ended.")

    async def _refusal(self, response: Response) -> TabloopError:
        whole = await response.read(MAX_MESSAGE_BYTES)
        said = quote_refusal(self._http.origin, whole)
        if whole.status == 401:
            return Denied(f'{said} Put a valid key in its "headers", or remove Authorization to sign in.')
        if whole.status == 404 or (whole.status == 400 and "session" in whole.text.lower()):
            return SessionEnded(f"{said} It keeps forgetting its sessions; see its log.")
        return TabloopError(f'{said} Check the key in its "headers", and see its log.')
