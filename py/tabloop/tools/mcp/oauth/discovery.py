"""Finding out who signs users in to a server, and how (RFC 9728, RFC 8414 and OpenID Connect Discovery)."""

from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import urlsplit

from tabloop.errors import MaybeBlocked, TabloopError
from tabloop.hosts.http import origin_of
from tabloop.tools.mcp.oauth.challenge import Challenge
from tabloop.tools.mcp.oauth.endpoints import JsonReply, checked, exchange


@dataclass(frozen=True)
class ProtectedResource:
    """What an MCP server says of itself."""

    id: str
    """What a token is asked for, spelled as the server spells it."""
    issuers: tuple[str, ...] = ()
    scopes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Issuer:
    """An authorization server. Its addresses have been checked."""

    id: str
    authorization_endpoint: str
    token_endpoint: str
    registration_endpoint: str = ""
    revocation_endpoint: str = ""
    auth_methods: tuple[str, ...] = ()
    scopes: tuple[str, ...] = ()
    names_itself: bool = False
    """It promises `iss` in each answer."""
    reads_client_documents: bool = False


async def discover(
    url: str, challenge: Challenge, metadata_url: str | None = None
) -> tuple[ProtectedResource, Issuer]:
    """With the user's `metadata_url`, the server is not asked."""
    itself = ProtectedResource(origin_of(url) + urlsplit(url).path.removesuffix("/"))
    if metadata_url:
        if not (found := await _first([checked(metadata_url, "metadata's address", url)], "issuer", url)):
            raise TabloopError('Its "authServerMetadataUrl" gives no metadata. Correct it, or remove it.')
        return itself, _issuer(found, url)
    resource = await find_resource(url, challenge)
    if resource is None:
        return itself, await _own_issuer(url)
    failures = []
    for issuer in resource.issuers:
        try:
            return resource, await _named_issuer(checked(issuer, "authorization server", url), url)
        except TabloopError as error:
            failures.append(error)
    raise failures[0]


async def find_resource(url: str, challenge: Challenge) -> ProtectedResource | None:
    """None if the server publishes nothing, as under the revision of 2025-03-26."""
    places = [_well_known(url, "oauth-protected-resource")]
    places.append(_well_known(origin_of(url), "oauth-protected-resource"))
    if challenge.metadata_url:
        places.insert(0, checked(challenge.metadata_url, "metadata's address", url))
    if not (found := await _first(places, "authorization_servers", url)):
        return None
    if not _covers(named := found.text("resource"), url):
        raise TabloopError(
            f"Its metadata is for {named[:100]!r}, so a token would be for another server. "
            'Check its "url", or tell whoever runs it.'
        )
    issuers = found.texts("authorization_servers")
    return ProtectedResource(named, issuers, found.texts("scopes_supported")) if issuers else None


def _covers(resource: str, url: str) -> bool:
    """Whether `url` is `resource`, or lies under it."""
    try:
        same_origin = origin_of(resource) == origin_of(url)
    except TabloopError:
        return False
    return same_origin and f"{urlsplit(url).path}/".startswith(f"{urlsplit(resource).path.rstrip('/')}/")


async def _named_issuer(issuer: str, url: str) -> Issuer:
    if not (found := await _first(_metadata_places(issuer), "issuer", url)):
        raise TabloopError(
            f"Its authorization server {issuer} publishes no metadata that can be read from here. "
            'Put a key in the server\'s "headers" instead, or tell whoever runs it.'
        )
    # A last slash has no part in the metadata's address, and servers differ from their issuers in it.
    if found.text("issuer").removesuffix("/") != issuer.removesuffix("/"):
        raise _impostor(issuer, found)
    return _issuer(found, url)


async def _own_issuer(url: str) -> Issuer:
    """Under 2025-03-26 the server's origin signs users in, at fixed paths unless it publishes others."""
    origin = origin_of(url)
    if not (found := await _first(_metadata_places(origin), "issuer", url)):
        return Issuer(origin, f"{origin}/authorize", f"{origin}/token", f"{origin}/register")
    if not _covers(origin, found.text("issuer")):
        raise _impostor(origin, found)
    return _issuer(found, url)


def _impostor(expected: str, found: JsonReply) -> TabloopError:
    return TabloopError(
        f"The metadata of {expected} names another issuer, {found.text('issuer')[:100]!r}, "
        "so it cannot be trusted. Tell whoever runs the server."
    )


def _issuer(found: JsonReply, url: str) -> Issuer:
    def endpoint(name: str) -> str:
        return checked(found.text(f"{name}_endpoint"), f"{name} endpoint", url)

    if "S256" not in found.texts("code_challenge_methods_supported"):
        raise TabloopError(
            f"{found.text('issuer')} does not offer PKCE with S256, without which a sign-in can be stolen. "
            'Put a key in the server\'s "headers" instead.'
        )
    return Issuer(
        found.text("issuer"),
        endpoint("authorization"),
        endpoint("token"),
        found.text("registration_endpoint") and endpoint("registration"),
        found.text("revocation_endpoint") and endpoint("revocation"),
        found.texts("token_endpoint_auth_methods_supported"),
        found.texts("scopes_supported"),
        found.fields.get("authorization_response_iss_parameter_supported") is True,
        found.fields.get("client_id_metadata_document_supported") is True,
    )


def _metadata_places(issuer: str) -> list[str]:
    return [
        _well_known(issuer, "oauth-authorization-server"),
        _well_known(issuer, "openid-configuration"),
        f"{issuer.rstrip('/')}/.well-known/openid-configuration",
    ]


def _well_known(url: str, name: str) -> str:
    return f"{origin_of(url)}/.well-known/{name}{urlsplit(url).path.rstrip('/')}"


async def _first(places: Iterable[str], field: str, url: str) -> JsonReply | None:
    """The first document that has `field`. Some servers answer every path with a page."""
    for place in dict.fromkeys(places):
        try:
            reply = await exchange(place, url)
        except MaybeBlocked:
            continue  # A 404 seldom has CORS headers.
        if reply.ok and field in reply.fields:
            return reply
    return None
