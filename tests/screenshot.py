"""Redraws docs/screenshot.png, the app after its scripted demo: `python -m tests.screenshot`."""

from playwright.sync_api import sync_playwright

from tests.chromium import launch_options, served_app
from tests.support import ROOT

MAX_BYTES = 200_000

if __name__ == "__main__":
    with served_app() as url, sync_playwright() as playwright:
        page = playwright.chromium.launch(**launch_options()).new_page(
            viewport={"width": 1440, "height": 900}
        )
        page.set_default_timeout(300_000)
        page.goto(url)
        page.get_by_role("button", name="Watch the scripted demo").click()
        page.get_by_role("navigation").get_by_role("img", name="Done").wait_for()
        page.mouse.move(0, 0)
        image = page.screenshot()
    assert len(image) < MAX_BYTES, f"The screenshot has {len(image):,} bytes"
    (ROOT / "docs/screenshot.png").write_bytes(image)
