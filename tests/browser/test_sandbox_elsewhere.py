"""The sandbox in Firefox, and from hosts other than `tabloop serve`. `WEBKIT=1 xvfb-run …` adds WebKitGTK."""

import os

import pytest

from tests.browser import test_hosting as hosting
from tests.chromium import start_console
from tests.code import probes
from tests.code.either_host import run_python, shell
from tests.code.tab import assert_pytest_runs, play_in, readable_beside_the_keys
from tests.firefox import FirefoxPage, firefox
from tests.sandbox import Box, use_mirror
from tests.support import serving
from tests.webkit import webkit

clone, site = hosting.clone, hosting.site
in_other_browsers = pytest.mark.parametrize(
    "launch", [firefox, webkit] if os.environ.get("WEBKIT") else [firefox]
)

# Without stack switching, as in WebKit, Python cannot wait for the probe. So the probe replaces the kernel.
IN_THE_FRAME = """(boot) => new Promise((resolve) => {
  const [frame, { port1, port2 }] = [document.createElement("iframe"), new MessageChannel()];
  port1.onmessage = ({ data }) => resolve(data);
  frame.sandbox.add("allow-scripts");
  frame.src = "static/sandbox/frame.html";
  frame.onload = () => frame.contentWindow.postMessage({ sources: { "boot.js": boot } }, "*", [port2]);
  document.body.append(frame);
})"""


def test_in_firefox_tests_run_a_loop_is_ended_and_nothing_gets_out(app_url):
    with serving(probes.Witness) as server, firefox() as driver:
        driver.get(app_url + "blank.html")
        page, server.seen = start_console(FirefoxPage(driver)), set()
        assert_pytest_runs(page)
        [result] = play_in(page, {"a": ""}, [run_python("while True: pass")], seconds=1)["results"]
        assert "time limit" in result

        run = play_in(page, probes.FILES, [shell(probes.through_the_languages(server.url))])
        assert (run["results"], server.seen) == (["[]\n0000"], set())
        assert "caches" in readable_beside_the_keys(page, server.url)
        assert server.seen == probes.WAYS_OUT


@in_other_browsers
def test_pytest_runs_and_a_worker_of_the_frame_reaches_nothing(launch, app_url):
    with serving(probes.Witness) as server, launch() as driver:
        driver.get(app_url + "blank.html")
        page, server.seen = start_console(FirefoxPage(driver)), set()
        assert_pytest_runs(page)
        page.evaluate("() => caches.open('ours').then(() => null)")
        probe = f"({probes.IN_A_WORKER})({server.url!r})"
        names = "(async () => caches.keys())().catch(() => [])"
        boot = f"onmessage = async ({{ports}}) => ports[0].postMessage([await {probe}, await {names}])"
        readable = "caches" if launch is webkit else ""  # It gives the worker an empty store of its own.
        assert (page.evaluate(IN_THE_FRAME, boot), server.seen) == ([readable, []], set())


@in_other_browsers
def test_a_typescript_bug_goes_from_red_to_green(launch, app_url, mirror):
    files = {
        "package.json": '{"scripts": {"test": "vitest"}, "devDependencies": {"vitest": "3.2.4"}}',
        "add.ts": "export const add = (a: number, b: number) => a - b;\n",
        "add.test.ts": 'import { expect, test } from "vitest";\nimport { add } from "./add";\n'
        'test("adds", () => expect(add(2, 3)).toBe(5));\n',
    }
    with launch() as driver:
        driver.get(app_url + "blank.html")
        use_mirror(page := start_console(FirefoxPage(driver)), mirror.setting)
        box = Box(page, files)
        red = box.shell("npm test")
        assert red.failed and "expected -1 to be 5" in red.text
        green = box.shell("grep -rl 'a - b' . | xargs sed -i 's/a - b/a + b/' && npm test && git status -s")
        assert not green.failed and "1 passed" in green.text and " M add.ts" in green.text
        assert box.changes() == {"add.ts": "modified"}


def test_tests_run_from_a_site_under_a_sub_path_with_no_other_host(site, new_profile):
    profile = new_profile()
    asked = hosting.outside_requests(profile)
    with hosting.http_server(site.parent) as url, profile.visiting():
        assert_pytest_runs(hosting.visit(profile, f"{url}my%20project/index.html"))
    assert asked == []


def test_tests_run_from_a_bare_clone(clone, new_profile):
    profile = new_profile()
    asked = hosting.answer_from_local_copies(profile)
    with hosting.http_server(clone.parent) as url, profile.visiting():
        assert_pytest_runs(hosting.visit(profile, f"{url}tabloop/index.html"))
    assert any("pytest" in url for url in asked)
