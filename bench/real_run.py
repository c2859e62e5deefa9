"""The whole product on real input: `python -m bench.real_run`.

In Chromium, through the pages, a real model works on a real project, which the GitHub stand-in serves from a
git repository. The page is reloaded in the middle of the run. It fails unless git shows the change.
"""

import argparse
import time
from contextlib import nullcontext

from playwright.sync_api import Page, expect, sync_playwright

from bench.real_model import MODELS, real_model
from bench.tasks.goals import Goal, read_tree
from bench.tasks.tuning import goals, project
from tests.browser.screen import Screen
from tests.chromium import launch_options, served_app
from tests.standins.github import GitHub

# One core can take minutes to read the first prompt.
PATIENCE_MS = 600_000


def finish_wizard(screen: Screen, config: dict[str, str], model: str, base_url: str) -> None:
    page = screen.page
    page.get_by_label("Where the files live").select_option("GitHub Enterprise")
    fill(page, "Server address", config["api_url"])
    fill(page, "Token", config["auth"])
    fill(page, "Repository", f"{config['owner']}/{config['repo']}")
    screen.press("Save repository")

    form = page.locator("#model model-form")
    form.get_by_label("Provider").select_option("OpenAI-compatible server")
    form.get_by_label("Base URL", exact=True).fill(base_url)
    if not MODELS[model].native_template:
        form.get_by_label("Tool calls").select_option("tags")
    screen.press("Test connection", form)
    expect(form.get_by_role("status")).to_contain_text("Connected")
    form.get_by_role("combobox", name="Model").fill(model)
    screen.press("Save model")

    page.get_by_text("Also try a real commit").click()
    screen.press("Make the two commits")
    expect(page.get_by_text("Write, read, search and delete all work.")).to_be_visible()


def fill(page: Page, label: str, text: str) -> None:
    page.get_by_label(label, exact=True).fill(text)


def reach_across_a_reload(screen: Screen, goal: Goal) -> None:
    screen.say(goal.text)
    expect(screen.transcript).to_contain_text("fs_")
    screen.page.reload()
    screen.wait_for("Interrupted")
    print("Reloaded after the first tool call. Resuming.", flush=True)
    screen.press("Resume")
    screen.wait_for("Done")
    screen.page.get_by_role("tab", name="Changes").click()
    screen.press("Commit")
    screen.page.get_by_role("tab", name="Conversation").click()
    expect(screen.transcript).to_contain_text("Committed")


def run(model: str, base_url: str, screenshot: str | None) -> None:
    tree, started = read_tree(project()), time.monotonic()
    goal = next(goal for goal in goals(tree) if goal.kind == "edit")
    expect.set_options(timeout=PATIENCE_MS)
    with GitHub() as github, served_app() as url, sync_playwright() as playwright:
        repository = github.create_repo(tree, f"owner/{project().name}")
        screen = Screen(playwright.chromium.launch(**launch_options()).new_page())
        screen.page.set_default_timeout(PATIENCE_MS)
        screen.page.goto(url + "github-fs-demo.html")
        try:
            finish_wizard(screen, repository.config(), model, base_url)
            print(f"Finished the wizard. The goal: {goal.text}", flush=True)
            reach_across_a_reload(screen, goal)
        finally:
            if screenshot:
                screen.page.screenshot(path=screenshot, full_page=True)
        print(screen.transcript.inner_text(), repository.git("log", "--patch", "-1"), sep="\n\n")
        if fault := goal.fault("", tree, repository.files()):
            raise SystemExit(f"The commit misses the goal: {fault}.")
    print(f"\nThe commit meets the goal, and no other file changed. {time.monotonic() - started:.0f} s.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.real_run", description=__doc__)
    parser.add_argument("name", nargs="?", choices=MODELS, default="smollm2")
    parser.add_argument("--base-url", help="where bench.real_model is serving; without it, it is started")
    parser.add_argument("--screenshot", metavar="PNG", help="keep a picture of the page as it ends")
    arguments = parser.parse_args()
    name, base_url = arguments.name, arguments.base_url
    with nullcontext({"base_url": base_url}) if base_url else real_model(name) as served:
        run(name, served["base_url"], arguments.screenshot)


if __name__ == "__main__":
    main()
