"""The components on a page author's own page, and the app on a home screen."""

import json
import struct
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler
from urllib.parse import urljoin

from playwright.sync_api import expect

from tabloop.cli import main
from tests.browser.screen import Screen, open_app
from tests.chromium import save_settings
from tests.standins.model import action, answer
from tests.support import serving

TOOLS = '''
import urllib.request

import micropip
import requests

from tabloop import tool

await micropip.install("{site}/shouting-1.0-py3-none-any.whl")
from shouting import shout


@tool(read_only=True)
def forecast() -> str:
    """Tomorrow's weather."""
    return shout(requests.get("{site}/forecast.json").json()["sky"])


@tool(needs_approval=True)
def motto() -> str:
    """The site's motto."""
    return urllib.request.urlopen("{site}/motto.txt").read().decode()
'''

PAGE = """<!doctype html><html lang="en"><title>Weather</title><link rel="icon" href="data:,">
<script type="module" src="tabloop/static/components/tabloop-agent.js"></script>
<main><h1>Weather</h1><tabloop-agent tools="tools.py" goal="How is the weather?"></tabloop-agent></main>"""

RECORD_REMEMBERED = """{
    const {setItem} = Storage.prototype;
    window.remembered = [];
    Storage.prototype.setItem = function (key, text) {
        if (key === "tabloop-preferences") remembered.push(JSON.parse(text).unfinished);
        setItem.call(this, key, text);
    };
}"""


def write_wheel(folder):
    with zipfile.ZipFile(folder / "shouting-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("shouting.py", "def shout(text): return text.upper() + '!'")
        wheel.writestr(
            "shouting-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: shouting\nVersion: 1.0\n"
        )
        wheel.writestr("shouting-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("shouting-1.0.dist-info/RECORD", "")


def test_a_page_remembers_its_run_for_as_long_as_changes_wait_in_it(app, model_server):
    model_server.script(action("fs_write", path="note.md", content="Hello"), answer("Written."))
    screen = open_app(app, model_server, path="examples/index.html")
    page = screen.page
    screen.finish("Write a note", "Written.")
    expect(screen.button("Review 1 file")).to_be_visible()

    page.add_init_script(RECORD_REMEMBERED)
    page.reload()
    screen.press("Review 1 file")
    assert page.evaluate("remembered") == []  # Or a second reload could have come while it was forgotten.
    screen.press("Commit")
    page.wait_for_function("() => remembered.length > 0")
    assert page.evaluate("remembered") == [{}]


def test_the_example_page_offers_its_tool(app, model_server):
    model_server.script(action("days_between", start="2028-01-01", end="2028-02-29"), answer("Counted."))
    screen = open_app(app, model_server, path="examples/index.html")
    screen.press("Run")
    screen.wait_for("Done")
    assert model_server.requests[1].last == "59"


def test_a_tools_file_that_fails_is_reported_with_its_line_and_the_cure(app, model_server):
    app.context.route("**/tools.py", lambda route: route.fulfill(body="import json\nimport not_here\n"))
    screen = open_app(app, model_server, path="examples/index.html")
    screen.press("Run")
    failure = screen.page.get_by_role("alert").filter(has_text="did not load at line 2. ModuleNotFoundError")
    expect(failure).to_contain_text("micropip.install")


def test_an_authors_tools_install_a_wheel_and_use_requests_and_urllib(new_profile, model_server, tmp_path):
    assert main(["site", str(tmp_path / "tabloop")]) == 0
    write_wheel(tmp_path)
    (tmp_path / "index.html").write_text(PAGE)
    (tmp_path / "forecast.json").write_text('{"sky": "clear"}')
    (tmp_path / "motto.txt").write_text("Bring a coat")
    model_server.script(action("forecast"), action("motto"), answer("Clear, but cold."))

    profile = new_profile()
    with serving(partial(SimpleHTTPRequestHandler, directory=tmp_path)) as site, profile.visiting():
        (tmp_path / "tools.py").write_text(TOOLS.format(site=site.url))
        page = profile.tab()
        page.goto(site.url)
        save_settings(page, {"tabloop-model": model_server.settings()})
        screen = Screen(page)
        screen.press("Run")
        screen.press("Allow once")
        expect(screen.transcript).to_contain_text("Clear, but cold.")
    assert [request.last for request in model_server.requests[1:]] == ["CLEAR!", "Bring a coat"]


def test_both_pages_can_be_added_to_a_home_screen(app):
    for path in ("index.html", "github-fs-demo.html"):
        page = app.open(path)
        found = app.context.new_cdp_session(page).send("Page.getAppManifest")
        assert (found["errors"], found["manifest"]["startUrl"]) == ([], app.app_url)
    icons = [icon for icon in json.loads(found["data"])["icons"] if icon["type"] == "image/png"]
    assert {icon["sizes"] for icon in icons} == {"192x192", "512x512"}
    for icon in icons:
        png = page.request.get(urljoin(found["url"], icon["src"])).body()
        assert "{}x{}".format(*struct.unpack(">II", png[16:24])) == icon["sizes"]
