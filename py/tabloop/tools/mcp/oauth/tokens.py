"""Getting, renewing and revoking tokens at an authorization server."""

import base64
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from urllib.parse import quote

from tabloop.errors import Denied, TabloopError
from tabloop.tools.mcp.config import Server
from tabloop.tools.mcp.oauth.endpoints import JsonReply, checked, exchange
from tabloop.tools.mcp.oauth.saved import Grant

EARLY_SECONDS = 60
"""How long before its end a token is renewed."""

_ENDED = (
    "invalid_grant",
    "invalid_client",
    "unauthorized_client",
    "bad_refresh_token",
    "invalid_refresh_token",
)
_PASSING = ("temporarily_unavailable", "server_error")


async def redeem(grant: Grant, server: Server, code: str, verifier: str, redirect_uri: str) -> Grant:
    form = {"code": code, "code_verifier": verifier, "redirect_uri": redirect_uri}
    reply = await _ask_for_tokens(grant, server, "authorization_code", form)
    if not reply.ok:
        raise Denied(f"{grant.issuer} gave no token for the sign-in ({reply.refusal}). Sign in again.")
    return _with_tokens(grant, reply)


async def refresh(grant: Grant, server: Server) -> Grant:
    """The grant with new tokens, or with none if it has ended. A failure that may pass is raised."""
    reply = await _ask_for_tokens(grant, server, "refresh_token", {"refresh_token": grant.refresh_token})
    if reply.ok:
        return _with_tokens(grant, reply)
    error = reply.text("error")
    if error in _ENDED or (reply.status in (400, 401) and error not in _PASSING):
        return replace(grant, access_token="", refresh_token="")
    raise TabloopError(f"{grant.issuer} answered {reply.refusal}.")


async def revoke(grant: Grant, server: Server) -> bool:
    """False if tokens are left that the server cannot revoke, or did not (RFC 7009)."""
    tokens = {"refresh_token": grant.refresh_token, "access_token": grant.access_token}
    forms = [{"token": token, "token_type_hint": kind} for kind, token in tokens.items() if token]
    with suppress(TabloopError):
        if grant.revocation_endpoint and forms:
            # Only the first counts: it should end both, after which the second may be refused as unknown.
            replies = [await _post(grant.revocation_endpoint, grant, server, form) for form in forms]
            return replies[0].ok
    return not forms


async def _ask_for_tokens(grant: Grant, server: Server, kind: str, form: Mapping[str, str]) -> JsonReply:
    return await _post(
        grant.token_endpoint, grant, server, {"grant_type": kind, **form, "resource": grant.resource}
    )


async def _post(endpoint: str, grant: Grant, server: Server, form: Mapping[str, str]) -> JsonReply:
    """Try each of the client's methods, since a server may list several and hold a client to one."""
    url, settings = server.url or "", server.oauth
    checked(endpoint, "token endpoint", url)
    secret = (settings.client_id == grant.client_id and settings.client_secret) or grant.client_secret
    for method in grant.auth_methods.split() or ["none"]:
        fields, basic = {**form, "client_id": grant.client_id}, None
        if secret and method == "client_secret_basic":
            basic = base64.b64encode(f"{quote(grant.client_id, '')}:{quote(secret, '')}".encode()).decode()
        elif secret and method != "none":
            fields["client_secret"] = secret
        reply = await exchange(endpoint, url, form=fields, basic=basic)
        if reply.status != 401 and reply.text("error") != "invalid_client":
            break
    return reply


def _with_tokens(grant: Grant, reply: JsonReply) -> Grant:
    token = reply.text("access_token")
    if not (token and token.isascii() and token.isprintable()) or reply.text("token_type").lower() == "dpop":
        raise TabloopError(f"{grant.issuer} answered with no bearer token. Tell whoever runs it.")
    renew_at = ""
    with suppress(ValueError, TypeError, OverflowError):
        if (seconds := float(reply.fields.get("expires_in", ""))) > 0:
            renew_at = str(int(time.time() + seconds - min(EARLY_SECONDS, seconds / 10)))
    renewal = reply.text("refresh_token") or grant.refresh_token
    return replace(grant, access_token=token, refresh_token=renewal, renew_at=renew_at)
