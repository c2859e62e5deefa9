"""A search of the web on the page: the question, the sources and the cost."""

import pytest
from playwright.sync_api import expect

from tests.browser.screen import DESKTOP, PHONE, Screen
from tests.standins.model import Found, action, answer

MARKUP = "<img src=x onerror=alert(1)> **Release** notes"
PAGES = [
    ("javascript:alert(1)", "Not a page"),
    (f"https://blog.example/{'long' * 40}", ""),
    ("https://docs.example/4.2", MARKUP),
]


@pytest.mark.parametrize("size", [DESKTOP, PHONE])
def test_a_search_asks_first_and_shows_its_sources_and_cost_also_after_a_reload(model_server, app, size):
    model_server.script(
        action("web_search", query="newest release"), Found(pages=PAGES), answer("It is 4.2.")
    )
    model = model_server.settings("gemini", "gemini-flash-latest") | {"price": "0,0"}
    screen = Screen(app.open("index.html", settings={"tabloop-model": model}, size=size))
    screen.say("Which release is the newest?")
    expect(screen.transcript).to_contain_text("which charges for it")
    assert len(model_server.requests) == 1
    screen.press("Allow once")
    screen.wait_for("Done")
    screen.page.reload()

    sources = screen.transcript.get_by_role("list", name="Sources").get_by_role("link")
    expect(sources).to_have_text([MARKUP, PAGES[1][0]])
    expect(sources.first).to_have_attribute("href", "https://docs.example/4.2")
    expect(screen.transcript.get_by_role("link", name="newest release")).to_have_attribute(
        "href", "https://www.google.com/search?q=newest+release"
    )
    expect(screen.transcript.locator(".findings")).to_contain_text("$0.01")
    expect(screen.page.locator(".totals")).to_contain_text("$0.01")
    assert screen.page.evaluate("document.documentElement.scrollWidth") == size[0]
    assert screen.violations() == []
