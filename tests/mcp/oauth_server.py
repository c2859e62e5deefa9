"""A server that the official SDK protects with OAuth. The SDK checks clients, PKCE, scopes and audiences."""

import secrets
import time
from contextlib import contextmanager
from urllib.request import urlopen

from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.mcpserver import MCPServer
from mcp.server.transport_security import TransportSecuritySettings
from mcp.shared.auth import OAuthToken
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse

from tests.mcp.sdk_server import serving_app
from tests.support import free_port


class Accounts:
    """The authorization server's records. Each refresh token works once."""

    def __init__(self, origin):
        self.origin, self.url = origin, f"{origin}/mcp"
        self.clients, self.consents, self.codes, self.access, self.renewals = {}, {}, {}, {}, {}
        self.issued, self.asked_scopes, self.requests = [], [], []
        self.refreshes = self.replays = 0
        self.lifetime = 3600
        self.before_refresh = None
        """Awaited before a refresh is answered."""
        self.outage = self.refuses_streams = False

    def expire(self):
        self.access.clear()

    def end(self):
        self.access.clear()
        self.renewals.clear()

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        self.consents[ticket := secrets.token_hex()] = (client, params)
        self.asked_scopes.append(params.scopes)
        return f"{self.origin}/consent?ticket={ticket}"

    async def consent(self, request):
        ticket = request.query_params["ticket"]
        if not (choice := request.query_params.get("choice")):
            links = (f'<p><a href="?ticket={ticket}&choice={each}">{each}</a>' for each in ("Allow", "Deny"))
            # As large providers do. It cuts the tie between the window and its opener.
            return HTMLResponse("".join(links), headers={"Cross-Origin-Opener-Policy": "same-origin"})
        client, params = self.consents.pop(ticket)
        answer = {"error": "access_denied"}
        if choice == "Allow":
            answer = {"code": secrets.token_hex()}
            kept = params.model_dump(exclude={"state"})
            self.codes[answer["code"]] = AuthorizationCode(
                **answer, **kept, client_id=client.client_id, expires_at=time.time() + 3600
            )
        return RedirectResponse(
            construct_redirect_uri(str(params.redirect_uri), state=params.state, **answer)
        )

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.get(authorization_code)

    async def exchange_authorization_code(self, client, authorization_code):
        return self._issue(self.codes.pop(authorization_code.code))

    async def load_refresh_token(self, client, refresh_token):
        self.replays += refresh_token not in self.renewals
        return self.renewals.get(refresh_token)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        self.refreshes += 1
        tokens = self._issue(self.renewals.pop(refresh_token.token))
        if self.before_refresh:
            await self.before_refresh()
        return tokens

    async def load_access_token(self, token):
        return self.access.get(token)

    async def revoke_token(self, token):
        self.access.pop(token.token, None)
        self.renewals.pop(token.token, None)

    def _issue(self, source):
        access, renewal = secrets.token_urlsafe(), secrets.token_urlsafe()
        kept = {"client_id": source.client_id, "scopes": source.scopes, "resource": source.resource}
        self.access[access] = AccessToken(token=access, **kept)
        self.renewals[renewal] = RefreshToken(token=renewal, **kept)
        self.issued += [access, renewal]
        return OAuthToken(access_token=access, refresh_token=renewal, expires_in=self.lifetime)


def _build(accounts, registers, sse):
    settings = AuthSettings(
        issuer_url=accounts.origin,
        resource_server_url=accounts.url,
        validate_token_resource=True,
        required_scopes=["read"],
        client_registration_options=ClientRegistrationOptions(enabled=registers),
        revocation_options=RevocationOptions(enabled=True),
    )
    server = MCPServer("guarded", log_level="CRITICAL", auth=settings, auth_server_provider=accounts)
    server.custom_route("/consent", ["GET"])(accounts.consent)

    @server.tool()
    def whoami() -> str:
        return f"You hold {get_access_token().token}"

    @server.tool()
    def expire() -> str:
        accounts.expire()
        return "expired"

    @server.tool()
    def erase() -> str:
        return "erased"

    any_page = TransportSecuritySettings(enable_dns_rebinding_protection=False)
    if sse:
        return server.sse_app(sse_path="/mcp")
    return server.streamable_http_app(transport_security=any_page)


def _watched(app, accounts):
    """Notes each request, and wants the scope `write` for the tool `erase`."""

    async def watch(scope, receive, send):
        headers = {name.decode(): value.decode() for name, value in scope.get("headers", ())}
        accounts.requests.append((scope.get("path"), headers.get("authorization")))
        token = accounts.access.get(headers.get("authorization", "").removeprefix("Bearer "))
        answer = app
        if accounts.outage and scope.get("path") == "/token":
            answer = JSONResponse({"error": "temporarily_unavailable"}, 503)
        elif accounts.refuses_streams and (scope.get("method"), scope.get("path")) == ("GET", "/mcp"):
            answer = JSONResponse({}, 401)
        elif headers.get("mcp-name") == "erase" and token and "write" not in token.scopes:
            challenge = {"WWW-Authenticate": 'Bearer error="insufficient_scope", scope="write"'}
            answer = JSONResponse({"error": "insufficient_scope"}, 403, challenge)
        await answer(scope, receive, send)

    return watch


@contextmanager
def oauth_server(*, registers=True, sse=False, exposed=("WWW-Authenticate",)):
    """Yields its `Accounts`. `exposed` are the headers that a page may read."""
    accounts = Accounts(f"http://127.0.0.1:{(port := free_port())}")
    app = _watched(_build(accounts, registers, sse), accounts)
    anything = {"allow_origins": ["*"], "allow_methods": ["*"], "allow_headers": ["*"]}
    with serving_app(CORSMiddleware(app, **anything, expose_headers=exposed), port):
        yield accounts


def consent_link(url, choice="Allow"):
    """As a browser: open the sign-in, and give the link that the user presses."""
    with urlopen(url) as page:
        return f"{page.url}&choice={choice}"


def agree(url, choice="Allow"):
    urlopen(consent_link(url, choice)).close()
