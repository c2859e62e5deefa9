"""The head start, the bytecode cache and the snapshot: they speed a start, and never decide what runs."""

import json
import threading

import pytest
from playwright.sync_api import Error

from tabloop.cli.app import SOURCES, python_bundles
from tests.browser.screen import open_app
from tests.chromium import LocalApp, python, start_console, wait_until
from tests.standins.model import action, answer
from tests.support import HANG_SECONDS

CACHED = "caches.open('tabloop').then((cache) => cache.match('bytecode'))"

SNAPSHOT = "caches.match('snapshot')"
# Drawn when tabloop is imported, so it is the same in each Python that starts from one snapshot.
IMPORT_MARK = "import tabloop.hosts.browser.page\ntabloop.hosts.browser.page._MARKER"

IS_COMPILED_AGAIN = """
import sys
compiled = []
sys.addaudithook(lambda event, args: event == "compile" and compiled.append(args[1]))
import colorsys
any(str(name).endswith("colorsys.py") for name in compiled)
"""


@pytest.mark.parametrize("restarts", [0, 1])
def test_a_first_visit_asks_for_pyodide_before_the_worker_has_loaded(new_profile, restarts):
    profile, may_load = new_profile(), threading.Event()
    with LocalApp() as server, profile.visiting():
        read = server.read

        def read_slowly(name):
            if name.endswith("/worker.js"):
                may_load.wait(HANG_SECONDS)
            return read(name)

        def large():
            return sorted(name[-4:] for name in server.asked_for if name.endswith((".wasm", "stdlib.zip")))

        server.read = read_slowly
        page = profile.tab()
        page.goto(server.url + "blank.html")
        try:
            page.evaluate("async () => { window.bridge = await import('./static/runtime/bridge.js'); }")
            wait_until(page, lambda: large() == [".zip", "wasm"])
            if restarts:
                page.evaluate("void bridge.restart()")
        finally:
            may_load.set()
        assert python(start_console(page), "1 + 1") == 2
        assert restarts or large() == [".zip", "wasm"]


def test_a_module_that_one_visit_compiled_is_not_compiled_by_the_next(new_profile):
    profile = new_profile()
    first = profile.console()
    seal = f"{CACHED}.then((response) => response.headers.get('ETag'))"
    before = first.evaluate(seal)
    assert python(first, IS_COMPILED_AGAIN) is True
    wait_until(first, lambda: first.evaluate(seal) != before)
    assert python(profile.console(), IS_COMPILED_AGAIN) is False


def test_a_new_release_replaces_changed_modules_and_drops_those_that_are_gone(app):
    sources = app.context.request.get(app.app_url + "py/sources.json").json()

    def visit(**modules):
        release = sources | {f"tabloop/{name}.py": text for name, text in modules.items()}
        release["tabloop/__init__.py"] += f"\nfrom tabloop import {', '.join(modules)}"
        app.context.route("**/py/sources.json", lambda route: route.fulfill(body=json.dumps(release)))
        page = app.console()
        saved = page.evaluate(f"{CACHED}.then((r) => r.text()).then((text) => text.includes('/gone.py'))")
        return python(page, "import tabloop\ntabloop.changed.NUMBER"), saved

    assert visit(changed="NUMBER = 1", gone="") == (1, True)
    assert visit(changed="NUMBER = 2") == (2, False)


def test_a_postponed_part_is_downloaded_once_at_its_first_import_and_a_failure_can_be_retried(new_profile):
    part = {"tabloop/late/__init__.py": "", "tabloop/late/word.py": "WORD = 'é'"}
    sources = json.loads(python_bundles()[SOURCES]) | {path: {"part": "py/late.json"} for path in part}
    profile = new_profile()
    with LocalApp({"py/sources.json": json.dumps(sources).encode()}) as server, profile.visiting():
        page = profile.tab()
        page.goto(server.url + "blank.html")
        start_console(page)
        assert "py/late.json" not in server.asked_for
        word = "from tabloop.late.word import WORD\nWORD"
        with pytest.raises(Error, match="If the site was updated, reload it"):
            python(page, word)
        server.files["py/late.json"] = json.dumps(part, ensure_ascii=False).encode()
        assert python(page, word) == "é"
        assert server.asked_for.count("py/late.json") == 2


@pytest.mark.parametrize(
    "damage",
    [
        "bytes.fill(255, 1000, 9000)",
        "headers.set('ETag', headers.get('ETag').replace(/^\\S+/, '0.1.0'))",
    ],
    ids=["altered bytes", "another Pyodide's"],
)
def test_a_cache_that_cannot_be_trusted_gives_a_normal_start_and_is_made_again(app, damage):
    page = app.console()
    page.evaluate(f"""async () => {{
        const response = await {CACHED};
        const [bytes, headers] = [await response.bytes(), new Headers(response.headers)];
        {damage};
        await (await caches.open("tabloop")).put("bytecode", new Response(bytes, {{headers}}));
    }}""")
    usable = "import('./static/runtime/start-cache.js').then((cache) => cache.loadBytecode()).then(Boolean)"
    assert page.evaluate(usable) is False
    page.close()
    page = app.console()
    assert (python(page, "1 + 1"), page.evaluate(usable)) == (2, True)


def wait_for_snapshot(page):
    wait_until(page, lambda: page.evaluate(f"{SNAPSHOT}.then(Boolean)"))


def test_later_visits_start_from_a_snapshot_that_holds_no_key_and_repeats_no_random_number(
    new_profile, github, model_server
):
    repo, profile = github.create_repo({"a.txt": "a"}), new_profile()
    model_server.script(answer("Hello."), action("fs_write", path="b.txt", content="b"), answer("Written."))
    first = open_app(profile, model_server, repo.config())
    first.finish("Say hello", "Hello.")
    wait_for_snapshot(first.page)
    words = [repo.config()["auth"], model_server.settings()["api_key"], "Say hello", "tabloop.worker.bridge"]
    search = f"(words) => {SNAPSHOT}.then((r) => r.text()).then((text) => words.map((w) => text.includes(w)))"
    assert first.page.evaluate(search, words) == [False, False, False, True]

    second, third = open_app(profile), open_app(profile)
    assert (
        python(first.page, IMPORT_MARK) != python(second.page, IMPORT_MARK) == python(third.page, IMPORT_MARK)
    )
    draw = "import random\nrandom.random()"
    assert python(second.page, draw) != python(third.page, draw)
    third.finish("Write b", "Written.")
    third.press("Commit", third.changes)
    wait_until(third.page, lambda: "b.txt" in repo.files())


def test_a_snapshot_that_is_damaged_or_is_another_releases_is_not_used(new_profile):
    sources = json.loads(python_bundles()[SOURCES])
    profile = new_profile()
    with LocalApp() as server, profile.visiting():
        profile.app_url = server.url
        wait_for_snapshot(profile.console())
        page = profile.console()
        restored = python(page, IMPORT_MARK)
        profile.close_tabs()

        sources["tabloop/__init__.py"] += "\nRELEASE = 2"
        server.files[SOURCES] = json.dumps(sources).encode()
        assert python(profile.console(), "import tabloop\ntabloop.RELEASE") == 2
        profile.close_tabs()
        del server.files[SOURCES]

        page = profile.open("blank.html")
        page.evaluate(f"""async () => {{
            const response = await {SNAPSHOT};
            const bytes = await response.bytes();
            bytes[bytes.length - 100] ^= 1;
            await (await caches.open("tabloop")).put("snapshot", new Response(bytes, response));
        }}""")
        assert python(start_console(page), IMPORT_MARK) != restored
