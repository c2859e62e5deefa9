"""A stand-in for every model provider, on one loopback port.

It plays replies written in the tag protocol: as native calls when the request offers tools, and as text when
it does not. Like the real services it checks keys, CORS and the shape of each request.

    with model_server() as server:
        server.script('<action>{"tool": "fs_list", "params": {}}</action>', "<final_answer>Hi</final_answer>")
        agent = AgentLoop("goal", model=server.model("gemini"))
"""

import json
import select
import threading
from collections import deque
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler

from tabloop.models import get_model
from tests.core.scripts import action as action
from tests.core.scripts import answer as answer
from tests.standins.model_formats import anthropic, gemini, openai_chat, openai_responses
from tests.standins.model_formats.common import Refusal, Request, Turn
from tests.support import serving

KEY = "planted-model-key-0123456789"
MODEL = "test-model"
FORMATS = (gemini, anthropic, openai_responses, openai_chat)


@dataclass
class Fail:
    """An HTTP error, in the provider's own shape unless `body` is given."""

    status: int
    message: str = "The stand-in was told to fail."
    headers: dict = field(default_factory=dict)
    body: object = None
    details: list = field(default_factory=list)


@dataclass
class Hold:
    """Sends the first half of `reply`, then is silent until `release` is set or the client hangs up."""

    reply: str
    reached: threading.Event = field(default_factory=threading.Event)
    release: threading.Event = field(default_factory=threading.Event)


@dataclass
class Cut:
    """Sends the first half of `reply` and drops the connection, or with `cleanly` ends the body there."""

    reply: str
    cleanly: bool = False


@dataclass
class Truncated:
    """Ends `reply` at the output limit. Its last native call lacks the end of its arguments."""

    reply: str


@dataclass
class Events:
    """Exactly these events: each is JSON, a string to send as its data, or bytes to send as they are."""

    events: list


@dataclass
class Found:
    """The answer to a search of the web. It cites the last of its pages."""

    text: str = "The newest release is 4.2."
    pages: tuple = (
        ("https://blog.example/old", "An older post"),
        ("https://docs.example/4.2", "Release 4.2"),
    )
    """The address and title of each."""
    queries: tuple = ("newest release",)


def quota_failure(quota_id, retry_delay):
    rpc = "type.googleapis.com/google.rpc"
    details = [
        {"@type": f"{rpc}.QuotaFailure", "violations": [{"quotaId": quota_id}]},
        {"@type": f"{rpc}.RetryInfo", "retryDelay": retry_delay},
    ]
    return Fail(429, "You exceeded your current quota.", details=details)


DAILY_QUOTA = quota_failure("GenerateRequestsPerDayPerProjectPerModel-FreeTier", "41s")


class ModelServer:
    def __init__(self):
        self.url = ""
        self.key = KEY
        """None lets any request in."""
        self.requests = []
        """Each request for a reply, refused ones included."""
        self.refusals = []
        """Why each malformed request was refused. The fixture fails a test that leaves any here."""
        self.models = [MODEL, "other-model"]
        self.pages = {}
        """By path, for endpoints that only one provider has: JSON, or a function from the body to it."""
        self.cors = True
        self.takes_tools = True
        self.respond = self._next_in_script
        """Set this to any function from a `Request` to a reply."""
        self.closing = threading.Event()
        self._script = deque()

    def script(self, *replies):
        """Play these next, one for each request."""
        self._script.extend(replies)
        self.respond = self._next_in_script

    def by_turn(self, *replies):
        """Choose by how many replies the history holds, so that a repeated request gets the same answer."""
        self.respond = lambda request: replies[min(request.turn, len(replies) - 1)]

    def settings(self, provider="openai-chat", name=MODEL):
        """As saved under `tabloop-model`."""
        version = "v1beta" if provider.startswith("gemini") else "v1"
        return {"model": f"{provider}:{name}", "base_url": f"{self.url}/{version}", "api_key": KEY}

    def model(self, provider="openai-chat", name=MODEL, **options):
        settings = self.settings(provider, name) | options
        return get_model(settings.pop("model"), **settings)

    def environment(self, provider="openai-chat"):
        settings = self.settings(provider)
        key = {"TABLOOP_API_KEY": KEY}
        return {"TABLOOP_MODEL": settings["model"], "TABLOOP_BASE_URL": settings["base_url"], **key}

    def _next_in_script(self, request):
        return self._script.popleft() if self._script else Fail(400, "The stand-in's script has run out.")


@contextmanager
def model_server():
    state = ModelServer()
    with serving(type("Handler", (_Handler,), {"state": state})) as server:
        state.url = server.url
        try:
            yield state
        finally:
            state.closing.set()


def _written(event):
    named = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
    return f"{named}data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    state: ModelServer

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *arguments):
        pass

    def do_OPTIONS(self):
        asked = self.headers.get("Access-Control-Request-Headers", "").replace(" ", "").split(",")
        known = any({*asked} - {"", "content-type"} <= wire.HEADERS for wire in FORMATS)
        self._send_json(200 if known else 403, {}, {"Access-Control-Allow-Headers": ",".join(asked)})

    def do_GET(self):
        wire = gemini if "/v1beta" in self.path else anthropic if "x-api-key" in self.headers else openai_chat
        path = self.path.partition("?")[0]
        if path in self.state.pages:
            self._send_page(path, None)
        elif path not in ("/v1/models", "/v1beta/models"):
            self._fail(wire, Fail(404, "Not found"))
        elif self._admitted(wire):
            self._send_json(200, wire.listing(self.state.models))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        wire = next((wire for wire in FORMATS if wire.PATH.fullmatch(self.path)), None)
        if self.path in self.state.pages:
            return self._send_page(self.path, body)
        if wire is None:
            return self._fail(openai_chat, Fail(404, "Not found"))
        request = Request(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        self.state.requests.append(request)
        if not self._admitted(wire):
            return None
        try:
            wire.read(request)
        except Refusal as refusal:
            self.state.refusals.append(str(refusal))
            return self._fail(wire, Fail(400, str(refusal)))
        if request.tools and not self.state.takes_tools:
            return self._fail(wire, Fail(400, f"{request.model} does not support tools"))
        reply = self.state.respond(request)
        try:
            return self._fail(wire, reply) if isinstance(reply, Fail) else self._stream(wire, request, reply)
        except ConnectionError:
            self.close_connection = True
            return request.hung_up.set()

    def _send_page(self, path, body):
        page = self.state.pages[path]
        self._send_json(200, page(body) if callable(page) else page)

    def _admitted(self, wire):
        sent = self.headers.get(wire.KEY_HEADER, "").removeprefix("Bearer ")
        if self.state.key in (None, sent):
            return True
        status, message = wire.BAD_KEY
        self._fail(wire, Fail(status, message.format(key=sent)))
        return False

    def _stream(self, wire, request, reply):
        if request.searches:
            return self._send_json(
                200, wire.found(request, Found(reply) if isinstance(reply, str) else reply)
            )
        if isinstance(reply, Events):
            events = reply.events
        else:
            text = reply if isinstance(reply, str) else reply.reply
            events = list(wire.events(request, Turn.of(text, request, isinstance(reply, Truncated))))
        if not request.streams:
            return self._send_json(200, wire.whole(events))
        self._start(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        middle = len(events) // 2
        self._send_events(events[:middle])
        if isinstance(reply, Hold):
            self._wait(reply)
        if not isinstance(reply, Cut):
            self._send_events(events[middle:])
        if isinstance(reply, Cut) and not reply.cleanly:
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")
        return None

    def _send_events(self, events):
        for event in events:
            data = event if isinstance(event, bytes) else _written(event)
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def _wait(self, hold):
        hold.reached.set()
        while not hold.release.is_set():
            # The client has nothing more to say, so a readable socket is a closed one.
            if select.select([self.connection], [], [], 0.01)[0] or self.state.closing.is_set():
                raise ConnectionError

    def _fail(self, wire, fail):
        self._send_json(fail.status, wire.error(fail) if fail.body is None else fail.body, fail.headers)

    def _send_json(self, status, value, headers=None):
        body = (value if isinstance(value, str) else json.dumps(value)).encode()
        self._start(
            status, {"Content-Type": "application/json", "Content-Length": len(body), **(headers or {})}
        )
        self.wfile.write(body)

    def _start(self, status, headers):
        self.send_response(status)
        said = " ".join([*self.headers, self.headers.get("Access-Control-Request-Headers", "")]).lower()
        blocked_by_anthropic = "x-api-key" in said and anthropic.BROWSER_HEADER not in said
        if self.state.cors and not blocked_by_anthropic:
            self.send_header("Access-Control-Allow-Origin", "*")
            self.send_header("Access-Control-Expose-Headers", "Retry-After")
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
