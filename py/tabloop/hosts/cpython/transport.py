"""HTTP over httpx."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from http.cookiejar import CookieJar, DefaultCookiePolicy

import httpx2

from tabloop.errors import TabloopError, Unreachable
from tabloop.hosts.secrets import redact
from tabloop.hosts.transport import Request, Response, origin_of


class HttpxTransport:
    """The `Transport` of CPython, with one connection pool for each event loop."""

    def __init__(self) -> None:
        self._pools: dict[asyncio.AbstractEventLoop, tuple[httpx2.AsyncClient, object]] = {}

    @asynccontextmanager
    async def open(self, request: Request) -> AsyncIterator[Response]:
        client = await self._client()
        origin = origin_of(request.url)
        try:
            async with client.stream(
                request.method,
                request.url,
                headers=request.headers,
                content=request.body,
                timeout=httpx2.Timeout(request.stall_seconds, pool=None),
            ) as response:
                yield Response(
                    response.status_code, dict(response.headers), response.aiter_bytes(), request.url
                )
        except httpx2.TimeoutException:
            raise Unreachable(
                f"{origin} was silent for {request.stall_seconds:g} seconds. Check the connection."
            ) from None
        except (httpx2.InvalidURL, httpx2.LocalProtocolError) as error:
            raise TabloopError(redact(f"A request to {origin} is malformed: {error}")) from None
        except httpx2.RequestError as error:
            cause = redact(str(error)).rstrip(".") or type(error).__name__
            raise Unreachable(
                f"The connection to {origin} failed ({cause}). Check the address and the network."
            ) from None

    async def _client(self) -> httpx2.AsyncClient:
        # Connections belong to the event loop that opened them, and programs call asyncio.run more than once.
        loop = asyncio.get_running_loop()
        if loop not in self._pools:
            lifetime = self._pool_lifetime(loop)
            self._pools[loop] = (await anext(lifetime), lifetime)
        return self._pools[loop][0]

    async def _pool_lifetime(self, loop: asyncio.AbstractEventLoop) -> AsyncGenerator[httpx2.AsyncClient]:
        """Yield a client, and close it when its event loop shuts down.

        This is a generator because asyncio closes those at shutdown, and offers no other hook.
        """
        # Refuse cookies: a session cookie is a credential, and would be sent to every port of its host.
        no_cookies = CookieJar(DefaultCookiePolicy(allowed_domains=()))
        try:
            client = httpx2.AsyncClient(headers={"User-Agent": "tabloop"}, cookies=no_cookies)
        except (ImportError, ValueError, httpx2.InvalidURL) as error:
            raise TabloopError(f"Check HTTPS_PROXY, HTTP_PROXY and ALL_PROXY: {error}") from None
        try:
            yield client
        finally:
            del self._pools[loop]
            await client.aclose()
