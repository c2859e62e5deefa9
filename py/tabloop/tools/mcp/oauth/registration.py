"""Who tabloop is to an authorization server: the user's own client, a published document, or a new client."""

from contextlib import suppress
from typing import Any

from tabloop.errors import TabloopError
from tabloop.hosts import IN_BROWSER
from tabloop.tools.mcp.config import OAuthSettings
from tabloop.tools.mcp.oauth.discovery import Issuer
from tabloop.tools.mcp.oauth.endpoints import exchange, is_local
from tabloop.tools.mcp.oauth.saved import Grant

# A secret in the body comes first: a header would need a preflight, which token endpoints often fail.
_SECRET_METHODS = ("client_secret_post", "client_secret_basic")
_DOCUMENT = "client.json"


def client_document(return_page: str) -> dict[str, Any]:
    """What a site publishes beside its return page. The document's own address is then its client id."""
    return {"client_id": f"{return_page.rpartition('/')[0]}/{_DOCUMENT}", **_description(return_page, "none")}


def _description(redirect_uri: str, auth_method: str) -> dict[str, Any]:
    return {
        "client_name": "tabloop",
        "application_type": "native" if is_local(redirect_uri) else "web",
        "redirect_uris": [redirect_uri],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": auth_method,
    }


async def identify(settings: OAuthSettings, issuer: Issuer, redirect_uri: str, scope: str, url: str) -> Grant:
    """A grant that has only its client."""
    if settings.client_id and settings.client_secret:
        methods = [each for each in _SECRET_METHODS if each in issuer.auth_methods]
        return Grant(client_id=settings.client_id, auth_methods=" ".join(methods or _SECRET_METHODS[::-1]))
    is_document = (settings.client_id or "").startswith("https://")
    if settings.client_id and (
        not is_document or issuer.reads_client_documents or not issuer.registration_endpoint
    ):
        return Grant(client_id=settings.client_id)
    if issuer.reads_client_documents and (published := await _published(redirect_uri)):
        return Grant(client_id=published)
    return await _register(issuer, redirect_uri, scope, url)


async def _published(redirect_uri: str) -> str | None:
    """The address of this site's document, if it has one. A copy of the site has the original's."""
    if redirect_uri.startswith("https://") and not is_local(redirect_uri):
        address: str = client_document(redirect_uri)["client_id"]
        with suppress(TabloopError):
            found = await exchange(address, address)
            if found.text("client_id") == address and redirect_uri in found.texts("redirect_uris"):
                return address
    return None


async def _register(issuer: Issuer, redirect_uri: str, scope: str, url: str) -> Grant:
    """Each sign-in registers anew (RFC 7591). A client that the server has dropped fails only in the browser,
    where we cannot see it, and an old one is tied to its port and scopes.
    """
    app = (
        f'the redirect address {redirect_uri}, and give its "clientId"'
        if IN_BROWSER
        else 'the redirect address http://localhost:PORT/callback, and give its "clientId" and "callbackPort"'
    )
    cure = f'Create an OAuth app there with {app} under "oauth". Or put a key in the server\'s "headers".'
    if not issuer.registration_endpoint:
        raise TabloopError(f"{issuer.id} does not let clients register themselves. {cure}")
    method = next((each for each in ("none", *_SECRET_METHODS) if each in issuer.auth_methods), "none")
    description = _description(redirect_uri, method) | ({"scope": scope} if scope else {})
    reply = await exchange(issuer.registration_endpoint, url, json=description)
    if not (reply.ok and reply.text("client_id")):
        raise TabloopError(f"{issuer.id} did not register tabloop ({reply.refusal}). {cure}")
    # The server has the last word on the method.
    method = reply.text("token_endpoint_auth_method") or method
    secret = reply.text("client_secret")
    if secret and "token_endpoint_auth_method" not in reply.fields and method == "none":
        method = " ".join(("none", *_SECRET_METHODS))
    return Grant(client_id=reply.text("client_id"), client_secret=secret, auth_methods=method)
