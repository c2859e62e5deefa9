"""The main flow outside Chromium, by WebDriver. `WEBKIT=1 xvfb-run pytest …` adds WebKitGTK."""

import os

import pytest
from selenium.webdriver import Keys
from selenium.webdriver.support.wait import WebDriverWait

from tests.chromium import save_settings
from tests.firefox import FirefoxPage, firefox
from tests.standins.model import Hold, action, answer
from tests.webkit import webkit

FIND = """
const [selector, text] = arguments;
const root = document.querySelector("tabloop-agent").shadowRoot;
const matches = (element) => element.textContent.includes(text) && element.getClientRects().length > 0;
return [...(root?.querySelectorAll(selector) ?? [])].find(matches);
"""


@pytest.mark.parametrize("launch", [firefox, webkit] if os.environ.get("WEBKIT") else [firefox])
def test_a_goal_is_streamed_reviewed_and_committed(launch, app_url, github, model_server):
    repo = github.create_repo({"greeting.txt": "Helo\n"})
    ending = Hold(answer("The greeting had one L too few, and now it has **two**."))
    model_server.script(action("fs_edit", path="greeting.txt", old="Helo", new="Hello"), ending)
    with launch() as driver:

        def shown(selector, text=""):
            wait = WebDriverWait(driver, 120)
            return wait.until(lambda _: driver.execute_script(FIND, selector, text), f"{selector}: {text}")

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
