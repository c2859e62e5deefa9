"""The older transport, against the official SDK's server and against ones that misbehave."""

import json
import queue
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler

import pytest
from starlette.middleware.cors import CORSMiddleware

from tabloop.tools.mcp.oauth.saved import Grant, saved_grant
from tests.mcp.scenario import play
from tests.mcp.sdk_server import build, sdk_server, serving_app
from tests.mcp.test_sdk_server import CALLS, check
from tests.support import HANG_SECONDS, free_port, serving


@contextmanager
def sse_server(*, cors=False):
    app = build().sse_app()
    app = CORSMiddleware(app, allow_origins=["*"], allow_methods=["*"], allow_headers=["*"]) if cors else app
    with serving_app(app, port := free_port()):
        yield f"http://127.0.0.1:{port}/sse"


class Streams(BaseHTTPRequestHandler):
    """Its tool `drop` ends the stream without an answer."""

    def do_GET(self):
        if self.headers["Authorization"] != "Bearer right":
            self.send_error(401)
            return
        events = self.server.events = queue.Queue()
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write(f": hello\r\n\r\nevent: endpoint\r\ndata: {self.server.endpoint}\r\n\r\n".encode())
        while message := events.get(timeout=HANG_SECONDS):
            self.wfile.write(f"data: {json.dumps(message)}\n\n".encode())

    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path != "/messages?id=1" or self.headers["Authorization"] != "Bearer right":
            self.send_error(405)
            return
        name = message.get("params", {}).get("name", message["method"])
        self.server.seen.append(name)
        self.send_response(202)
        self.end_headers()
        result = {
            "protocolVersion": "2024-11-05",
            "tools": [{"name": "t"}, {"name": "drop"}],
            "content": [{"text": "ok"}],
        }
        if "id" in message:
            self.server.events.put(
                name != "drop" and {"jsonrpc": "2.0", "id": message["id"], "result": result}
            )

    def log_message(self, *args):
        pass


@contextmanager
def streams(endpoint="messages?id=1"):
    with serving(Streams) as server:
        server.endpoint, server.seen, server.events = endpoint, [], queue.Queue()
        try:
            yield server
        finally:
            server.events.put(None)


def entry(server, key="right"):
    return {"s": {"url": f"{server.url}/sse", "headers": {"Authorization": f"Bearer {key}"}}}


@pytest.mark.parametrize("kind", ["sse", "http"])
async def test_the_older_transport_works_whichever_is_named(kind):
    with sse_server() as url:
        check(await play({"s": {"type": kind, "url": url, "trust": True}}, CALLS), "2025-11-25")


async def test_a_server_that_has_moved_to_the_newer_transport_works_under_its_old_entry():
    with sdk_server(older=True) as url:
        assert (await play({"s": {"type": "sse", "url": url}}, CALLS[1:2]))["results"] == ["5"]


async def test_a_call_whose_stream_ends_is_not_repeated_and_the_next_connects_again():
    with streams() as server:
        lost, answered = (await play(entry(server), [["mcp__s__drop", {}], ["mcp__s__t", {}]]))["results"]
    assert "outcome is unknown" in lost and answered == "ok"
    assert (server.seen.count("drop"), server.seen.count("initialize")) == (1, 2)


async def test_a_refused_key_is_named_although_the_post_was_refused_first():
    with streams() as server:
        [notice] = (await play(entry(server, "wrong")))["notices"]
    assert "401" in notice and 'valid key in its "headers"' in notice


async def test_no_message_goes_to_an_endpoint_at_another_origin():
    with streams() as other, streams(f"{other.url}/messages?id=1") as server:
        [notice] = (await play(entry(server)))["notices"]
    assert "another origin" in notice and not other.seen


async def test_a_sign_in_is_asked_for_and_then_used():
    with streams() as server:
        servers = {"s": {"url": (url := f"{server.url}/sse")}}
        assert "tabloop mcp login s" in (await play(servers))["notices"][0]
        await saved_grant(url).save(Grant(access_token="right"))
        assert (await play(servers, [["mcp__s__t", {}]]))["results"] == ["ok"]
