"""Signing in from a program, and what runs do with the tokens, against a server that the SDK protects."""

import asyncio
import json
import stat
import threading
from urllib.parse import parse_qsl, urlsplit

import httpx2
import pytest
from mcp.shared.auth import OAuthClientInformationFull

from tabloop.errors import Denied, TabloopError
from tabloop.hosts.cpython import data_folder
from tabloop.tools.mcp import parse_config, sign_in, sign_out
from tabloop.tools.mcp.oauth import tokens
from tabloop.tools.mcp.oauth.bearer import finish_renewals, server_http
from tests.mcp.oauth_server import agree, oauth_server
from tests.mcp.scenario import play
from tests.support import free_port, until

WHOAMI, KNOWN = ["mcp__s__whoami", {}], "You hold [hidden key]"


@pytest.fixture
def server():
    with oauth_server() as server:
        yield server


def config(url, **fields):
    return json.dumps({"mcpServers": {"s": {"url": url, **fields}}})


async def signed_in(server, visit=agree, **fields):
    visits = []

    def open_url(url):
        visits.append(asyncio.ensure_future(asyncio.to_thread(visit, url)))

    try:
        await sign_in("s", config(server.url, **fields), open_url=open_url)
    finally:
        await asyncio.gather(*visits)
    return len(visits)


async def run(server, *calls, **fields):
    return await play({"s": {"url": server.url, **fields}}, calls or [WHOAMI])


async def test_a_run_names_the_cure_then_uses_the_token_and_shows_it_to_nobody(server):
    [notice] = (await run(server))["notices"]
    assert notice.endswith("It needs a sign-in. Sign in with `tabloop mcp login s`.")
    assert not server.clients

    assert [await signed_in(server), await signed_in(server)] == [1, 0]
    done = await run(server)
    assert (done["results"], done["notices"]) == ([KNOWN], [])
    assert not [token for token in server.issued if token in done["export"]]
    [file] = (data_folder() / "sign-ins").iterdir()
    assert [stat.S_IMODE(each.stat().st_mode) for each in (file, file.parent)] == [0o600, 0o700]

    await sign_out(server.url)
    assert not (file.exists() or server.access or server.renewals)
    assert "It needs a sign-in" in (await run(server))["notices"][0]


async def test_a_token_goes_only_to_its_own_server_and_a_configured_header_wins(server):
    await signed_in(server)
    with oauth_server() as other:
        assert (await run(other))["notices"]
        [ours] = parse_config(config(server.url))
        await server_http(ours).request("GET", other.url)
    assert {header for _, header in other.requests} == {None}

    server.requests.clear()
    await run(server, url=f"{server.origin}/another")
    assert {header for _, header in server.requests} == {None}

    server.requests.clear()
    headers = {"Authorization": "Bearer my-own"}
    assert 'valid key in its "headers"' in (await run(server, headers=headers))["notices"][0]
    assert {header for _, header in server.requests} == {"Bearer my-own"}
    with pytest.raises(TabloopError, match="Remove that to sign in"):
        await signed_in(server, headers=headers)


async def test_a_token_that_expires_in_a_run_is_renewed_each_time(server):
    await signed_in(server)
    expire = ["mcp__s__expire", {}]
    assert (await run(server, expire, WHOAMI, expire, WHOAMI))["results"] == ["expired", KNOWN] * 2
    assert (server.refreshes, server.replays) == (2, 0)


@pytest.mark.parametrize("kind", ["sse", "http"])
async def test_the_older_transport_signs_in_too_whatever_the_entry_calls_it(kind):
    with oauth_server(sse=True) as server:
        assert "It needs a sign-in" in (await run(server, type=kind))["notices"][0]
        await signed_in(server, type=kind)
        done = await run(server, ["mcp__s__expire", {}], WHOAMI, type=kind)
    assert (done["results"], server.refreshes) == (["expired", KNOWN], 1)


async def test_a_refusal_of_the_optional_stream_ends_no_sign_in(server):
    await signed_in(server)
    server.refuses_streams = True
    with pytest.raises(Denied):
        await server_http(*parse_config(config(server.url))).request("GET", server.url)
    assert await signed_in(server) == 0


async def test_an_entry_that_cannot_be_used_says_why():
    with pytest.raises(TabloopError, match="NOT_SET_ANYWHERE"):
        await sign_in("s", config("${NOT_SET_ANYWHERE}/mcp"))


async def test_a_token_is_renewed_before_its_end_and_still_used_if_that_fails(server, monkeypatch):
    with monkeypatch.context() as long_ago:
        long_ago.setattr(tokens, "time", type("Clock", (), {"time": lambda: 0}))
        await signed_in(server)
    server.outage = True
    assert (await run(server))["results"] == [KNOWN]
    server.outage = False
    server.requests.clear()
    assert (await run(server))["results"] == [KNOWN]
    assert server.refreshes == 1 and ("/mcp", f"Bearer {server.issued[0]}") not in server.requests


async def test_an_outage_keeps_the_sign_in_and_a_refusal_ends_it(server):
    await signed_in(server)
    server.expire()
    server.outage = True
    assert "could not be renewed, and is kept" in (await run(server))["notices"][0]
    server.outage = False
    assert (await run(server))["results"] == [KNOWN]

    server.end()
    for _ in range(2):
        assert "Its sign-in has ended. Sign in again" in (await run(server))["notices"][0]
    assert server.replays == 1
    assert await signed_in(server) == 1
    assert (await run(server))["results"] == [KNOWN]


async def test_a_renewal_outlasts_the_request_that_was_stopped(server):
    await signed_in(server)
    server.expire()
    release = threading.Event()
    server.before_refresh = lambda: asyncio.to_thread(release.wait)
    request = asyncio.ensure_future(server_http(*parse_config(config(server.url))).request("GET", server.url))
    await asyncio.to_thread(until, lambda: server.refreshes)
    request.cancel()
    release.set()
    await finish_renewals()
    assert (await run(server))["results"] == [KNOWN]
    assert (server.refreshes, server.replays) == (1, 0)


async def test_the_next_sign_in_adds_the_scope_that_a_call_lacked(server):
    await signed_in(server)
    erase = ["mcp__s__erase", {}]
    refused, still = (await run(server, erase, WHOAMI))["results"]
    assert "It needs more permission (write). Sign in again" in refused and still == KNOWN
    await signed_in(server)
    assert server.asked_scopes == [["read"], ["read", "write"]]
    assert (await run(server, erase))["results"] == ["erased"]


@pytest.mark.parametrize("method", ["client_secret_basic", "client_secret_post", "none"])
async def test_the_users_own_client_is_used_and_its_secret_is_not_copied(method):
    port, secret = free_port(), None if method == "none" else "a secret: 100% & more+"
    with oauth_server(registers=False) as server:
        with pytest.raises(TabloopError, match=r'does not let clients register.*"clientId"'):
            await signed_in(server)
        server.clients["mine"] = OAuthClientInformationFull(
            client_id="mine",
            client_secret=secret,
            redirect_uris=[f"http://localhost:{port}/callback"],
            token_endpoint_auth_method=method,
            scope="read write",
        )
        oauth = {"clientId": "mine", "callbackPort": port, "scopes": ["read", "write"]}
        oauth |= {"clientSecret": secret} if secret else {}
        await signed_in(server, oauth=oauth)
        server.expire()
        assert (await run(server, ["mcp__s__erase", {}], oauth=oauth))["results"] == ["erased"]
    assert "a secret" not in next((data_folder() / "sign-ins").iterdir()).read_text()


async def test_only_the_answer_with_our_state_counts_and_a_no_saves_nothing(server):
    def visit(url):
        callback = dict(parse_qsl(urlsplit(url).query))["redirect_uri"]
        for stray in ("?code=theirs&state=guess", "?code=theirs", "?state=%C3%A9"):
            assert httpx2.get(callback + stray).status_code == 404
        agree(url, "Deny")

    with pytest.raises(Denied, match="access_denied"):
        await signed_in(server, visit)
    assert not (data_folder() / "sign-ins").exists()


async def test_a_damaged_file_only_takes_another_sign_in(server):
    await signed_in(server)
    next((data_folder() / "sign-ins").iterdir()).write_text('{"v": 2, "acc')
    assert "It needs a sign-in" in (await run(server))["notices"][0]
    await signed_in(server)
    assert (await run(server))["results"] == [KNOWN]
