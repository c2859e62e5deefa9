"""The service worker: a start with no network, a change of release, and a damaged cache."""

from functools import partial
from http.server import SimpleHTTPRequestHandler

import pytest
from playwright.sync_api import expect

from tabloop.cli import app as app_files
from tabloop.cli import main
from tabloop.cli.release import BUNDLE, SERVICE_WORKER
from tests.browser.screen import Screen, open_app
from tests.chromium import LocalApp, python, stop_service_workers, wait_until
from tests.standins.model import Hold, action, answer
from tests.support import serving

READY, WAITING = "Ready to work offline", "A new version is ready"
FRAME = "static/sandbox/frame.html"
MAIN, LATE = "static/app/main.js", "static/app/run-dialogs.js"
"""A module that every start loads, and one that is loaded on use."""

RELEASE_CACHES = "caches.keys().then((names) => names.filter((name) => name.startsWith('tabloop release')))"
RELEASE_CACHE = f"(await caches.open((await {RELEASE_CACHES})[0]))"


def release(number):
    """Two of the app's files, each marked with a number."""
    return {
        name: (app_files.ROOT / name).read_bytes() + f"\nwindow[{name!r}] = {number};".encode()
        for name in (MAIN, LATE)
    }


def marks(page):
    page.wait_for_function(f"() => window[{MAIN!r}] && window.tabloop")
    return page.evaluate(f"import('./{LATE}').then(() => [window[{MAIN!r}], window[{LATE!r}]])")


def installed(profile, url, model_server=None, config=None):
    """The app, once it has said that it works offline."""
    profile.app_url = url
    screen = open_app(profile, model_server, config)
    expect(screen.page.locator("#release")).to_have_text(READY)
    return screen


def damage(page, name):
    """Also stops the service worker, as a browser soon does, since it keeps what it has read."""
    page.evaluate(f"async (name) => {RELEASE_CACHE}.put(name, new Response('throw 1'))", name)
    stop_service_workers(page)


def test_with_the_site_gone_past_runs_the_sandbox_a_preview_and_a_local_model_work(
    new_profile, model_server, tmp_path
):
    site = tmp_path / "pages" / "my project"
    assert main(["site", str(site)]) == 0
    (site / "blank.html").write_text("<!doctype html><title>Blank</title>")
    model_server.script(
        action("fs_write", path="test_sum.py", content="def test_sum():\n    assert 1 + 1 == 2\n"),
        action("fs_write", path="index.html", content="<h1>Hello there</h1>"),
        answer("Written."),
        action("shell", command="pytest -q test_sum.py; node -p '6 * 7'"),
        action("preview", script="[origin, document.querySelector('h1').textContent]"),
        answer("It passes."),
    )
    profile = new_profile(tmp_path / "profile")
    with serving(partial(SimpleHTTPRequestHandler, directory=site.parent)) as server:
        url = f"{server.url}/my%20project/"
        screen = installed(profile, url, model_server)
        screen.finish("Write a test", "Written.")
    profile.context.close()

    profile = new_profile(tmp_path / "profile")
    screen = Screen(page := profile.tab(size=(1440, 860)))
    profile.context.new_cdp_session(page).send("Network.clearBrowserCache")
    page.goto(url)
    page.get_by_role("link", name="Write a test").click()
    expect(screen.changes).to_contain_text("assert 1 + 1 == 2")
    screen.finish("Run it", "It passes.")
    shell, preview = (str(request.body["messages"][-2:]) for request in model_server.requests[4:])
    assert "1 passed" in shell
    assert "42" in shell
    assert "Hello there" in preview
    assert '"null"' in preview
    page.goto(url + "github-fs-demo.html")
    page.evaluate("tabloop.ready")


def test_a_new_release_waits_for_a_reload_of_the_only_tab_and_then_replaces_all(new_profile, model_server):
    profile = new_profile()
    model_server.script(reply := Hold(answer("Finished.")))
    with LocalApp(release(1), offline=True) as server, profile.visiting():
        busy = installed(profile, server.url, model_server)
        busy.say("Take your time")
        wait_until(busy.page, reply.reached.is_set)
        server.files |= release(2)

        other = profile.open()
        expect(other.locator("#release")).to_contain_text(WAITING)
        other.reload()
        expect(other.locator("#release")).to_contain_text(WAITING)
        assert marks(other) == marks(busy.page) == [1, 1]
        other.close()
        reply.release.set()
        busy.wait_for("Done")
        assert marks(busy.page) == [1, 1]

        busy.page.reload(wait_until="commit")
        busy.page.wait_for_function(f"() => window[{MAIN!r}] === 2")
        assert marks(busy.page) == [2, 2]
        expect(busy.transcript).to_contain_text("Finished.")
        assert len(busy.page.evaluate(RELEASE_CACHES)) == 1


def test_a_release_that_is_half_uploaded_is_not_installed(new_profile):
    profile = new_profile()
    with LocalApp(release(1), offline=True) as server, profile.visiting():
        page = installed(profile, server.url).page
        server.files |= release(2)
        server.files[SERVICE_WORKER] = server.read(SERVICE_WORKER)
        server.files[LATE] = release(1)[LATE]
        outcome = page.evaluate("""async () => {
            const { installing } = await (await navigator.serviceWorker.ready).update();
            await new Promise((resolve) => (installing.onstatechange = resolve));
            return installing.state;
        }""")
        assert outcome == "redundant"
        page.reload()
        assert marks(page) == [1, 1]


def test_a_damaged_cache_falls_back_to_the_network_and_is_repaired(new_profile):
    profile = new_profile()
    with LocalApp(release(1), offline=True) as server, profile.visiting():
        page = installed(profile, server.url).page
        wasm = next(name for name in server.asked_for if name.endswith("pyodide.asm.wasm"))
        for name in ("index.html", BUNDLE, "py/sources.json", wasm):
            damage(page, name)
        page.evaluate(f"async (name) => {RELEASE_CACHE}.delete(name)", FRAME)
        page.reload()
        assert python(page, "1 + 1") == 2
        wait_until(page, lambda: page.evaluate(f"caches.match({FRAME!r}).then(Boolean)"))
    page = profile.open()
    assert (marks(page), python(page, "2 + 2")) == ([1, 1], 4)


@pytest.mark.parametrize("lost", [BUNDLE, "index.html"])
def test_a_damaged_cache_whose_release_has_left_the_site_gives_way_to_the_whole_new_one(new_profile, lost):
    profile = new_profile()
    with LocalApp(release(1), offline=True) as server, profile.visiting():
        page = installed(profile, server.url).page
        damage(page, lost)
        server.files |= release(2) | {"index.html": server.read("index.html") + b"\n"}
        page.reload(wait_until="commit")
        expect(page.locator("#release")).to_have_text(READY)
        assert marks(page) == [2, 2]


def test_only_the_sites_own_files_are_cached_and_so_no_key(new_profile, github, model_server):
    profile, config = new_profile(), github.create_repo({"a.txt": "a"}).config()
    model_server.script(action("fs_read", path="a.txt"), answer("Read."))
    secrets = [config["auth"], model_server.settings()["api_key"], "code-of-a-sign-in"]
    with LocalApp(offline=True) as server, profile.visiting():
        screen = installed(profile, server.url, model_server, config)
        screen.page.reload()
        screen.finish("Read a.txt", "Read.")
        profile.open(f"static/setup/signed-in.html?code={secrets[2]}")
        screen.page.evaluate("(key) => fetch('blank.html', {headers: {authorization: key}})", secrets[0])
        entries = screen.page.evaluate(
            """async (secrets) => {
                const found = {};
                for (const name of await caches.keys())
                    for (const request of await (await caches.open(name)).keys()) {
                        const response = await caches.match(request, {cacheName: name});
                        const all = [request.url, ...request.headers, response.url, await response.text()];
                        found[request.url] = secrets.some((secret) => all.join().includes(secret));
                    }
                return found;
            }""",
            secrets,
        )
    assert server.url + BUNDLE in entries
    assert server.url + "blank.html" not in entries
    assert [url for url, has_key in entries.items() if has_key or not url.startswith(server.url)] == []


def test_a_site_that_is_removed_takes_its_cached_copy_with_it(new_profile):
    profile = new_profile()
    with LocalApp(offline=True) as server, profile.visiting():
        page = installed(profile, server.url).page
        server.offline = False
        page.reload()
        wait_until(page, lambda: page.evaluate(RELEASE_CACHES) == [])
        assert page.evaluate("navigator.serviceWorker.getRegistrations()") == []


def test_a_mirrors_page_is_not_cached_where_its_address_may_hold_a_token(new_profile):
    token, profile = "Zq3xN8vT1bK5mW7yR2dF", new_profile()
    paths = [f"{token}/simple/six/", "simple/a-package-with-a-long-name/"]
    files = {f"{path}index.html": f"<a href='/{path}a.whl'>".encode() for path in paths}
    with LocalApp(files) as server, profile.visiting():
        profile.app_url = server.url
        cached = profile.open("blank.html").evaluate(
            """async (urls) => {
                const { index } = await import("./static/runtime/downloads.js");
                for (const url of urls) await index(url, "text/html");
                const all = await (await caches.open("tabloop")).matchAll();
                return Promise.all(all.map((response) => response.text()));
            }""",
            [server.url + path for path in paths],
        )
    assert cached == [f"<a href='/{paths[1]}a.whl'>"]
