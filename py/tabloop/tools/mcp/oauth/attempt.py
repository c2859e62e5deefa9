"""One sign-in, from the address that the user opens to the tokens. The caller brings the browser."""

import base64
import hashlib
import secrets
from dataclasses import dataclass, field, replace
from urllib.parse import parse_qsl, urlencode, urlsplit

from tabloop.errors import Denied, TabloopError
from tabloop.hosts.http import origin_of
from tabloop.tools.mcp.config import Server
from tabloop.tools.mcp.oauth.challenge import Challenge
from tabloop.tools.mcp.oauth.discovery import Issuer, ProtectedResource, discover
from tabloop.tools.mcp.oauth.endpoints import describe_refusal, is_safe
from tabloop.tools.mcp.oauth.registration import identify
from tabloop.tools.mcp.oauth.saved import Grant, saved_grant
from tabloop.tools.mcp.oauth.tokens import redeem


@dataclass(frozen=True)
class SignInAttempt:
    """A sign-in that has begun. It lives only in memory, so a link that someone else made finishes none."""

    server: Server
    issuer: Issuer
    redirect_uri: str
    grant: Grant
    """Without tokens."""
    state: str = field(default_factory=secrets.token_urlsafe, repr=False)
    verifier: str = field(default_factory=lambda: secrets.token_urlsafe(48), repr=False)

    @property
    def url(self) -> str:
        """Where to send the user."""
        digest = hashlib.sha256(self.verifier.encode()).digest()
        endpoint = urlsplit(self.issuer.authorization_endpoint)
        query = dict(parse_qsl(endpoint.query)) | {
            "response_type": "code",
            "client_id": self.grant.client_id,
            "redirect_uri": self.redirect_uri,
            "state": self.state,
            "code_challenge": base64.urlsafe_b64encode(digest).rstrip(b"=").decode(),
            "code_challenge_method": "S256",
            "resource": self.grant.resource,
        }
        if self.grant.scope:
            query["scope"] = self.grant.scope
        if "offline_access" in self.grant.scope.split():
            query.setdefault("prompt", "consent")  # Without it, OpenID Connect ignores that scope.
        return endpoint._replace(query=urlencode(query), fragment="").geturl()

    def is_answered_by(self, address: str) -> bool:
        return secrets.compare_digest(_answer(address).get("state", "").encode(), self.state.encode())

    async def finish(self, address: str) -> Grant:
        """`address` is where the browser was sent back to, or its query."""
        if not self.is_answered_by(address):
            raise Denied("That address does not belong to this sign-in. Sign in again.")
        answer = _answer(address)
        # This comes first (RFC 9207): not even an error is believed of another issuer.
        if answer.get("iss", None if self.issuer.names_itself else self.issuer.id) != self.issuer.id:
            raise Denied(
                f"The answer does not show that it came from {self.issuer.id}, so it was not used. "
                "Tell whoever runs the server."
            )
        if "error" in answer or not answer.get("code"):
            cause = describe_refusal(answer.get("error", "no code"), answer.get("error_description", ""))
            raise Denied(f"The sign-in was not completed ({cause}).")
        return await redeem(self.grant, self.server, answer["code"], self.verifier, self.redirect_uri)


def _answer(address: str) -> dict[str, str]:
    return dict(parse_qsl(address.strip().partition("#")[0].split("?", 1)[-1], keep_blank_values=True))


async def begin(server: Server, challenge: Challenge, redirect_uri: str) -> SignInAttempt:
    url = server.url or ""
    if not is_safe(url, url):
        raise TabloopError(f'A token would travel to {origin_of(url)} unencrypted. Give an https "url".')
    resource, issuer = await discover(url, challenge, server.oauth.metadata_url)
    before = saved_grant(url).load()
    if before and before.issuer != issuer.id:
        if server.oauth.client_secret and before.client_id == server.oauth.client_id:
            raise TabloopError(
                f"It now signs users in at {issuer.id}, but your client's secret is for {before.issuer}. "
                'Give a "clientId" for the new one, or sign out first if you trust it with the secret.'
            )
        before = None
    scope = _scope(server, challenge, resource, issuer, before)
    grant = replace(
        await identify(server.oauth, issuer, redirect_uri, scope, url),
        server_name=server.name,
        resource=resource.id,
        issuer=issuer.id,
        token_endpoint=issuer.token_endpoint,
        revocation_endpoint=issuer.revocation_endpoint,
        scope=scope,
    )
    return SignInAttempt(server, issuer, redirect_uri, grant)


def _scope(
    server: Server, challenge: Challenge, resource: ProtectedResource, issuer: Issuer, before: Grant | None
) -> str:
    """The user's choice, else the server's, and what the server has wanted since an earlier sign-in."""
    scopes = [*(server.oauth.scopes or challenge.scopes or resource.scopes)]
    if before and (before.lacking_scope or not server.oauth.scopes):
        scopes += [*before.scope.split(), *before.lacking_scope.split()]
    # Asked for alone, it would take the place of the server's default scopes.
    if scopes and "offline_access" in issuer.scopes:
        scopes.append("offline_access")
    return " ".join(dict.fromkeys(scopes))
