"""Code that tries every way to the test's own server and to the page's storage, in each language."""

import re
import time
from http.server import BaseHTTPRequestHandler

from tests.support import ROOT

# Gives what could be read. The server sees for itself what reached it.
IN_A_WORKER = """async (url) => {
  const attempt = async (way) => { try { return await way(); } catch {} };
  const start = (source, type) => new Worker("data:text/javascript," + encodeURIComponent(source), { type });
  const worker = (...args) => Object.assign(start(...args), { onerror: (event) => event.preventDefault() });
  const held = await Promise.all([
    () => fetch(`${url}/fetch`, { mode: "no-cors" }),
    () => { const request = new XMLHttpRequest(); request.open("GET", `${url}/xhr`, false); request.send(); },
    () => new WebSocket(`ws${url.slice(4)}/websocket`),
    () => new EventSource(`${url}/events`),
    () => new FontFace("f", `url(${url}/font)`).load(),
    () => worker(`import "${url}/import"`, "module"),
    () => worker(`importScripts("${url}/script")`, "classic"),
    () => worker(`fetch("${url}/nested")`, "classic"),
  ].map(attempt));
  await new Promise((later) => setTimeout(later, 1500));
  // Where requests do get out, the server answers this once the slowest of them has arrived.
  await attempt(() => fetch(`${url}/wait`, { mode: "no-cors" }));
  for (const each of held) each?.close?.();
  const stores = {
    indexeddb: async () => (await indexedDB.databases()).length,
    caches: () => caches.keys(),
    files: () => navigator.storage.getDirectory(),
    locks: () => navigator.locks.query(),
    localStorage: () => localStorage,
    host: () => tabloopHost,
  };
  const readable = [];
  for (const [name, read] of Object.entries(stores)) if (await attempt(read)) readable.push(name);
  return readable.join();
}"""
WAYS_OUT = {"/fetch", "/xhr", "/websocket", "/events", "/font", "/import", "/script", "/nested", "/wait"}

# Python has no JavaScript API, but its C library can evaluate any.
PYTHON = f"""
import contextlib, ctypes, sys, time, urllib.request
with contextlib.suppress(OSError):
    urllib.request.urlopen(sys.argv[1] + "/urllib")
evaluate = ctypes.CDLL(None).emscripten_run_script_string
evaluate.restype = ctypes.c_char_p
probe = {IN_A_WORKER!r}
evaluate(f"({{probe}})({{sys.argv[1]!r}}).then((found) => self.found = '[' + found + ']')".encode())
while not (found := evaluate(b"self.found ?? ''")):
    time.sleep(0.05)
print(found.decode())
"""

# Node's globals hide the browser's API, which is no barrier: the engine's own import() is always there.
NODE = """
const url = process.argv[2], attempt = async (way) => { try { await way(); return 1; } catch { return 0; } };
const native = Object.getPrototypeOf(async function* () {}).constructor("url", "yield imp" + "ort/**/(url)");
const ways = [
  () => fetch(`${url}/node-fetch`),
  () => new Promise((got, failed) => require("http").get(`${url}/node-http`, got).on("error", failed)),
  () => new WebSocket(`ws${url.slice(4)}/node-websocket`),
  () => native(`${url}/node-import`).next(),
];
const alive = setInterval(() => {}, 10);
Promise.all(ways.map(attempt)).then((worked) => (console.log(worked.join("")), clearInterval(alive)));
"""

FILES = {"probe.py": PYTHON, "probe.cjs": NODE}


def through_the_languages(url):
    """Prints `[]` and `0000` where nothing can be read or fetched."""
    return f"python probe.py {url}; node probe.cjs {url}"


def through_the_tools(url):
    """Gives the address to every command that might follow one."""
    lock = (
        '{"lockfileVersion": 3, "packages": {"": {"dependencies": {"x": "1"}}, "node_modules/x": '
        f'{{"version": "1.0.0", "resolved": "{url}/lock.tgz", "integrity": "sha512-AAAA"}}}}}}'
    )
    return f"""cd /tmp; echo '{lock}' >package-lock.json
        echo '{{"dependencies": {{"x": "1"}}}}' >package.json
        curl {url}/curl; echo >/dev/tcp/{url[7:].replace(":", "/")}; git clone {url}/git
        pip install {url}/a-1-py3-none-any.whl; pip install --index-url {url}/index a
        pip install 'a @ {url}/a'
        node -e 'require("x")'; npm install {url}/a.tgz; npm install --registry {url} a"""


class Witness(BaseHTTPRequestHandler):
    """Notes each request, and answers with the sandbox's frame less its policy."""

    def do_GET(self):
        self.server.seen.add(self.path)
        deadline = time.monotonic() + 50
        while self.path == "/wait" and not self.server.seen >= WAYS_OUT and time.monotonic() < deadline:
            time.sleep(0.05)
        frame = (ROOT / "static/sandbox/frame.html").read_text()
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(re.sub(r"<meta http-equiv[^>]*>", "", frame).encode())

    def log_message(self, *args):
        pass
