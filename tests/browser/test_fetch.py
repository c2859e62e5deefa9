"""The Transport contract, over fetch, against real servers on other origins."""

import threading
from http.server import BaseHTTPRequestHandler
from urllib.parse import unquote

import pytest

from tests.chromium import python, wait_until
from tests.support import HANG_SECONDS, free_port, serving

KEY = "planted-key-0123456789"

PRELUDE = """
import asyncio
from tabloop.errors import TabloopError
from tabloop.hosts.http import Http

async def outcome(http, method, path, **options):
    try:
        reply = await http.request(method, path, **options)
        return [reply.status, reply.text]
    except TabloopError as error:
        return [error.kind, str(error)]
"""


class Service(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_OPTIONS(self):
        self.start(204, {"Access-Control-Allow-Headers": self.headers["Access-Control-Request-Headers"]})

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.path, self.headers, body))
        if self.path.startswith("/to/"):
            self.start(307, {"Location": unquote(self.path.removeprefix("/to/"))})
        elif self.path == "/silent":
            self.wait_for_close()
        elif self.path in ("/unfinished", "/cut"):
            self.start(200, {"Content-Length": 1000}, b"first")
            self.close_connection = True
            if self.path == "/unfinished":
                self.wait_for_close()
        else:
            self.start(200, {"Cache-Control": "max-age=60"}, str(len(self.server.seen)).encode())

    do_POST = do_GET

    def start(self, status, headers, body=b""):
        self.send_response(status)
        usual = {
            "Access-Control-Allow-Origin": "*",
            "Content-Type": "application/json",
            "Content-Length": len(body),
        }
        for name, value in (usual | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def wait_for_close(self):
        try:
            self.rfile.read(1)
        finally:
            self.server.closed.set()

    def log_message(self, *args):
        pass


@pytest.fixture
def servers():
    with serving(Service) as first, serving(Service) as second:
        for server in (first, second):
            server.seen, server.closed = [], threading.Event()
        yield first, second


def with_servers(page, servers):
    python(page, f"{PRELUDE}\nURL, OTHER, KEY = {servers[0].url!r}, {servers[1].url!r}, {KEY!r}")
    return page


@pytest.fixture
def page(shared_page, servers):
    return with_servers(shared_page, servers)


def test_a_request_carries_its_body_and_key_but_no_cookie_or_referrer_and_is_never_cached(page, servers):
    page.evaluate("document.cookie = 'session=1'")
    assert python(page, "await outcome(Http(URL, KEY), 'POST', '/a', json={'text': 'é'})") == [200, "1"]
    [(_, headers, body)] = servers[0].seen
    assert (headers["Authorization"], body) == (f"Bearer {KEY}", b'{"text":"\\u00e9"}')
    assert (headers["Cookie"], headers["Referer"]) == (None, None)
    assert python(page, "[await outcome(Http(URL), 'GET', '/head') for _ in 'ab']") == [
        [200, "2"],
        [200, "3"],
    ]


def test_leaving_a_stream_or_cancelling_the_wait_closes_the_connection(page, servers):
    leave = (
        "async with Http(URL).stream('GET', '/unfinished') as reply:\n    first = await anext(reply.chunks)"
    )
    assert python(page, f"{leave}\nfirst.decode()") == "first"
    assert servers[0].closed.wait(HANG_SECONDS)

    python(page, "task = asyncio.ensure_future(Http(OTHER).request('GET', '/silent'))")
    wait_until(page, lambda: servers[1].seen)
    assert not servers[1].closed.is_set()
    python(page, "task.cancel()")
    assert servers[1].closed.wait(HANG_SECONDS)


def test_a_stalled_cut_refused_or_malformed_request_is_explained(page):
    for path in ("/silent", "/unfinished"):
        kind, message = python(page, f"await outcome(Http(URL, stall_seconds=0.3), 'GET', {path!r})")
        assert (kind, "silent for 0.3 seconds" in message) == ("unreachable", True)
    assert python(page, "await outcome(Http(URL), 'GET', '/cut')")[0] == "unreachable"
    kind, message = python(page, f"await outcome(Http('http://127.0.0.1:{free_port()}'), 'GET', '/')")
    assert (kind, "CORS" in message) == ("unreachable", True)
    kind, message = python(page, "await outcome(Http(URL), 'GET', '/', headers={'X-Name': 'a\\nb'})")
    assert (kind, "malformed" in message) == ("error", True)


def test_going_offline_is_named_and_coming_back_recovers(app, servers):
    page = with_servers(app.console(), servers)
    app.context.set_offline(True)
    kind, message = python(page, "await outcome(Http(URL), 'GET', '/')")
    assert (kind, "offline" in message) == ("unreachable", True)
    app.context.set_offline(False)
    assert python(page, "await outcome(Http(URL), 'GET', '/')") == [200, "1"]


def test_a_redirect_takes_no_key_and_no_body_to_another_origin(page, servers):
    assert python(page, "await outcome(Http(URL, KEY), 'GET', '/to//moved')")[0] == 200
    assert servers[0].seen[-1][1]["Authorization"] == f"Bearer {KEY}"
    assert python(page, "await outcome(Http(URL, KEY), 'GET', f'/to/{OTHER}/log')")[0] == 200
    for client, request in [
        ("Http(URL, KEY, key_header='x-api-key')", "'GET', f'/to/{OTHER}/'"),
        ("Http(URL, headers={'X-Token': KEY})", "'GET', f'/to/{OTHER}/'"),
        ("Http(URL, KEY)", "'POST', f'/to/{OTHER}/', json='private'"),
    ]:
        assert "redirect" in python(page, f"await outcome({client}, {request})")[1]
    [(path, headers, _)] = servers[1].seen
    assert path == "/log"
    assert KEY not in headers.as_string()
