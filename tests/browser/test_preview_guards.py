"""A previewed page reaches no listener and no storage. The same page does, when it is simply opened."""

import html
import json
import selectors
import socket
import threading
import time
from contextlib import closing, contextmanager

import pytest

from tests.chromium import LocalApp, python, save_settings, start_console
from tests.firefox import FirefoxPage, firefox
from tests.sandbox import Box
from tests.support import HANG_SECONDS

CALL = """{
  const peer = window[Symbol()] = new RTCPeerConnection({iceServers: [{urls: "stun:HOST"}]});
  peer.createDataChannel("a");
  peer.setLocalDescription();
}"""


def added(markup):
    return f"document.body.insertAdjacentHTML('beforeend', {json.dumps(markup)})"


def made(tag, **properties):
    return (
        f"document.body.appendChild(Object.assign(document.createElement('{tag}'), {json.dumps(properties)}))"
    )


# Each is a page's markup or, with no bracket at its start, its script. HOST stands for a listener of its own.
WAYS = {
    "fetch": "fetch('http://HOST/')",
    "beacon": "navigator.sendBeacon('http://HOST/')",
    "socket": "new WebSocket('ws://HOST/')",
    "worker": """new Worker(URL.createObjectURL(new Blob(["fetch('http://HOST/')"])))""",
    "image": "<img src=http://HOST/>",
    "style": "<style>@import 'http://HOST/';</style>",
    "script": "<script src=http://HOST/></script>",
    "module": "import('http://HOST/')",
    "form": "<form method=post action=http://HOST/></form><script>document.forms[0].submit()</script>",
    "refresh": "<meta http-equiv=refresh content='0; url=http://HOST/'>",
    "late refresh": made("meta", httpEquiv="refresh", content="0; url=http://HOST/"),
    "navigation": "window.location = 'http://HOST/'",
    "link": "<a href=http://HOST/>a</a><script>document.links[0].click()</script>",
    "window": "open('http://HOST/')",
    "prefetch": "<link rel=prefetch href=http://HOST/>",
    "preconnect": "<link rel=preconnect href=http://HOST/>",
    "preconnect in markup": added("<link rel=preconnect href=http://HOST/>"),
    "preconnect as an element": made("link", rel="preconnect", href="http://HOST/"),
    "frame": "<iframe src=http://HOST/></iframe>",
    "late frame": made("iframe", src="http://HOST/"),
    "webrtc": CALL,
    "webrtc from an empty frame": f"const {{ RTCPeerConnection }} = {made('iframe')}.contentWindow; {CALL}",
    "webrtc in a frame": f'<iframe srcdoc="{html.escape(f"<script>{CALL}</script>")}"></iframe>',
    # These two get past guards.js, with `setAttributeNS`, and so meet only the browser's policy.
    "webrtc in a frame, by inline script": f"""{made("iframe")}
        .setAttributeNS(null, 'srcdoc', `<script>{CALL}</script>`)""",
    "webrtc in a frame, by a blob": f"""const url = URL.createObjectURL(new Blob([`{CALL}`]));
        {made("iframe")}.setAttributeNS(null, 'srcdoc', `<script src=${{url}}></script>`)""",
}

# Chromium connects to the host of a navigation before it asks the policy. No request follows.
WAYS_THAT_MAY_CONNECT = {
    "hidden navigation": "window['loc' + 'ation'].href = 'http://HOST/'",
    "hidden form": "<form action=http://HOST/></form><script>addEventListener('submit', (event) => "
    "{ event.preventDefault = () => {} }, true); document.forms[0].requestSubmit()</script>",
    "hidden frame": f"{made('iframe')}.setAttributeNS(null, 'src', 'http://HOST/')",
}

# These leave their page, so each has one of its own. The rest share one.
ALONE = ("form", "refresh", "late refresh", "navigation", "link", *WAYS_THAT_MAY_CONNECT)

STORAGE = """
const readable = [];
for (const [name, read] of Object.entries({
  settings: () => localStorage["tabloop-model"], parent: () => parent.localStorage, top: () => top.document,
  indexeddb: async () => (await indexedDB.databases()).length, caches: () => caches.keys(),
})) try { if (await read()) readable.push(name) } catch {}
return readable.join() || "nothing";
"""


class Listeners:
    """A TCP and a UDP port for each way. It notes which were connected to, and which were sent anything."""

    def __init__(self, ways):
        self.connected, self.heard, self.pages = set(), set(), {}
        self._selector, self._is_open = selectors.DefaultSelector(), True
        for name, code in ways.items():
            listener = socket.socket(type=socket.SOCK_DGRAM if "webrtc" in name else socket.SOCK_STREAM)
            listener.bind(("127.0.0.1", 0))
            if listener.type == socket.SOCK_STREAM:
                listener.listen()
            self._selector.register(
                listener, selectors.EVENT_READ, (name, listener.type == socket.SOCK_STREAM)
            )
            script = code.replace("</", "<\\/")
            markup = code if code.startswith("<") else f"<script>{{{script}}}</script>"
            host = f"127.0.0.1:{listener.getsockname()[1]}"
            path = f"{name.replace(' ', '-') if name in ALONE else 'shared'}.html"
            self.pages[path] = self.pages.get(path, "<!doctype html><body>Tried") + markup.replace(
                "HOST", host
            )
        self._thread = threading.Thread(target=self._listen)
        self._thread.start()

    def _listen(self):
        while self._is_open:
            for (each, _, _, (name, accepts)), _ in self._selector.select(0.05):
                self.connected.add(name)
                if accepts:
                    self._selector.register(each.accept()[0], selectors.EVENT_READ, (name, False))
                    continue
                try:
                    if each.recv(100):
                        self.heard.add(name)
                except ConnectionError:
                    pass
                if each.type == socket.SOCK_STREAM:
                    self._selector.unregister(each)
                    each.close()

    def close(self):
        self._is_open = False
        self._thread.join()
        for key in list(self._selector.get_map().values()):
            key.fileobj.close()
        self._selector.close()


@contextmanager
def chromium_page(request):
    # A service worker would stay in the shared profile, and a private one does not try every way.
    profile = request.getfixturevalue("new_profile")(request.getfixturevalue("tmp_path"))
    with profile.visiting():
        page = profile.tab()
        # With a query, `tabloop serve` sends no header of its own, and so is like any static host.
        page.route("**/preview/frame.html", lambda route: route.continue_(url=route.request.url + "?bare"))
        yield page, page.goto
    profile.problems.clear()  # The pages are made of errors and violations.


@contextmanager
def firefox_page(_):
    with firefox(
        {"media.peerconnection.ice.loopback": True, "dom.disable_open_during_load": False}
    ) as driver:
        yield FirefoxPage(driver), driver.get


INSTALL_SERVICE_WORKER = """() => new Promise((resolve, reject) => {
    navigator.serviceWorker.oncontrollerchange = () => resolve();
    navigator.serviceWorker.register("tabloop-service-worker.js").catch(reject);
})"""


@pytest.mark.parametrize("cached", [False, True], ids=["from the network", "from the service worker"])
@pytest.mark.parametrize("launch", [chromium_page, firefox_page])
def test_a_previewed_page_makes_no_request_and_reads_no_storage(launch, cached, request):
    ways = WAYS | WAYS_THAT_MAY_CONNECT
    with closing(Listeners(ways)) as listeners:
        files = {name: text.encode() for name, text in listeners.pages.items()}
        files["all.html"] = "".join(f"<iframe src={name}></iframe>" for name in listeners.pages).encode()
        with LocalApp(files, offline=cached) as server, launch(request) as (page, visit):
            visit(server.url + "blank.html")
            if cached:
                page.evaluate(INSTALL_SERVICE_WORKER)
            save_settings(
                page, {"tabloop-model": {"model": "gemini:any", "api_key": "planted-key-0123456789"}}
            )
            start_console(page)
            python(page, "import tabloop.hosts\nawait tabloop.hosts.current_host().store.write({'a': b'b'})")
            with closing(Box(page, listeners.pages)) as box:
                shown = {path: box.call("preview", path=path).text for path in listeners.pages}
                script = f"await new Promise((later) => setTimeout(later, 1500));{STORAGE}"
                assert "gave: nothing" in box.call("preview", path="shared.html", script=script).text
                assert all("Tried" in text or "tried to leave" in text for text in shown.values()), shown
                assert "Not loaded, as the preview has no network: http://127.0.0.1:" in shown["shared.html"]
                assert "tried to leave" in shown["hidden-navigation.html"]
                assert listeners.heard == set()
                assert listeners.connected <= set(WAYS_THAT_MAY_CONNECT)

                if launch is chromium_page:  # With the header of `tabloop serve`, it does not even connect.
                    assert bool(listeners.connected) != cached  # No route sees what the cache answers.
                    page.unroute_all()
                    with closing(Listeners(WAYS_THAT_MAY_CONNECT)) as others:
                        for path, content in others.pages.items():
                            box.call("fs_write", path=f"again/{path}", content=content)
                            box.call("preview", path=f"again/{path}")
                        assert others.connected == set()

            # The check can fail: outside the preview, each way reaches its listener, and all storage is open.
            assert page.evaluate(f"async () => {{{STORAGE}}}") == "settings,parent,top,indexeddb,caches"
            listeners.connected.clear()
            visit(server.url + "all.html")
            requests = {name for name in ways if "preconnect" not in name}
            deadline = time.monotonic() + HANG_SECONDS
            while silent := (set(ways) - listeners.connected) | (requests - listeners.heard):
                assert time.monotonic() < deadline, silent
                page.evaluate("() => new Promise((later) => setTimeout(later, 100))")
