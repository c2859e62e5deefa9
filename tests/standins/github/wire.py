"""HTTP as GitHub speaks it: CORS, caching headers and the rate limit's counters."""

import hashlib
import json
import traceback
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl

from tests.standins.github.routing import Reply, Request

PREFLIGHT = {
    "Access-Control-Allow-Methods": "GET, POST, PATCH, PUT, DELETE",
    "Access-Control-Allow-Headers": "Authorization, Content-Type, If-Match, If-Modified-Since, "
    "If-None-Match, If-Unmodified-Since, Accept-Encoding, X-Requested-With, User-Agent, X-GitHub-Api-Version",
    "Access-Control-Max-Age": "86400",
}
EXPOSED = (
    "ETag, Link, Location, Retry-After, X-RateLimit-Limit, X-RateLimit-Remaining, X-RateLimit-Reset, "
    "X-OAuth-Scopes, X-GitHub-SSO, X-GitHub-Request-Id"
)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # Tests kill clients in the middle of a request.
            super().handle()

    def log_message(self, *_):
        pass

    def do_OPTIONS(self):
        self._send(Reply(status=204, headers=PREFLIGHT))

    def do_GET(self):
        github = self.server.github
        path, _, query = self.path.partition("?")
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, path, dict(parse_qsl(query)), headers, self._body())
        try:
            reply = github.answer(request)
        except Exception:
            github.violations.append(f"{self.command} {path} broke the stand-in:\n{traceback.format_exc()}")
            reply = Reply({"message": "The stand-in broke"}, 400)
        if reply:
            self._send(reply)
        else:
            self.close_connection = True

    do_POST = do_PATCH = do_PUT = do_DELETE = do_GET

    def _body(self):
        if self.headers.get("Transfer-Encoding") == "chunked":  # as git sends a big push
            chunks = []
            while size := int(self.rfile.readline(), 16):
                chunks.append(self.rfile.read(size + 2)[:-2])
            self.rfile.readline()
            return b"".join(chunks)
        length = int(self.headers.get("Content-Length", 0))
        if len(body := self.rfile.read(length)) < length:
            raise ConnectionError
        return body

    def _send(self, reply):
        github, status, body = self.server.github, reply.status, reply.body
        headers = {
            "Content-Type": "text/plain" if isinstance(body, bytes) else "application/json; charset=utf-8",
            "Access-Control-Allow-Origin": "*",
            "Access-Control-Expose-Headers": EXPOSED,
            "X-RateLimit-Limit": 5000,
            "X-RateLimit-Remaining": github.remaining,
            "X-RateLimit-Reset": github.reset,
        }
        if not isinstance(body, bytes):
            body = b"" if body is None else json.dumps(body).encode()
        if (self.command, status) == ("GET", 200):
            headers |= {"Cache-Control": "private, max-age=60", "ETag": f'"{hashlib.sha1(body).hexdigest()}"'}
            if self.headers.get("If-None-Match") == headers["ETag"]:
                status, body = 304, b""
        self.send_response(status)
        for name, value in {**headers, **reply.headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
