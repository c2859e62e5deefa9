from functools import partial
from http.server import BaseHTTPRequestHandler

import pytest

from tests.chromium import python
from tests.code import probes
from tests.code.either_host import OnEitherHost, run_python, shell
from tests.code.tab import play_in, readable_beside_the_keys
from tests.sandbox import use_mirror
from tests.support import serving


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


def test_sandboxed_code_makes_no_request_and_reads_no_storage(app, page, play):
    with serving(probes.Witness) as server:
        probing = [shell(probes.through_the_languages(server.url))]
        store_something = "import tabloop.hosts\nawait tabloop.hosts.current_host().store.write({'a': b'b'})"
        python(page, store_something)

        server.seen = set()
        run = play(probes.FILES, probing)
        assert (run["results"], server.seen, run["questions"]) == (["[]\n0000"], set(), [])

        # The check can fail: the same code does get out of a frame with no policy, and reads beside the keys.
        page.route("**/frame.html", lambda route: route.continue_(url=f"{server.url}/frame"))
        play(probes.FILES, probing)
        assert server.seen == {"/frame", "/node-import", *probes.WAYS_OUT}
        assert readable_beside_the_keys(page, server.url) == "indexeddb,caches,files,locks,host"
    app.problems.clear()  # The probe is made of errors and violations.


class EmptyRegistry(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.add(self.path)
        self.send_response(404)
        self.send_header("Access-Control-Allow-Origin", "*")
        self.end_headers()

    def log_message(self, *args):
        pass


def test_packages_come_only_from_the_registry_whatever_address_a_command_gives(page, play):
    with serving(probes.Witness) as server, serving(EmptyRegistry) as registry:
        server.seen, registry.seen = set(), set()
        use_mirror(page, {"pypi": f"{registry.url}/pypi", "npm": f"{registry.url}/npm"})
        forging = f"""
import json
from _sandbox.kernel import call
for request in ("pypi_index", "pypi_file", "npm_index", "npm_file"):
    for name in ({server.url!r}, "../../up", "a?b", "@a/../../up", ".."):
        params = dict(name=name, version="1", file={server.url!r}, integrity="sha512-AAAA")
        try:
            call("request", request, json.dumps(params))
        except OSError as error:
            assert "is not the name" in str(error), error
"""
        run = play({"a": ""}, [run_python(forging), shell(probes.through_the_tools(server.url))])
    assert run["results"][0] == "(no output)"
    assert server.seen == set()
    assert any(path.startswith("/npm/x") for path in registry.seen)
    assert all(path.startswith(("/npm/", "/pypi/")) for path in registry.seen)


def test_a_missing_frame_is_explained(page, play):
    page.route("**/sandbox/sources.json", lambda route: route.fulfill(status=404))
    [result] = play({"a": ""}, [run_python("1")])["results"]
    assert result.startswith("Error: The sandbox did not start") and "sources.json is missing" in result
