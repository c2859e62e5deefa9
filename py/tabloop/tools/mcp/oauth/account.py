"""The user's standing with a server: whether it wants a sign-in, and signing in when a request meets that."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import Literal, TypeVar

from tabloop.errors import MaybeBlocked, TabloopError
from tabloop.tools.mcp.config import Server
from tabloop.tools.mcp.oauth.bearer import latest_challenges, server_http
from tabloop.tools.mcp.oauth.challenge import Challenge, SignInNeeded
from tabloop.tools.mcp.oauth.saved import saved_grant

T = TypeVar("T")
Standing = Literal["signed_in", "lacks_scope", "needed", "optional", "not_asked"]

MAX_SIGN_INS = 2
"""For one request: a first sign-in, and one for more scopes."""
PROBE_SECONDS = 12.0

offer_sign_in: ContextVar[Callable[[Server, Challenge], Awaitable[bool]] | None] = ContextVar(
    "offer_sign_in", default=None
)
"""Set where someone is there to sign in while a run waits. It gives False if they would rather not."""


async def signing_in(server: Server, request: Callable[[], Awaitable[T]]) -> T:
    """Make the request. If the server wants a sign-in and one can be offered, make it again afterwards."""
    for _ in range(MAX_SIGN_INS):
        try:
            return await request()
        except SignInNeeded as needed:
            if not ((offer := offer_sign_in.get()) and await offer(server, needed.challenge)):
                raise
    return await request()


async def probe(server: Server) -> Challenge | None:
    """What the server asks of a request with no token. None if it asks nothing, or a browser hides that."""
    http, url = server_http(server, PROBE_SECONDS, signed_in=False), server.url or ""
    accept = {"accept": "application/json, text/event-stream"}
    listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    with suppress(MaybeBlocked):
        for verb, body in (("POST", listing), ("GET", None)):  # HTTP+SSE takes only the second.
            async with http.stream(verb, url, json=body, headers=accept) as response:
                challenge = Challenge.from_headers(response.headers)
                if response.status == 401 or challenge.lacks_scope:
                    return challenge
                if response.status not in (404, 405):
                    break
    return latest_challenges.get(url)


async def standing(server: Server) -> Standing:
    """Only a server with no saved sign-in is asked."""
    from tabloop.tools.mcp.oauth.discovery import find_resource

    url = server.url or ""
    if grant := saved_grant(url).load():
        if not grant.access_token or (grant.is_due and not grant.refresh_token):
            return "needed"
        return "lacks_scope" if grant.lacking_scope else "signed_in"
    if await probe(server):
        return "needed"
    with suppress(TabloopError):
        if await find_resource(url, Challenge()):
            return "optional"
    return "not_asked"
