"""A loopback server for the app's files, and for nothing else."""

import sys
import zlib
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

from tabloop.cli import app
from tabloop.cli.release import BUNDLE, SERVICE_WORKER, offline_files
from tabloop.cli.third_party import pinned_files
from tabloop.hosts.transport import is_loopback

# Not the mimetypes module: it asks the system, and Windows often calls a script text/plain.
_TYPES = {
    ".css": "text/css",
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript",
    ".json": "application/json",
    ".mjs": "text/javascript",
    ".png": "image/png",
    ".py": "text/plain; charset=utf-8",
    ".svg": "image/svg+xml",
    ".wasm": "application/wasm",
    ".webmanifest": "application/manifest+json",
}


def content_type(name: str) -> str:
    return _TYPES.get(PurePosixPath(name).suffix, "application/octet-stream")


class AppServer(ThreadingHTTPServer):
    """Serves the app's files on 127.0.0.1."""

    request_queue_size = 128
    # On Windows this would let a second server share the port.
    allow_reuse_address = sys.platform != "win32"

    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/"
        self._files: dict[str, Path] = {}

    def read(self, name: str) -> bytes | None:
        """A file of the app. `name` is only ever looked up in a list, so no path can lead elsewhere."""
        if name in (SERVICE_WORKER, BUNDLE):
            return self._offline_files()[name]
        if name.startswith("py/"):
            return app.python_bundles().get(name)
        if name == app.SANDBOX_SOURCES:
            return app.sandbox_bundle()
        if name not in self._files:  # In a checkout, files come and go.
            self._files = app.own_files() | {path: app.ROOT / path for path in pinned_files(app.ROOT)}
        path = self._files.get(name)
        return path.read_bytes() if path and path.is_file() else None

    def _offline_files(self) -> dict[str, bytes]:
        pinned = {
            name: sha256 for name, sha256 in pinned_files(app.ROOT).items() if (app.ROOT / name).is_file()
        }
        bundles = app.python_bundles()
        own = {name: self.read(name) or b"" for name in (*app.own_files(), app.SOURCES, app.SANDBOX_SOURCES)}
        return offline_files(bundles | own, pinned)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: AppServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        self.wfile.write(self._send_head())

    def do_HEAD(self) -> None:
        self._send_head()

    def _send_head(self) -> bytes:
        # Refuse other host names, to block DNS rebinding.
        if not is_loopback(self.headers.get("Host", "").partition(":")[0].lower()):
            self.send_error(HTTPStatus.FORBIDDEN, explain=f"Open {self.server.url} instead")
            return b""
        path = unquote(self.path.partition("?")[0])
        name = (path + "index.html" if path.endswith("/") else path).removeprefix("/")
        if (body := self.server.read(name)) is None:
            self.send_error(HTTPStatus.NOT_FOUND)
            return b""
        tag = f'"{zlib.crc32(body):x}-{len(body):x}"'
        unchanged = self.headers.get("If-None-Match") == tag
        self.send_response(HTTPStatus.NOT_MODIFIED if unchanged else HTTPStatus.OK)
        self.send_header("Content-Type", content_type(name))
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", tag)
        # A third-party file has its version in its path.
        self.send_header("Cache-Control", "max-age=31536000" if name.startswith("vendor/") else "no-cache")
        self.send_header("X-Content-Type-Options", "nosniff")
        # Keeps Chromium from even connecting for a previewed page. One with allowed hosts has a query.
        if self.path == "/static/preview/frame.html":
            self.send_header("Connection-Allowlist", "()")
        self.end_headers()
        return b"" if unchanged else body

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing, since a URL can hold a sign-in code."""
