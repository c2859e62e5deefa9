"""A mirror of PyPI and npm on loopback. It gets packages with pip's and npm's own clients and settings."""

import hashlib
import json
import os
import shutil
import subprocess
import threading
from contextlib import contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import unquote, urljoin
from urllib.request import ProxyHandler, build_opener
from uuid import uuid4

from tests.support import CACHE, serving

PYPI_JSON = "application/vnd.pypi.simple.v1+json"

# It ends when its input does.
_NPM_RELAY = """
const inNpm = require("module").createRequire(process.env.NPM_CLI);
const npm = new (inNpm("../lib/npm.js"))();
npm.load().then(() => {
  const server = require("http").createServer(async (request, response) => {
    const headers = { accept: "application/vnd.npm.install-v1+json, */*;q=0.5" };
    try {
      const options = { ...npm.flatOptions, headers, cache: null };
      const got = await inNpm("npm-registry-fetch")(request.url, options);
      response.end(await got.buffer());
    } catch (error) {
      response.writeHead(error.statusCode ?? 502).end();
    }
  });
  server.listen({ port: 0, host: "127.0.0.1", backlog: 512 }, () => console.log(server.address().port));
});
process.stdin.on("end", () => process.exit()).resume();
"""

_starting = threading.Lock()


class Missing(Exception):
    pass


@contextmanager
def registries():
    """Yields the server. `.setting` is for `tabloop-registries`, and `.asked` lists the paths asked for."""
    with serving(_Mirror) as server:
        server.asked, server.relay = [], None
        server.setting = {"pypi": f"{server.url}/pypi", "npm": f"{server.url}/npm"}
        try:
            yield server
        finally:
            if server.relay:
                server.relay.communicate()


class _Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        registry, _, path = self.path[1:].partition("/")
        try:
            status, (kind, body) = 200, self.npm(path) if registry == "npm" else _pypi(*path.split("/"))
        except Missing:
            status, kind, body = 404, "text/plain", b""
        self.send_response(status)
        if (registry, status) != ("npm", 404):  # npm's registry sends that without CORS headers.
            self.send_header("Access-Control-Allow-Origin", "*")
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def npm(self, path):
        def fetch():
            with _starting:
                if not self.server.relay:
                    self.server.relay, self.server.relay_port = _start_relay()
            try:
                url = f"http://127.0.0.1:{self.server.relay_port}/{path}"
                with build_opener(ProxyHandler({})).open(url) as response:
                    return response.read()
            except HTTPError as error:
                raise Missing from error

        return "application/octet-stream" if path.endswith(".tgz") else "application/json", _kept(
            f"npm/{path}", fetch
        )

    def log_message(self, *args):
        pass


def _start_relay():
    env = os.environ | {"NPM_CLI": str(Path(shutil.which("npm")).resolve())}
    relay = subprocess.Popen(
        ["node", "-e", _NPM_RELAY], env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    return relay, int(relay.stdout.readline())


def _pypi(name, file=""):
    with _starting:
        session, index = _pip()

    def get(url, **headers):
        response = session.get(url, headers=headers)
        if not response.ok:
            raise Missing
        return response.content

    address = f"{index.rstrip('/')}/{name}/"
    page = json.loads(_kept(f"pypi/{name}", lambda: get(address, Accept=PYPI_JSON)))
    if not file:
        files = [each | {"url": each["filename"]} for each in page["files"]]
        return PYPI_JSON, json.dumps(page | {"files": files}).encode()
    for each in page["files"]:
        if (ending := unquote(file).removeprefix(each["filename"])) in ("", ".metadata"):
            url = urljoin(address, each["url"].partition("#")[0] + ending)
            return "application/octet-stream", _kept(f"pypi/{name}/{file}", lambda url=url: get(url))
    raise Missing


@cache
def _pip():
    from pip._internal.commands import create_command

    command = create_command("download")
    options, _ = command.parse_args(["--no-cache-dir"])
    return command._build_session(options), options.index_url


def _kept(key, fetch):
    path = CACHE / "registries" / hashlib.sha256(key.encode()).hexdigest()
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        (partial := path.with_name(uuid4().hex)).write_bytes(fetch())
        partial.rename(path)
    return path.read_bytes()
