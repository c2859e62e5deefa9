"""HTTP over fetch."""

import json
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

from js import Headers, navigator, tabloopHost
from pyodide.ffi import JsException, to_js

from tabloop.errors import MaybeBlocked, TabloopError, Unreachable
from tabloop.hosts.transport import Request, Response, origin_of

# fetch tells nothing of an upload's progress, so the wait for a reply allows for a slow one.
_SLOW_UPLOAD_BYTES_PER_SECOND = 50_000

# On a redirect to another origin fetch drops Authorization, and sends every other header along.
_SAFE_TO_REDIRECT = {"accept", "authorization", "if-none-match", "x-github-api-version"}


class FetchTransport:
    """The `Transport` of a tab."""

    @asynccontextmanager
    async def open(self, request: Request) -> AsyncIterator[Response]:
        exchange = tabloopHost.Exchange.new()
        seconds = request.stall_seconds + len(request.body or b"") / _SLOW_UPLOAD_BYTES_PER_SECOND
        try:
            with _explained(request):
                kind, status, headers, url = json.loads(
                    await exchange.open(request.url, _init(request), seconds)
                )
            if kind == "opaqueredirect":
                raise TabloopError(
                    f"{origin_of(request.url)} answered with a redirect. A page cannot see where that leads, "
                    "so nothing was sent on. Use the final address or, if a repository moved, its new name."
                )
            yield Response(status, headers, _chunks(exchange, request), url)
        finally:
            exchange.close()


def _init(request: Request) -> Any:
    try:
        headers = Headers.new(to_js(list(request.headers.items())))
    except JsException:
        raise TabloopError(
            f"A request to {origin_of(request.url)} is malformed: a header holds a forbidden character."
        ) from None
    follow = request.method == "GET" and {name.lower() for name in request.headers} <= _SAFE_TO_REDIRECT
    redirect = "follow" if follow else "manual"
    return to_js({"method": request.method, "headers": headers, "body": request.body, "redirect": redirect})


async def _chunks(exchange: Any, request: Request) -> AsyncIterator[bytes]:
    while True:
        with _explained(request):
            chunk = await exchange.read(request.stall_seconds)
        if chunk is None:
            return
        yield chunk.to_bytes()


@contextmanager
def _explained(request: Request) -> Iterator[None]:
    try:
        yield
    except JsException as error:
        origin = origin_of(request.url)
        if error.name == "TimeoutError":
            message = f"{origin} was silent for {request.stall_seconds:g} seconds. Check the connection."
        elif not navigator.onLine:
            message = f"The browser is offline, so {origin} is out of reach. Reconnect, then go on."
        else:
            raise MaybeBlocked(
                f"The connection to {origin} failed. Check the address and the network, "
                "and that the server takes requests from this page (CORS)."
            ) from None
        raise Unreachable(message) from None
