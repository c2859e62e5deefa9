"""Access control for the tracker. Loopback is checked too, since any web page can send requests there."""

import base64
import hmac
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from tabloop.hosts.transport import is_loopback


class Access(CORSMiddleware):
    """Admits pages on loopback and at `origins`. Every request but a preflight needs the token, if set."""

    def __init__(self, app: ASGIApp, token: str | None, origins: Collection[str]) -> None:
        super().__init__(
            self._admit,
            allow_methods=("GET", "POST", "DELETE"),
            allow_headers=("*",),
            allow_private_network=True,
            expose_headers=("Mcp-Session-Id", "Mcp-Protocol-Version"),
        )
        self._app, self._token, self._origins = app, token, origins

    def is_allowed_origin(self, origin: str) -> bool:
        return origin in self._origins or is_loopback(_hostname(origin))

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(Headers(scope=scope)) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, headers: Headers) -> Response | None:
        if "origin" in headers and not self.is_allowed_origin(headers["origin"]):
            return PlainTextResponse(
                "That origin is not allowed. Start the tracker with --allow-origin.", 403
            )
        if self._token is None:
            # Require a loopback Host header, to block DNS rebinding.
            local = is_loopback(_hostname(f"//{headers.get('host', '')}"))
            return None if local else PlainTextResponse("Use 127.0.0.1 or localhost, or set a token.", 403)
        if hmac.compare_digest(_presented(headers.get("authorization", "")), self._token.encode()):
            return None
        challenge = {"WWW-Authenticate": 'Basic realm="tabloop tracker: the token is the password", Bearer'}
        return PlainTextResponse(
            "Send the tracker's token, as `Authorization: Bearer TOKEN`.", 401, challenge
        )


def _presented(authorization: str) -> bytes:
    """The token in an Authorization header: a bearer token, or the Basic password that a browser sends."""
    scheme, _, credentials = authorization.partition(" ")
    try:
        return (
            base64.b64decode(credentials).partition(b":")[2]
            if scheme == "Basic"
            else credentials.strip().encode()
        )
    except ValueError:
        return b""


def _hostname(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""
