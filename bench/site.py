"""The app as a static host serves it: made once, compressed, and at the far end of a line."""

import gzip
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler
from zlib import crc32

from tabloop.cli.server import content_type
from tests.chromium import LocalApp
from tests.support import serving

CHUNK_BYTES = 8192


class Site:
    """Its `delay`, `bits_per_second` and `compresses` can be changed between visits."""

    def __init__(self, app: LocalApp) -> None:
        self.url = ""
        self.delay = 0.0
        """Seconds added to each request."""
        self.bits_per_second: float | None = None
        """Shared by all connections."""
        self.compresses = False
        self.asked_for: list[str] = []
        self.read = cache(app.read)
        self.compressed = cache(lambda name: gzip.compress(self.read(name) or b""))
        self.tag = cache(lambda name: f'"{crc32(self.read(name) or b"")}"')
        self._line = threading.Lock()
        self._free_at = 0.0

    def wait_for_turn(self, count: int) -> None:
        """Returns when the line would have carried `count` more bytes."""
        if self.bits_per_second:
            with self._line:
                # A sender that woke a little late has not left the line idle.
                self._free_at = max(self._free_at, time.monotonic() - 0.01) + 8 * count / self.bits_per_second
                done = self._free_at
            time.sleep(max(0, done - time.monotonic()))


@contextmanager
def hosted_site(files: Mapping[str, bytes]) -> Iterator[Site]:
    """With the service worker, and any other `files`."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            name = self.path[1:].partition("?")[0] or "index.html"
            site.asked_for.append(name)
            time.sleep(site.delay)
            if (body := site.read(name)) is None:
                return self.send_error(404)
            unchanged = self.headers["If-None-Match"] == site.tag(name)
            body = site.compressed(name) if site.compresses else body
            self.send_response(304 if unchanged else 200)
            self.send_header("Content-Type", content_type(name))
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Content-Encoding", "gzip" if site.compresses else "identity")
            self.send_header("ETag", site.tag(name))
            self.send_header(
                "Cache-Control", "max-age=31536000" if name.startswith("vendor/") else "no-cache"
            )
            self.end_headers()
            for start in range(0, len(body) if self.command == "GET" and not unchanged else 0, CHUNK_BYTES):
                site.wait_for_turn(len(chunk := body[start : start + CHUNK_BYTES]))
                self.wfile.write(chunk)
            return None

        do_HEAD = do_GET

        def log_message(self, *_: object) -> None:
            pass

    with LocalApp(files, offline=True) as app, serving(Handler) as server:
        site = Site(app)
        site.url = f"{server.url}/"
        yield site
