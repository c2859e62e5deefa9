"""Redraws docs/screenshot.png: `python -m tests.screenshot`.

It shows an issue that was pasted, fixed and tested, and is about to become a pull request. GitHub and the
model are stand-ins. The tools, the sandbox and pytest are real.
"""

from playwright.sync_api import expect, sync_playwright

from tests.browser.screen import Screen
from tests.chromium import launch_options, save_settings, served_app
from tests.standins.github import GitHub
from tests.standins.model import action, answer, model_server
from tests.support import ROOT

MAX_BYTES = 200_000
MILLISECONDS = 300_000

FILES = {
    "shop/__init__.py": "",
    "shop/cart.py": (
        "def total(prices, discount=0):\n"
        '    """The sum, less a discount in percent."""\n'
        "    return sum(prices) - discount\n"
    ),
    "tests/test_cart.py": (
        "from shop.cart import total\n\n\ndef test_sum():\n    assert total([10, 20]) == 30\n"
    ),
}
NEW_TEST = "\n\ndef test_discount():\n    assert total([50, 150], discount=10) == 180\n"
FIX = "sum(prices) * (100 - discount) / 100"
REPLIES = (
    answer("1. Add a test that fails.\n2. Take the discount as a percentage."),
    action("fs_read", path="shop/cart.py")
    + action("fs_edit", path="tests/test_cart.py", old="== 30\n", new=f"== 30\n{NEW_TEST}")
    + action("run_tests"),
    action("fs_edit", path="shop/cart.py", old="sum(prices) - discount", new=FIX) + action("run_tests"),
    action("propose", title="Take discounts as a percentage", body="They were subtracted as an amount."),
    answer("`total` subtracted the discount as an amount. It is now a percentage, and the new test passes."),
)


def work_on_an_issue(page, url, github, model):
    repo = github.create_repo(FILES, "owner/shop")
    number = repo.add_issue("A 10% discount takes off $10", "A cart of $200 comes to $190, not $180.")
    model.script(*REPLIES)
    page.goto(url + "blank.html")
    save_settings(page, {"github-fs-config": repo.config(), "tabloop-model": model.settings(name="scripted")})
    page.goto(url)
    screen = Screen(page)
    screen.say(f"{repo.url}/issues/{number}")
    screen.press("Implement")
    screen.press("Review the changes")
    expect(screen.changes).to_contain_text("Tests passed")
    expect(screen.changes.locator(".line .danger").first).to_be_visible()  # The colours have come.
    expect(screen.button("Open pull request")).to_be_enabled()


if __name__ == "__main__":
    expect.set_options(timeout=MILLISECONDS)
    with served_app() as url, GitHub() as github, model_server() as model, sync_playwright() as playwright:
        page = playwright.chromium.launch(**launch_options()).new_page(
            viewport={"width": 1360, "height": 760}
        )
        page.set_default_timeout(MILLISECONDS)
        work_on_an_issue(page, url, github, model)
        page.mouse.move(0, 0)
        image = page.screenshot()
    assert len(image) < MAX_BYTES, f"The screenshot has {len(image):,} bytes"
    (ROOT / "docs/screenshot.png").write_bytes(image)
