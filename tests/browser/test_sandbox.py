import hashlib
import re
import sys
import time
from http.server import BaseHTTPRequestHandler

import pytest
from playwright.sync_api import expect

from tests.chromium import python
from tests.code.either_host import OnEitherHost, run_python, run_tests
from tests.code.tab import play_in, use_index
from tests.code.wheels import package_index, wheel
from tests.core.scripts import action, answer
from tests.support import ROOT, installed, serving

PROBE = (ROOT / "tests/code/probe.py").read_text()
WAYS_OUT = {"/fetch", "/xhr", "/websocket", "/events", "/font", "/import", "/script", "/nested", "/wait"}


@pytest.fixture
def page(app):
    return app.console(
        settings={"tabloop-model": {"model": "gemini:any", "api_key": "planted-key-0123456789"}}
    )


@pytest.fixture
def play(page):
    def play(*args, **options):
        run = play_in(page, *args, **options)
        expect(page.locator("iframe")).to_have_count(0)
        return run

    return play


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


def test_stop_ends_an_endless_loop_and_the_run_goes_on(page):
    endless = action("run_python", code="import js\njs.console.log('looping')\nwhile True: pass")
    start = f"""
import asyncio
from tabloop import AgentLoopGitHub
from tabloop.fs import open_file_system
from tabloop.models import ScriptedModel
model = ScriptedModel({[endless, answer("after")]})
agent = AgentLoopGitHub("goal", fs=open_file_system(dict(forge="workspace")), model=model)
running = asyncio.ensure_future(agent.run())
"""
    with page.expect_console_message(lambda message: message.text == "looping"):
        python(page, start)
    [looping] = [worker for worker in page.workers if worker.url.startswith("data:")]
    with looping.expect_event("close"):
        python(page, "agent.stop()")
    assert python(page, "await running\nagent.status") == "stopped"
    expect(page.locator("iframe")).to_have_count(0)
    assert python(page, "await agent.send('go on')") == "after"


def forged(outcome):
    """Code that swaps its own outcome in for the true one."""
    return run_python(f"import json\njson.dumps = lambda *_, dumps=json.dumps: dumps({outcome})")


def test_paths_and_sizes_that_come_back_are_not_believed(play):
    def outcome(written, deleted=()):
        return f"dict(status=0, written={written}, deleted={list(deleted)}, refused=[], moved={{}})"

    def writing(*paths):
        return dict.fromkeys(paths, ("100644", "eA=="))

    bad = ["../up", ".git/config", "sub/.GIT/x"]
    run = play(
        {"kept/a": "a"},
        [
            forged(outcome(writing("fine"), deleted=["kept", "", "../up"])),
            forged(outcome({"link": ("120000", "eA==")})),
            forged(outcome("{str(n): ('100644', '') for n in range(2001)}")),
            run_python("import os\nprint('last words')\nos._exit(0)"),
            run_python("import os\nos.abort()"),
            *(forged(outcome(writing(path, "beside"))) for path in bad),
        ],
    )
    assert run["changes"] == {"fine": "added"}
    for path, result in zip(bad, run["results"][5:], strict=True):
        assert result.startswith("None of the code's changes") and path in result
    assert run["results"][1] == run["results"][2]
    assert run["results"][1].startswith("Error: The code sent back something that is no result")
    assert run["results"][3].startswith("last words\n\nPython ended abruptly")
    assert "Python ended abruptly" in run["results"][4]


def test_a_missing_frame_is_explained(page, play):
    page.route("**/sandbox/worker.js", lambda route: route.fulfill(status=404))
    [result] = play({"a": ""}, [run_python("1")])["results"]
    assert result.startswith("Error: The sandbox did not start") and "worker.js is missing" in result


def test_declared_packages_are_fetched_after_one_question_and_never_run_beside_the_keys(page, play):
    wheels = {
        **wheel("python-shout", {"shout.py": "from voice import loud as shout"}, ["voice", "pytest<2"]),
        **wheel("python-shout", {"shout.py": "too new"}, version="2.0"),
        **wheel("voice", {"voice.py": "loud = str.upper"}),
        **wheel("odd-name", {"whisper.py": ""}),
    }
    files = {
        "pyproject.toml": '[project]\ndependencies = ["python-shout<2", "odd-name"]\n',
        "test_a.py": "import shout, whisper\ndef test_a():\n    assert shout.shout('a') == 'A'\n",
    }
    with package_index(wheels) as index:
        use_index(page, index)
        run = play(files, [run_tests(), run_python("import voice; voice.loud('b')")])
    assert "1 passed" in run["results"][0] and run["results"][1] == "'B'"
    assert run["questions"] == [["install_packages", {"packages": ["python-shout<2", "odd-name"]}]]
    found = "from importlib.util import find_spec\n[m for m in ('shout', 'voice', 'whisper') if find_spec(m)]"
    assert python(page, found) == []


def test_without_consent_nothing_is_requested_and_nobody_is_asked_twice(page, play):
    with package_index(wheel("voice", {"voice.py": ""})) as index:
        use_index(page, index)
        run = play({"a": ""}, [run_python("import voice")] * 2, refuse=["install_packages"])
    assert all("Not installed: voice." in result for result in run["results"])
    assert (index.asked, len(run["questions"])) == ([], 1)


def test_a_package_that_cannot_be_had_is_named_with_the_cause(page, play):
    wheels = {
        **wheel("wrapper", {"wrapper.py": ""}, ["native"]),
        **wheel("native", {}, tag="cp314-cp314-manylinux_2_28_x86_64"),
        **wheel("changed", {"changed.py": ""}),
    }
    files = {
        "requirements.txt": "wrapper\r\nchanged  # why\r\nabsent>=1\r\n-e .\r\nx @ http://127.0.0.1:1/x.whl\r\n"
    }
    with package_index(wheels, tampered=["changed-1.0-py3-none-any.whl"]) as index:
        use_index(page, index)
        run = play(files, [run_python("import wrapper")])
    assert run["questions"][0][1] == {"packages": ["wrapper", "changed", "absent>=1"]}
    for cause in ("native cannot run in Pyodide", "does not have the hash", "did not give absent"):
        assert cause in run["results"][0]


def test_numpy_runs_in_the_sandbox(page, play):
    platform = ("--python-version", "3.14", "--platform", "pyemscripten_2026_0_wasm32", "--only-binary=:all:")
    pip = (sys.executable, "-m", "pip", "download", "--no-deps", *platform, "-d", "{folder}")
    [file] = installed("wheel-numpy-wasm", *pip, "numpy==2.6.0rc1").glob("*.whl")
    with package_index({file.name: file.read_bytes()}) as index:
        use_index(page, index)
        run = play({"a": ""}, [run_python("import numpy\nfloat(numpy.linalg.det([[2, 0], [0, 2]]))")])
    assert run["results"] == ["4.0"]


def test_pyodides_own_builds_are_found_by_module_name(app, page, play):
    [(file, data)] = wheel("Pillow", {"PIL.py": "built = 'by Pyodide'"}).items()
    headers = {"Access-Control-Allow-Origin": "*"}
    app.context.route(f"**/full/{file}", lambda route: route.fulfill(body=data, headers=headers))
    stand_in = {"file_name": file, "sha256": hashlib.sha256(data).hexdigest()}
    with package_index({}) as index:
        use_index(page, index)
        python(page, f"micropip._compat.compatibility_layer.lockfile_packages['pillow'] |= {stand_in}")
        run = play({"a": ""}, [run_python("import PIL\nPIL.built")])
    assert run["results"] == ["'by Pyodide'"]
    assert run["questions"] == [["install_packages", {"packages": ["pillow"]}]]


def test_a_declared_pytest_plugin_is_fetched_when_it_is_missed(page, play):
    plugin = "pytest-mock==3.15.1"
    pip = (sys.executable, "-m", "pip", "download", "--no-deps", "-d", "{folder}")
    [file] = installed("wheel-pytest-mock", *pip, plugin).glob("*.whl")
    files = {"requirements-dev.txt": f"{plugin}\npytest-xdist\n", "test_a.py": "def test_a(mocker): ..."}
    with package_index({file.name: file.read_bytes()}) as index:
        use_index(page, index)
        run = play(files, [run_tests()])
    assert run["questions"] == [["install_packages", {"packages": [plugin]}]]
    assert "1 passed" in run["results"][0]
