"""The app from each place it can be hosted: a site, a bare clone, and an installed package."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler

import pytest

from tabloop.cli import main
from tabloop.cli.third_party import read_pins
from tests.chromium import python, start_console
from tests.support import ROOT, free_port, running, serving

PAGES = ("index.html", "github-fs-demo.html")
ELSEWHERE = re.compile(r"^https?://(?!127\.0\.0\.1|localhost)")
PIP = (sys.executable, "-m", "pip")
WRITE_A_NOTE = '<action>{"tool": "fs_write", "params": {"path": "note.md", "content": "Hello"}}</action>'
DONE = "<final_answer>Done</final_answer>"


def assert_an_agent_works(page):
    page.evaluate("tabloop.ready")
    run = f"await AgentLoop('Write a note', model=ScriptedModel({[WRITE_A_NOTE, DONE]!r})).run()"
    assert (
        python(page, f"from tabloop import AgentLoop\nfrom tabloop.models import ScriptedModel\n{run}")
        == "Done"
    )
    note = page.evaluate("new tabloop.GitHubFileSystem({forge: 'workspace'}).readFile('note.md')")
    assert note["content"] == "Hello"


def visit(profile, url):
    page = profile.tab()
    page.goto(url)
    return page


def outside_requests(profile):
    """Refuses every request to another host, and lists it."""
    urls = []
    profile.context.route(ELSEWHERE, lambda route: (urls.append(route.request.url), route.abort()))
    return urls


def answer_from_local_copies(profile, alter=lambda name, data: data):
    """Plays the CDN and the package index. Gives the list of the addresses asked for."""
    wheels, urls = read_pins(ROOT)["wheels"], []

    def answer(route):
        urls.append(url := route.request.url)
        reply = partial(route.fulfill, headers={"Access-Control-Allow-Origin": "*"})
        if project := re.search(r"/simple/([\w-]+)/$", url):
            pin = wheels[project[1]]
            files = [{"filename": pin["file"], "url": f"/files/{pin['file']}", "hashes": {}}]
            index = {"name": project[1], "versions": [pin["version"]], "files": files}
            reply(json=index, content_type="application/vnd.pypi.simple.v1+json")
        else:
            name = url.rpartition("/")[2]
            path = (
                f"wheels/{name}" if name.endswith(".whl") else url.removeprefix("https://cdn.jsdelivr.net/")
            )
            reply(body=alter(name, (ROOT / "vendor" / path).read_bytes()))

    profile.context.route(ELSEWHERE, answer)
    return urls


@contextmanager
def http_server(folder):
    port = free_port()
    command = [sys.executable, "-m", "http.server", "--bind", "127.0.0.1", str(port)]
    with running(command, port, cwd=folder, stderr=subprocess.DEVNULL):
        yield f"http://127.0.0.1:{port}/"


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A git repository of the working tree, without what git ignores."""
    folder = tmp_path_factory.mktemp("hosted") / "tabloop"
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split(
        "\0"
    ):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    for command in ("init", "add .", "-c user.name=owner -c user.email=owner@example.com commit -m Copy"):
        run("git", *command.split(), cwd=folder)
    return folder


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages") / "my project"
    assert main(["site", str(folder)]) == 0
    return folder


def test_a_site_works_under_a_sub_path_and_asks_no_other_host(site, new_profile):
    profile = new_profile()
    asked = outside_requests(profile)
    with http_server(site.parent) as url, profile.visiting():
        for name in PAGES:
            assert_an_agent_works(visit(profile, f"{url}my%20project/{name}"))
    assert asked == []


def test_the_script_works_from_a_page_on_another_origin(site, app):
    class WithCors(SimpleHTTPRequestHandler):
        def end_headers(self):
            self.send_header("Access-Control-Allow-Origin", "*")
            super().end_headers()

    with serving(partial(WithCors, directory=site)) as server, app.visiting():
        assert_an_agent_works(start_console(app.open("blank.html"), f"{server.url}/static/tabloop.js"))


def test_a_bare_clone_loads_the_pinned_files_from_the_cdn_and_the_index_and_keeps_the_wheels(
    clone, new_profile
):
    profile = new_profile()
    asked = answer_from_local_copies(profile)
    with http_server(clone.parent) as url, profile.visiting():
        page = visit(profile, f"{url}tabloop/{PAGES[0]}")
        assert_an_agent_works(page)
        library = "import('./static/runtime/vendor.js').then((vendor) => vendor.loadLibrary('marked'))"
        assert page.evaluate(f"{library}.then((marked) => typeof marked.lexer)") == "function"
        assert any("fastjsonschema" in each for each in asked)
        asked.clear()
        assert_an_agent_works(visit(profile, f"{url}tabloop/{PAGES[1]}"))
    assert not [each for each in asked if "fastjsonschema" in each or "micropip" in each]


@pytest.mark.parametrize("altered", ["pyodide.mjs", "fastjsonschema"])
def test_a_bare_clone_refuses_a_download_that_is_not_the_pinned_one(clone, new_profile, altered):
    profile = new_profile()
    answer_from_local_copies(profile, lambda name, data: data + b"\n" * name.startswith(altered))
    with http_server(clone) as url, profile.visiting():
        message = visit(profile, url).evaluate("tabloop.ready.catch((error) => error.message)")
    assert re.search(rf"Could not load {altered}.* pinned version", message)
    assert "Traceback" not in message


def test_a_package_built_without_npm_says_so_and_carries_the_rest(clone, tmp_path):
    source = shutil.copytree(clone, tmp_path / "source")
    shutil.copytree(ROOT / "vendor/wheels", source / "vendor/wheels")
    build = (sys.executable, "-m", "hatchling", "build", "--target", "wheel")
    assert "from a CDN" in run(*build, cwd=source, env=os.environ | {"PATH": ""})
    names = zipfile.ZipFile(next(source.glob("dist/*.whl"))).namelist()
    assert "tabloop/web/index.html" in names
    assert {name.split("/")[3] for name in names if "/vendor/" in name} == {"wheels"}


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    return folder


@pytest.mark.xdist_group("installed")  # So that the dependencies are installed once.
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_installed_outside_the_checkout_both_the_page_and_run_work(
    origin, clone, environment, tmp_path, new_profile, model_server
):
    requirement = f"git+{clone.as_uri()}"
    if origin == "wheel":
        run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "-d", tmp_path, cwd=ROOT)
        requirement = next(tmp_path.glob("*.whl"))
    pip = (*PIP, "--python", environment / "bin/python")
    run(*pip, "uninstall", "--yes", "tabloop")
    run(*pip, "install", "--no-compile", requirement)
    tabloop, work, port = environment / "bin/tabloop", tmp_path / "work", free_port()
    work.mkdir()

    profile = new_profile()
    asked = outside_requests(profile)
    with running([tabloop, "serve", "--no-open", "--port", str(port)], port, cwd=work), profile.visiting():
        assert_an_agent_works(visit(profile, f"http://127.0.0.1:{port}/"))
    assert asked == []

    model_server.script(WRITE_A_NOTE, DONE)
    model = ("--model", "openai-chat:test", "--base-url", f"{model_server.url}/v1", "--protocol", "tags")
    keys = os.environ | model_server.environment()
    run(tabloop, "run", "Write a note", "--dir", ".", "--yes", *model, cwd=work, env=keys)
    assert (work / "note.md").read_text() == "Hello"
