"""The page's longest main-thread task in a long run, a huge diff and a huge folder.

The figure is the task's CPU time in Chromium's own trace, so other work on the machine hardly moves it.
"""

import json
from collections.abc import Callable

from playwright.sync_api import Page, expect, sync_playwright

from bench.report import Row, under
from tests.chromium import launch_options, python, save_settings, served_app, start_console
from tests.standins.github import GitHub
from tests.standins.github.bare import BareRepo

LONG_TASK_MS = 50
PATIENCE_MS = 1_800_000

# Takes the demo's place. Each step streams a thought and reads; the last writes one file of 20,000 lines
# and 499 small ones, which is as many calls as a reply may hold.
LONG_SCRIPT = """
from tabloop.worker import demo

act, thought = demo._action, "<thought>Step %d: I will read `README.md` **again**.</thought>"
reads = [thought % n + act("fs_read", path="README.md", limit=n + 1) for n in range(STEPS - 2)]
lines = lambda count: "".join(f"value_{n} = compute({n})\\n" for n in range(count))
writes = [act("fs_write", path=f"src/{n:04}.py", content=lines(40)) for n in range(499)]
huge = act("fs_write", path="huge.py", content=lines(20_000))
replies = [*reads, huge + "".join(writes), "<final_answer>The very end.</final_answer>"]
demo._SCRIPT = [("", reply) for reply in replies]
demo.CHARS_PER_PIECE, demo.SECONDS_PER_PIECE, demo.DemoModel.context_window = 48, 0, 10**9
"""
RUN_IS_SHOWN = """() => {
    const root = document.querySelector("tabloop-agent").shadowRoot;
    const text = (selector) => root.querySelector(selector)?.lastElementChild?.textContent ?? "";
    return text(".steps > .items").includes("The very end") && text(".tabs #tab-Changes") === "500";
}"""
FOLDER_IS_SHOWN = (
    """() => document.querySelector("github-explorer")?.shadowRoot?.textContent.includes("file0")"""
)
ADD_EXPLORER = """async () => {
    await import("./static/components/github-explorer.js");
    document.body.append(document.createElement("github-explorer"));
}"""


def longest_tasks() -> list[Row]:
    return _rows(500, 50_000)


def longest_tasks_tenfold() -> list[Row]:
    return _rows(5000, 500_000)


def _rows(steps: int, files: int) -> list[Row]:
    with served_app() as url, sync_playwright() as playwright:
        browser = playwright.chromium.launch(**launch_options())
        pages = [browser.new_page(viewport={"width": 1440, "height": 860}) for _ in range(2)]
        times = [*_long_run(pages[0], url, steps), _huge_folder(pages[1], url, files)]
    run = f"a {steps:,}-step run"
    whats = (f"streaming into {run}", f"opening {run} and its diff", f"opening {files:,} files")
    return [
        under(f"Longest main-thread task, {what}", ms, None, "ms", LONG_TASK_MS)
        for what, ms in zip(whats, times, strict=True)
    ]


def _long_run(page: Page, url: str, steps: int) -> tuple[float, float]:
    with page:
        page.set_default_timeout(PATIENCE_MS)
        page.goto(url)
        save_settings(page, {"tabloop-preferences": {"maxSteps": steps}})
        python(page, f"STEPS = {steps}\n{LONG_SCRIPT}")
        demo = page.get_by_role("button", name="scripted demo").element_handle()
        streaming = longest_task(page, demo.click, RUN_IS_SHOWN)
        address = page.url
        page.go_back()
        expect(page.locator(".welcome")).to_be_visible()
        return streaming, longest_task(page, lambda: page.goto(address), RUN_IS_SHOWN)


def _huge_folder(page: Page, url: str, count: int) -> float:
    with GitHub() as github:
        github.largest_tree = count
        repo = github.create_repo()
        _commit_empty_files(repo, count)
        page.goto(url + "blank.html")
        save_settings(page, {"github-fs-config": repo.config()})
        start_console(page)
        return longest_task(page, lambda: page.evaluate(ADD_EXPLORER), FOLDER_IS_SHOWN)


def _commit_empty_files(repo: BareRepo, count: int) -> None:
    """Not by `push`: fast-import searches the whole folder for each file that it adds."""
    blob = repo.git_bytes("hash-object", "-w", "--stdin", input=b"").strip()
    listing = b"".join(b"100644 blob %s\tfile%d.txt\n" % (blob, n) for n in range(count))
    tree = repo.git_bytes("mktree", input=listing).decode().strip()
    author = ("-c", "user.name=owner", "-c", "user.email=owner@example.test")
    repo.git("update-ref", "refs/heads/main", repo.git(*author, "commit-tree", tree, "-m", "First commit"))


def longest_task(page: Page, begin: Callable[[], object], done: str) -> float:
    """In milliseconds of CPU, from `begin` until a little after the script `done` gives true."""
    browser = page.context.browser
    browser.start_tracing(page=page, categories=["toplevel"])
    begin()
    # Playwright's own searches would be the longest tasks here, so `done` looks at little, and seldom.
    for _ in range(PATIENCE_MS // 1000):
        page.wait_for_timeout(1000)
        if page.evaluate(done):
            break
    else:
        raise TimeoutError(f"Never true: {done}")
    page.wait_for_timeout(3000)
    events = json.loads(browser.stop_tracing())["traceEvents"]
    main = {(e["pid"], e["tid"]) for e in events if e.get("args", {}).get("name") == "CrRendererMain"}
    return max(e.get("tdur", 0) for e in events if (e["pid"], e["tid"]) in main) / 1000
