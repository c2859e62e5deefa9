"""From pressing Send on a follow-up until the model has the request, with and without a delay to GitHub."""

import time
from statistics import median
from typing import Any

from playwright.sync_api import expect, sync_playwright

from bench.main_thread import PATIENCE_MS
from bench.report import Row, under
from tests.browser.screen import Screen
from tests.chromium import launch_options, save_settings, served_app, wait_until
from tests.standins.github import GitHub
from tests.standins.model import ModelServer, action, answer, model_server

DELAY_SECONDS = 0.1
QUIET_SECONDS = 1.0
ROUNDS = 9

NOTE_PRESS = "addEventListener('keydown', () => { window.pressedAt = Date.now() / 1000 }, true)"


class _Sender:
    """Sends follow-ups, and notes when each request to GitHub began and ended."""

    def __init__(self, screen: Screen, github: GitHub, model: ModelServer) -> None:
        self.screen, self.github, self.model = screen, github, model
        self._spans: list[tuple[float, float]] = []
        self._sent = 0
        # A request reaches `before` once it has been delayed.
        began: dict[int, float] = {}
        github.before.append(lambda request: began.update({id(request): time.time() - github.latency}))
        github.after.append(lambda request: self._spans.append((began[id(request)], time.time())))
        screen.page.evaluate(NOTE_PRESS)

    def rows(self, where: str) -> list[Row]:
        pairs = [(self._send(DELAY_SECONDS), self._send(0)) for _ in range(ROUNDS)]
        added = median(delayed[0] - prompt[0] for delayed, prompt in pairs)
        serial = max(delayed[1] for delayed, _ in pairs)
        what = f"Send on a follow-up {where}, until the model is asked"
        return [
            under(f"{what}: time added by 100 ms to GitHub", added / DELAY_SECONDS, None, "round trips", 1),
            under(f"{what}: GitHub requests in a row", serial, None, "", 1),
        ]

    def _send(self, delay: float) -> tuple[float, int]:
        """The seconds until the model is asked, and the longest chain of requests in them."""
        page, asked = self.screen.page, list[float]()
        self._sent += 1

        def respond(_: Any) -> str:
            asked.append(time.time())
            return answer(f"Reply {self._sent}.")

        page.wait_for_timeout(QUIET_SECONDS * 1000)
        wait_until(page, lambda: time.time() > self._spans[-1][1] + QUIET_SECONDS)
        self.model.respond, self.github.latency = respond, delay
        self.screen.say("Go on")
        while not asked:  # Looking at the page would take time from it.
            time.sleep(0.05)
        expect(self.screen.transcript).to_contain_text(f"Reply {self._sent}.")
        self.screen.wait_for("Done")
        reached = pressed = page.evaluate("pressedAt")
        serial = 0
        for began, ended in sorted(self._spans, key=lambda span: span[1]):
            if reached <= began and ended <= asked[0]:
                serial, reached = serial + 1, ended
        return asked[0] - pressed, serial


def sending_a_follow_up() -> list[Row]:
    with GitHub() as github, model_server() as model, served_app() as url, sync_playwright() as playwright:
        expect.set_options(timeout=PATIENCE_MS)
        files = {f"package{n % 20}/module{n}.py": f"value = {n}\n" for n in range(500)}
        repo = github.create_repo(files | {"AGENTS.md": "Be brief.\n"})
        with playwright.chromium.launch(**launch_options()) as browser:
            page = browser.new_page(viewport={"width": 1440, "height": 860})
            page.set_default_timeout(PATIENCE_MS)
            page.goto(url + "blank.html")
            save_settings(page, {"github-fs-config": repo.config(), "tabloop-model": model.settings()})
            page.goto(url)
            sender = _Sender(screen := Screen(page), github, model)
            model.script(action("fs_write", path="new.py", content="new = 1\n"), answer("Wrote it."))
            screen.finish("Write new.py", "Wrote it.")
            rows = sender.rows("with a staged change")
            page.get_by_label("New branch and pull request").check()
            screen.press("Open pull request")
            expect(screen.transcript.get_by_role("link", name="pull request #1")).to_be_visible()
            return rows + sender.rows("with an open pull request")
