"""The app on a phone's touch screen."""

from playwright.sync_api import expect

from tests.browser.screen import PHONE, open_app
from tests.standins.model import action, answer


def test_a_pasted_issue_has_buttons_for_a_finger_and_leaves_no_run_asking_to_be_seen(
    app, github, model_server
):
    repo = github.create_repo({"greeting.txt": "Helo\n"})
    repo.add_issue("Fix the greeting")
    edit = action("fs_edit", path="greeting.txt", old="Helo", new="Hello")
    model_server.script(answer("1. Add an L."), edit, answer("Mended."))
    screen = open_app(app, model_server, repo.config(), size=PHONE)
    page = screen.page
    app.context.new_cdp_session(page).send("Emulation.setTouchEmulationEnabled", {"enabled": True})
    expect(page.get_by_text("To work on an issue, paste its address.")).to_be_visible()
    screen.input.fill(f"{repo.url}/issues/1")
    screen.press("Run")
    expect(screen.button("Hide the plan")).to_be_visible()
    for name in ("Implement", "Past runs"):
        box = screen.button(name).bounding_box()
        assert min(box["width"], box["height"]) >= 40

    screen.press("Implement")
    screen.press("Review the changes")
    expect(screen.changes).to_contain_text("+Hello")
    expect(page).to_have_title("(1) #1: Fix the greeting · tabloop")
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE[0]
