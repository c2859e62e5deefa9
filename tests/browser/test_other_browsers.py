"""The main flow outside Chromium, by WebDriver. `WEBKIT=1 xvfb-run pytest …` adds WebKitGTK."""

import os
from functools import partial

import pytest
from selenium.webdriver import Keys
from selenium.webdriver.support.wait import WebDriverWait

from tests.chromium import LocalApp, save_settings
from tests.firefox import FirefoxPage, firefox
from tests.standins.model import Hold, action, answer
from tests.support import until
from tests.webkit import webkit

FIND = """
const [selector, text] = arguments;
const root = document.querySelector("tabloop-agent").shadowRoot;
const matches = (element) => element.textContent.includes(text) && element.getClientRects().length > 0;
return [...(root?.querySelectorAll(selector) ?? [])].find(matches);
"""


in_each = pytest.mark.parametrize("launch", [firefox, webkit] if os.environ.get("WEBKIT") else [firefox])


def find(driver, selector, text=""):
    wait = WebDriverWait(driver, 120)
    return wait.until(lambda _: driver.execute_script(FIND, selector, text), f"{selector}: {text}")


@in_each
def test_a_goal_is_streamed_reviewed_and_committed(launch, app_url, github, model_server):
    repo = github.create_repo({"greeting.txt": "Helo\n"})
    ending = Hold(answer("The greeting had one L too few, and now it has **two**."))
    model_server.script(action("fs_edit", path="greeting.txt", old="Helo", new="Hello"), ending)
    with launch() as driver:
        shown = partial(find, driver)
        driver.set_window_size(1440, 900)
        driver.get(app_url + "blank.html")
        settings = {"github-fs-config": repo.config(), "tabloop-model": model_server.settings()}
        save_settings(FirefoxPage(driver), settings)
        driver.get(app_url)
        shown(".composer textarea").send_keys("Mend the greeting", Keys.ENTER)
        shown(".step", "The greeting")
        shown(".state button", "Stop")
        ending.release.set()
        shown(".state", "Done")
        shown(".step strong", "two")

        shown(".state button", "Review 1 file").click()
        shown(".line.removed", "Helo")
        shown(".line.added", "Hello")
        assert len(repo.messages()) == 1
        shown(".commit-form button", "Commit").click()
        shown(".note", "Committed")
    assert (repo.messages()[0], repo.files()) == (
        "The greeting had one L too few, and now it has two",
        {"greeting.txt": b"Hello\n"},
    )


@in_each
def test_with_the_site_gone_the_page_starts_from_its_snapshot_and_runs_commands(launch, model_server):
    model_server.script(
        action("shell", command="python -c 'print(6 * 7)' | tee index.html"),
        action("preview", script="origin + document.body.textContent"),
        answer("It works."),
    )
    mark = "return tabloop.runPython('import tabloop.hosts.browser.page as p; p._MARKER')"
    with launch() as driver:
        driver.set_window_size(1440, 900)
        with LocalApp(offline=True) as server:
            driver.get(server.url + "blank.html")
            save_settings(FirefoxPage(driver), {"tabloop-model": model_server.settings()})
            driver.get(server.url)
            until(lambda: driver.execute_script("return document.getElementById('release').textContent"))
            until(lambda: driver.execute_script("return caches.match('snapshot').then(Boolean)"))
        marks = set()
        for _ in range(2):
            driver.get(server.url)  # WebDriver's `refresh` bypasses service workers.
            find(driver, ".composer textarea")
            marks.add(driver.execute_script(mark))
        assert len(marks) == 1
        find(driver, ".composer textarea").send_keys("Try it", Keys.ENTER)
        find(driver, ".step", "It works.")
    shell, preview = (str(request.body["messages"][-2:]) for request in model_server.requests[1:])
    assert "'content': '42" in shell
    assert "null42" in preview
