import re
import time
from functools import partial
from http.server import BaseHTTPRequestHandler

import pytest

from tests.chromium import python
from tests.code.either_host import OnEitherHost, run_python
from tests.code.tab import play_in
from tests.support import ROOT, serving

PROBE = (ROOT / "tests/code/probe.py").read_text()
WAYS_OUT = {"/fetch", "/xhr", "/websocket", "/events", "/font", "/import", "/script", "/nested", "/wait"}


@pytest.fixture
def page(app):
    return app.console(
        settings={"tabloop-model": {"model": "gemini:any", "api_key": "planted-key-0123456789"}}
    )


@pytest.fixture
def play(page):
    return partial(play_in, page)


class TestInTheTab(OnEitherHost):
    @pytest.fixture
    def page(self, shared_page):
        return shared_page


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


def test_sandboxed_code_makes_no_request_and_reads_no_storage(app, page, play):
    with serving(Witness) as server:
        in_sandbox = run_python(f"{PROBE}\nasyncio.run(probe({server.url!r}))")
        store_something = "import tabloop.hosts\nawait tabloop.hosts.current_host().store.write({'a': b'b'})"
        python(page, store_something)

        server.seen = set()
        run = play({"a": ""}, [in_sandbox])
        assert (run["results"], server.seen, run["questions"]) == (["[]"], set(), [])

        # The check can fail: the same code does get out of a frame with no policy, and reads beside the keys.
        page.route("**/frame.html", lambda route: route.continue_(url=f"{server.url}/frame"))
        play({"a": ""}, [in_sandbox])
        assert server.seen == {"/frame", *WAYS_OUT}
        readable = python(page, f"{PROBE}\nawait probe({server.url!r})")
        assert readable == ["indexeddb", "caches", "files", "locks", "settings"]
    app.problems.clear()  # The probe is made of errors and violations.


def test_a_missing_frame_is_explained(page, play):
    page.route("**/sandbox/sources.json", lambda route: route.fulfill(status=404))
    [result] = play({"a": ""}, [run_python("1")])["results"]
    assert result.startswith("Error: The sandbox did not start") and "sources.json is missing" in result
