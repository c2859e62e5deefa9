"""The page's longest main-thread task in a long run and a huge diff: `python -m bench.main_thread [STEPS]`.

The figure is the task's CPU time in Chromium's own trace, so other work on the machine hardly moves it.
"""

import json
import sys
from collections.abc import Callable

from playwright.sync_api import Page, expect, sync_playwright

from bench.report import Row, table
from tests.chromium import launch_options, python, save_settings, served_app

LONG_TASK_MS = 50
PATIENCE_MS = 1_800_000

# Takes the demo's place. Each step streams a thought and reads; the last writes one file of 20,000 lines
# and as many small ones as there were steps.
LONG_SCRIPT = """
from tabloop.worker import scripts

act, thought = scripts._action, "<thought>Step %d: I will read `README.md` **again**.</thought>"
reads = [thought % n + act("fs_read", path="README.md", limit=n + 1) for n in range(STEPS - 2)]
lines = lambda count: "".join(f"value_{n} = compute({n})\\n" for n in range(count))
writes = [act("fs_write", path=f"src/{n:04}.py", content=lines(40)) for n in range(STEPS)]
huge = act("fs_write", path="huge.py", content=lines(20_000))
replies = [*reads, huge + "".join(writes), "<final_answer>The very end.</final_answer>"]
scripts._SCRIPTS["demo"] = [("", reply) for reply in replies]
scripts.SECONDS_PER_PIECE, scripts.PreparedModel.context_window = 0, 10**9
"""


def long_run(steps: int = 500) -> list[Row]:
    with served_app() as url, sync_playwright() as playwright:
        page = playwright.chromium.launch(**launch_options()).new_page(
            viewport={"width": 1440, "height": 860}
        )
        page.set_default_timeout(PATIENCE_MS)
        page.goto(url)
        save_settings(page, {"tabloop-preferences": {"maxSteps": steps}})
        python(page, f"STEPS = {steps}\n{LONG_SCRIPT}")
        demo = page.get_by_role("button", name="scripted demo").element_handle()
        streaming = _longest_task(page, demo.click, steps)
        address = page.url
        page.go_back()
        expect(page.locator(".welcome")).to_be_visible()
        opening = _longest_task(page, lambda: page.goto(address), steps)
    return [
        Row(f"Longest main-thread task, {what}", ms, LONG_TASK_MS, "ms", "< 1", ms < LONG_TASK_MS)
        for what, ms in [
            (f"streaming into a {steps}-step run", streaming),
            ("opening it and its diff", opening),
        ]
    ]


def _longest_task(page: Page, begin: Callable[[], object], steps: int) -> float:
    browser = page.context.browser
    assert browser
    browser.start_tracing(page=page, categories=["toplevel"])
    begin()
    # Playwright's own searches would be the longest tasks here, so this looks at two elements only.
    page.evaluate(
        """async (files) => {
            const root = document.querySelector("tabloop-agent").shadowRoot;
            const text = (selector) => root.querySelector(selector)?.lastElementChild?.textContent ?? "";
            while (!(text(".timeline").includes("The very end") && text(".tabs #tab-Changes") === files)) {
                await new Promise((resolve) => setTimeout(resolve, 500));
            }
            await new Promise((resolve) => setTimeout(resolve, 3000));
        }""",
        str(steps + 1),
    )
    events = json.loads(browser.stop_tracing())["traceEvents"]
    main = {(e["pid"], e["tid"]) for e in events if e.get("args", {}).get("name") == "CrRendererMain"}
    return float(max(e.get("tdur", 0) for e in events if (e["pid"], e["tid"]) in main) / 1000)


if __name__ == "__main__":
    print(table(long_run(*map(int, sys.argv[1:]))))
