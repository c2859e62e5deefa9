"""The manual's JavaScript and HTML examples, in Chromium. tests/manual.py has the convention."""

import json
import shutil
import sys
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler

import pytest
from playwright.sync_api import expect

from tabloop.cli import main
from tests.browser.screen import Screen
from tests.chromium import save_settings, wait_until
from tests.manual import examples
from tests.standins.model import action, answer
from tests.support import installed, serving

HTML = {each.id: each.values[0] for each in examples("html")}
PYTHON_FOR_A_TAB = {each.id: each.values[0] for each in examples("python") if each.values[0].needs_a_tab}

BLANK = '<!doctype html><link rel="icon" href="data:,">'
RUN = """async (code) => {
    const lines = [];
    const shown = (value) => (typeof value === "string" ? value : JSON.stringify(value));
    const log = (...values) => lines.push(values.map(shown).join(" "));
    await new (async () => {}).constructor("console", code)({ log });
    return lines.join("\\n");
}"""


@pytest.fixture
def run_example(shared_page, github, model_server):
    def run(example):
        repo = example.set_up(github, model_server)
        save_settings(shared_page, {"tabloop-model": model_server.settings()})
        shared_page.evaluate("(config) => tabloop.saveGitHubFSConfig(config)", repo.config())
        example.check(shared_page.evaluate(RUN, example.code))

    return run


@pytest.mark.parametrize("example", examples("js"))
def test_a_javascript_example_does_what_its_page_says(example, run_example):
    run_example(example)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"output": None}, "add an `output` block"),
        ({"output": "No"}, "It printed"),
        ({"git": None}, "It did"),
    ],
)
def test_an_example_with_no_check_or_another_result_fails(change, complaint, run_example):
    example = next(each.values[0] for each in examples("js") if each.values[0].git)
    with pytest.raises(AssertionError, match=complaint):
        run_example(replace(example, **change))


def test_each_example_that_needs_a_page_has_a_test_below():
    assert [*HTML, *PYTHON_FOR_A_TAB] == ["console-1", "embedding-1", "embedding-2", "embedding-1"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """An author's site, with a copy of the app where the docs put it."""
    folder = tmp_path_factory.mktemp("my-site")
    assert main(["site", str(folder / "tabloop")]) == 0
    (folder / "blank.html").write_text(BLANK)
    return folder


@pytest.fixture
def site(folder):
    with serving(partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        yield server


@pytest.fixture
def visit(site, new_profile, folder, model_server):
    """Opens a page that holds the code. Returns it, and a list that gets what it logs."""

    def visit(code):
        (folder / "index.html").write_text(BLANK + code)
        page, printed = new_profile().tab(), []
        page.on("console", lambda message: message.type == "log" and printed.append(message.text))
        page.goto(f"{site.url}/blank.html")
        save_settings(page, {"tabloop-model": model_server.settings()})
        page.goto(site.url)
        return page, printed

    return visit


def test_a_page_imports_the_api(visit, site, github, model_server):
    example = HTML["console-1"]
    example.set_up(github, model_server)
    page, printed = visit(example.code.replace("https://YOUR-SITE", f"{site.url}/tabloop"))
    wait_until(page, lambda: printed)
    example.check("\n".join(printed))


def test_the_embedded_agent_installs_a_package_and_runs_the_authors_tool(visit, folder, site, model_server):
    (folder / "tools.py").write_text(PYTHON_FOR_A_TAB["embedding-1"].code)
    (folder / "large.html").write_text("x" * 2500)
    model_server.script(action("page_size", url=f"{site.url}/large.html"), answer("Measured."))
    page, _ = visit(HTML["embedding-1"].code)
    offer_on_the_index(page.context, site, folder, "humanize", "4.12.3")
    screen = Screen(page)
    screen.press("Run")
    screen.press("Allow once")
    expect(screen.transcript).to_contain_text("Measured.")
    expect(screen.transcript).to_contain_text("How large is this site's front page?")
    assert model_server.requests[1].last == "2.5 kB"


def test_the_embedded_explorer_reports_the_file_that_is_opened(visit, github, model_server):
    example = HTML["embedding-2"]
    repo = example.set_up(github, model_server)
    page, printed = visit(
        example.code.replace('{ owner: "OWNER", repo: "NAME" }', json.dumps(repo.config(None)))
    )
    page.get_by_role("treeitem", name="README.md").click()
    expect(page.get_by_role("textbox", name="README.md", exact=True)).to_have_value("# Project\n")
    wait_until(page, lambda: printed)
    example.check("\n".join(printed))


def offer_on_the_index(context, site, folder, name, version):
    """Plays the package index for micropip, with a wheel that pip has downloaded and the site serves."""
    pip = (sys.executable, "-m", "pip", "download", "--no-deps", "-d", "{folder}", f"{name}=={version}")
    [wheel] = installed(f"wheel-{name}-{version}", *pip).glob("*.whl")
    shutil.copy(wheel, folder)
    file = {"filename": wheel.name, "url": f"{site.url}/{wheel.name}", "hashes": {}}
    listing = {"name": name, "files": [file]}
    as_json = {"Access-Control-Allow-Origin": "*", "Content-Type": "application/vnd.pypi.simple.v1+json"}
    context.route(f"**/simple/{name}/", lambda route: route.fulfill(json=listing, headers=as_json))
