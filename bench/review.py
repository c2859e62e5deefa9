"""The Changes panel at size: 500 edited files, and one file of 20,000 lines with 2,000 hunks.

Each time is set against that of a tenth of the size, from the same run. A task is timed as in main_thread.py.
"""

from statistics import median
from typing import NamedTuple

from playwright.sync_api import Page, sync_playwright

from bench.main_thread import LONG_TASK_MS, PATIENCE_MS, longest_task
from bench.report import Row, growth, under
from tests.chromium import launch_options, python, save_settings, served_app
from tests.standins.github import GitHub

ROUNDS = 5
OPEN = "(id) => openRun(id)"

STAGE = """
from tabloop import AgentLoopGitHub

agent = AgentLoopGitHub("Review", commit="review", toolboxes=())
await agent.add_files({files!r})
agent.id
"""
# Playwright's own searches would be the longest tasks, so the page works itself.
HELPERS = """() => {
    const agent = document.querySelector("tabloop-agent"), root = agent.shadowRoot;
    const frame = () => new Promise(requestAnimationFrame);
    const until = async (found) => { while (!found()) await frame(); return found(); };
    window.openRun = async (id) => {
        await agent.showRun();
        const began = performance.now();
        await agent.showRun(id);
        await until(() => root.querySelector(".files .line .accent"));
        return performance.now() - began;
    };
    window.readThrough = async () => {
        const body = root.querySelector(".panel-body");
        const more = () => [...body.querySelectorAll(".gap button")].at(-1);
        for (let frames = 0; frames < 300; frames++) {
            body.scrollTop += 400;
            if (frames % 10 === 0 && more()?.textContent === "Show more lines") more().click();
            await frame();
        }
        root.querySelector("[aria-label='File index']:not([hidden])")?.click();
        if (root.querySelector(".files").childElementCount > 1) {
            const {length} = root.querySelector(".files").children;
            (await until(() => root.querySelector("[role=listbox]")?.children[length - 1])).click();
            await until(() => root.querySelector(".files > :last-child .line"));
        }
    };
}"""


class _Times(NamedTuple):
    opening: float
    longest_task: float


def changes_panel() -> list[Row]:
    with GitHub() as github, served_app() as url, sync_playwright() as playwright:
        browser = playwright.chromium.launch(**launch_options())

        def measure(files: int, lines: int) -> _Times:
            with browser.new_page(viewport={"width": 1440, "height": 860}) as page:
                repo = github.create_repo(_sources(files, lines, "plain"), f"owner/of{files}by{lines}")
                page.goto(url + "blank.html")
                save_settings(page, {"github-fs-config": repo.config()})
                page.goto(url)
                return _measure(page, _sources(files, lines, "fancy"))

        sizes = {
            "500 edited files": (measure(500, 60), measure(50, 60)),
            "a file of 20,000 lines and 2,000 hunks": (measure(1, 20_000), measure(1, 2000)),
        }
    return [
        row
        for what, (large, small) in sizes.items()
        for row in (
            growth(f"Opening a run until its diff has colours, {what}", large.opening, small.opening, "ms"),
            under(
                f"Longest main-thread task, opening and scrolling {what} (a tenth of it)",
                large.longest_task,
                small.longest_task,
                "ms",
                LONG_TASK_MS,
            ),
        )
    ]


def _sources(files: int, lines: int, word: str) -> dict[str, str]:
    """Every tenth line holds `word`."""

    def source(file: int) -> str:
        words = (word if n % 10 == 5 else "same" for n in range(lines))
        return "".join(f"value_{n} = compute({file}, '{each}')\n" for n, each in enumerate(words))

    return {f"src/package{file % 20}/module{file}.py": source(file) for file in range(files)}


def _measure(page: Page, edited: dict[str, str]) -> _Times:
    page.set_default_timeout(PATIENCE_MS)
    run = python(page, STAGE.format(files=edited))
    page.evaluate(HELPERS)
    page.evaluate(OPEN, run)  # The first also loads the code, and works out the differences.
    opening = median(page.evaluate(OPEN, run) for _ in range(ROUNDS))
    read = "(id) => void openRun(id).then(readThrough).then(() => { window.isRead = true })"
    return _Times(opening, longest_task(page, lambda: page.evaluate(read, run), "window.isRead"))
