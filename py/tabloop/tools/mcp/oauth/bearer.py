"""Requests to a server, with its saved token. Any of MCP's HTTP transports can be built on `server_http`."""

import asyncio
import shlex
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from tabloop.errors import TabloopError
from tabloop.hosts import IN_BROWSER, current_host
from tabloop.hosts.http import Http, Response, origin_of
from tabloop.hosts.transport import STALL_SECONDS, Request, WholeResponse
from tabloop.tools.mcp.config import Server
from tabloop.tools.mcp.oauth.challenge import Challenge, SignInNeeded
from tabloop.tools.mcp.oauth.saved import Grant, saved_grant

_MAX_REFUSAL_BYTES = 1_000_000
_FINISH_SECONDS = 5.0

latest_challenges: dict[str, Challenge] = {}
"""By address, for a later sign-in: some servers ask for one only when a tool is called."""
_renewals: set[asyncio.Task[Grant | None]] = set()


def may_sign_in(server: Server) -> bool:
    """A configured Authorization header wins."""
    return bool(server.url) and "authorization" not in server.headers


def server_http(server: Server, stall_seconds: float = STALL_SECONDS, *, signed_in: bool = True) -> Http:
    """A client with the server's configured headers and its token. Neither leaves the origin."""
    # `Http` hides its key in all text, so only a secret is given as one.
    key_header = next(iter(server.keys), "")
    return Http(
        server.url or "",
        server.headers.get(key_header),
        key_header=key_header,
        key_prefix="",
        headers={name: value for name, value in server.headers.items() if name != key_header},
        stall_seconds=stall_seconds,
        transport=BearerTransport(server) if signed_in and may_sign_in(server) else None,
    )


def quote_refusal(origin: str, response: WholeResponse) -> str:
    return f"{origin} answered {response.status} ({' '.join(response.text.split())[:200]})."


class BearerTransport:
    """A `Transport` that adds the token, renews it, and raises `SignInNeeded` when only the user can help."""

    def __init__(self, server: Server) -> None:
        self._server, self._url = server, server.url or ""
        self._origin = origin_of(self._url)
        self._saved = saved_grant(self._url)
        self._transport = current_host().transport

    @asynccontextmanager
    async def open(self, request: Request) -> AsyncIterator[Response]:
        if origin_of(request.url) != self._origin:
            async with self._transport.open(request) as response:
                yield response
            return
        grant = self._saved.load()
        may_renew = True
        if grant and grant.is_due and grant.refresh_token:
            old_token = grant.access_token
            try:
                grant, may_renew = await self._renewed(grant), False
            except TabloopError:
                if not old_token:  # Otherwise that may still be good.
                    raise
        while True:
            token = grant.access_token if grant else ""
            headers = {**request.headers, "authorization": f"Bearer {token}"} if token else request.headers
            async with self._transport.open(replace(request, headers=headers)) as response:
                challenge = Challenge.from_headers(response.headers)
                if not (
                    response.status == 401 or (response.status == 403 and (token or challenge.lacks_scope))
                ):
                    yield response
                    return
                whole = await response.read(_MAX_REFUSAL_BYTES)
            said = quote_refusal(self._origin, whole)
            if grant and token and (whole.status == 403 or challenge.lacks_scope):
                raise await self._forbidden(grant, challenge, said)
            if not (grant and token and grant.refresh_token and may_renew):
                break
            # A refused request had no effect, so it is safe to send again.
            grant, may_renew = await self._renewed(grant), False
        # Some servers refuse the optional event stream to everyone, which says nothing of the token.
        if grant and token and (request.method == "POST" or self._server.sse):
            await self._amend(grant, access_token="")
        latest_challenges[self._url] = challenge
        if grant:
            raise SignInNeeded(f"Its sign-in has ended. {self._cure('again ')}", challenge)
        if challenge.metadata_url and not self._server.keys:
            raise SignInNeeded(f"It needs a sign-in. {self._cure()}", challenge)
        raise SignInNeeded(f'{said} {self._cure()} Or put a valid key in its "headers".', challenge)

    async def _forbidden(self, grant: Grant, challenge: Challenge, said: str) -> TabloopError:
        """Only a scope that the user has not been asked for is worth another sign-in."""
        lacking = [scope for scope in challenge.scopes if scope not in grant.scope.split()]
        if not (challenge.lacks_scope and lacking):
            page = (
                ", or it does not allow this page's origin"
                if IN_BROWSER and not challenge.lacks_scope
                else ""
            )
            return TabloopError(
                f"{said} Your sign-in may not do this{page}. If it lacks a scope, "
                'list all that it needs in "scopes" under "oauth", and sign in again.'
            )
        await self._amend(
            grant, lacking_scope=" ".join(dict.fromkeys([*grant.lacking_scope.split(), *lacking]))
        )
        latest_challenges[self._url] = challenge
        wanted = " ".join(lacking)[:200]
        return SignInNeeded(f"It needs more permission ({wanted}). {self._cure('again ')}", challenge)

    def _cure(self, again: str = "") -> str:
        if IN_BROWSER:
            return f"Sign in {again}under Settings, MCP servers."
        return f"Sign in {again}with `tabloop mcp login {shlex.quote(self._server.name)}`."

    async def _amend(self, grant: Grant, **changes: str) -> None:
        async with self._saved.locked():
            now = self._saved.load()
            if now and now.access_token == grant.access_token and not await self._saved.is_spent(now):
                await self._saved.save(replace(now, **changes))

    async def _renewed(self, stale: Grant) -> Grant | None:
        # Stop, or a time limit, must not lose the answer: the old refresh token is void by then.
        renewal = asyncio.ensure_future(self._renew(stale))
        _renewals.add(renewal)
        renewal.add_done_callback(_renewals.discard)
        return await asyncio.shield(renewal)

    async def _renew(self, stale: Grant) -> Grant | None:
        from tabloop.tools.mcp.oauth.tokens import refresh

        async with self._saved.locked():
            grant = self._saved.load()
            if grant and await self._saved.is_spent(grant):
                return None if self._saved.load() == grant else self._saved.load()
            if not (grant and grant.refresh_token and grant.access_token == stale.access_token):
                return grant  # Someone else has renewed it, or signed out.
            try:
                grant = await refresh(grant, self._server)
            except TabloopError as error:
                # Not as `Unreachable`, which would mean that the request itself may have had an effect.
                raise TabloopError(f"Its sign-in could not be renewed, and is kept. {error}") from None
            await self._saved.save(grant)
            return grant


async def finish_renewals() -> None:
    """Give those under way the time to save their tokens, before the program may end."""
    if ours := [each for each in _renewals if each.get_loop() is asyncio.get_running_loop()]:
        await asyncio.wait(ours, timeout=_FINISH_SECONDS)
