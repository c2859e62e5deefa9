"""What a server may say about its sign-in, and what tabloop refuses to believe."""

import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlsplit

import pytest

from tabloop.errors import TabloopError
from tabloop.tools.mcp.config import OAuthSettings, Server, parse_config
from tabloop.tools.mcp.oauth.attempt import begin
from tabloop.tools.mcp.oauth.challenge import Challenge
from tabloop.tools.mcp.oauth.endpoints import is_safe
from tabloop.tools.mcp.oauth.saved import Grant, saved_grant
from tests.support import serving


@pytest.mark.parametrize(
    ("header", "challenge"),
    [
        ("Bearer", Challenge()),
        (
            'bearer Resource_Metadata = "https://a/b?c=d,e",scope="x  y"',
            Challenge("https://a/b?c=d,e", ("x", "y")),
        ),
        ("Bearer error=insufficient_scope, scope=files:read", Challenge("", ("files:read",), True)),
        ('Basic scope="no", Negotiate YQ==, Bearer scope="yes", DPoP scope="no"', Challenge("", ("yes",))),
        (r'Bearer error_description="say \"scope=no\", twice", scope="yes"', Challenge("", ("yes",))),
    ],
)
def test_a_challenge_is_read_among_others(header, challenge):
    assert Challenge.from_headers({"www-authenticate": header}) == challenge


@pytest.mark.parametrize(
    ("url", "for_remote", "for_local"),
    [
        ("https://id.example/a", True, True),
        ("http://id.example/a", False, False),
        ("http://127.0.0.1:9/a", False, True),
        ("https://localhost/a", False, True),
        ("http://[::1]/a", False, True),
        ("http://localhost.example/a", False, False),
        ("http://id.example\\.localhost/", False, False),
        ("https://me@id.example/", False, False),
        ("javascript:alert(1)", False, False),
        ("file:///a", False, False),
    ],
)
def test_only_https_is_used_and_loopback_for_a_server_that_is_there(url, for_remote, for_local):
    assert is_safe(url, "https://mcp.example/mcp") == for_remote
    assert is_safe(url, "http://localhost:3000/mcp") == for_local


@contextmanager
def publishing(resource=(), issuer=(), token=()):
    """A server with these changes to sound documents. ORIGIN in them stands for its own."""
    documents = {
        "/.well-known/oauth-protected-resource/mcp": {
            "resource": "ORIGIN/mcp",
            "authorization_servers": ["ORIGIN"],
            **dict(resource),
        },
        "/.well-known/openid-configuration": {
            "issuer": "ORIGIN",
            "authorization_endpoint": "ORIGIN/authorize?tenant=1",
            "token_endpoint": "ORIGIN/token",
            "code_challenge_methods_supported": ["S256"],
            **dict(issuer),
        },
        "/token": dict(token),
    }

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("content-length", 0)))
            found = json.dumps(documents[self.path]) if self.path in documents else "<html>Any path</html>"
            self.send_response(200)
            self.end_headers()
            self.wfile.write(found.replace("ORIGIN", site.url).encode())

        do_POST = do_GET

        def log_message(self, *arguments):
            pass

    with serving(Handler) as site:
        yield Server("s", False, url=f"{site.url}/mcp", oauth=OAuthSettings("mine", "my-long-client-secret"))


async def started(server):
    return await begin(server, Challenge(), "http://127.0.0.1:1/callback")


@pytest.mark.parametrize(
    ("resource", "issuer", "refusal"),
    [
        ({"resource": "ORIGIN/mc"}, {}, "for another server"),
        ({"resource": "ORIGIN/mcp/inner"}, {}, "for another server"),
        ({"resource": None}, {}, "for another server"),
        ({"authorization_servers": ["ORIGIN/tenant"]}, {}, "publishes no metadata"),
        ({"authorization_servers": ["file:///a"]}, {}, "uses only https"),
        ({}, {"issuer": "ORIGIN/other"}, "names another issuer"),
        ({}, {"authorization_endpoint": "javascript:alert(1)"}, "uses only https"),
        ({}, {"token_endpoint": "ftp://127.0.0.1/token"}, "uses only https"),
        ({}, {"code_challenge_methods_supported": ["plain"]}, "PKCE"),
        ({}, {"code_challenge_methods_supported": None}, "PKCE"),
    ],
)
async def test_unsound_metadata_starts_no_sign_in(resource, issuer, refusal):
    with publishing(resource, issuer) as server, pytest.raises(TabloopError, match=refusal):
        await started(server)


async def test_last_slashes_a_dead_issuer_and_a_query_in_the_endpoint_do_no_harm():
    resource = {"resource": "ORIGIN/", "authorization_servers": ["ORIGIN/gone", "ORIGIN/"]}
    with publishing(resource, token={"access_token": "abc", "expires_in": "3600"}) as server:
        attempt = await started(server)
        grant = await attempt.finish(f"?code=1&state={attempt.state}")
    query = dict(parse_qsl(urlsplit(attempt.url).query))
    assert (query["tenant"], query["resource"]) == ("1", server.url.removesuffix("mcp"))
    assert grant.access_token == "abc" and grant.renew_at and not grant.is_due


@pytest.mark.parametrize(
    ("token", "refusal"),
    [
        ({"error": "bad_verification_code"}, "bad_verification_code"),
        ({"access_token": "two\r\nlines"}, "no bearer token"),
        ({"access_token": "abc", "token_type": "DPoP"}, "no bearer token"),
    ],
)
async def test_a_reply_of_200_with_no_usable_token_is_a_failure(token, refusal):
    with publishing(token=token) as server, pytest.raises(TabloopError, match=refusal):
        attempt = await started(server)
        await attempt.finish(f"?code=1&state={attempt.state}")


async def test_the_users_secret_does_not_follow_the_server_to_another_issuer():
    with publishing() as server:
        await saved_grant(server.url).save(Grant(issuer="https://old.example", client_id="mine"))
        with pytest.raises(TabloopError, match=r"secret is for https://old\.example"):
            await started(server)


async def test_the_entrys_own_metadata_address_takes_the_place_of_the_servers():
    with publishing({"authorization_servers": ["ORIGIN/gone"]}) as server, publishing() as other:
        origin = other.url.removesuffix("/mcp")
        oauth = {"clientId": "mine", "authServerMetadataUrl": f"{origin}/.well-known/openid-configuration"}
        [configured] = parse_config(json.dumps({"s": {"url": server.url, "oauth": oauth}}))
        assert (await started(configured)).url.startswith(f"{origin}/authorize")
