"""A first visit whose connection fails while the page is still loading."""

from playwright.sync_api import expect

from tests.browser.screen import Screen
from tests.chromium import LocalApp, save_settings, wait_until
from tests.standins.model import answer

STILL_LOADING = "Still loading. If this lasts, check the network and reload."


def test_after_a_failed_start_trying_again_brings_up_the_whole_app(new_profile, model_server):
    model_server.script(answer("Hello."))
    profile = new_profile()
    with LocalApp(offline=True) as server, profile.visiting():
        screen = Screen(page := profile.tab(size=(1440, 860)))
        page.goto(server.url + "blank.html")
        save_settings(page, {"tabloop-model": model_server.settings()})
        late = ["**/py/sources.json", "**/github-explorer.js"]
        for pattern in late:
            profile.context.route(pattern, lambda route: route.abort())
        page.goto(server.url)
        expect(screen.button("Try again")).to_be_visible()
        screen.say("Say hello")
        expect(screen.input).to_have_value("Say hello")
        errors = page.get_by_text("Python could not start").filter(visible=True)
        expect(errors).to_have_count(3)  # The start's, the goal's and the list's.

        for pattern in late:
            profile.context.unroute(pattern)
        screen.press("Try again")
        expect(page.get_by_role("treeitem").first).to_be_visible()
        expect(errors).to_have_count(0)
        expect(page.locator("#release")).to_have_text("Ready to work offline")
        screen.press("Run")
        screen.wait_for("Done")


def test_a_page_whose_script_is_late_says_so_and_what_was_typed_meanwhile_outlasts_a_reload(app):
    held = []
    app.context.route("**/static/app/main.js", lambda route: held.append(route), times=1)
    screen = Screen(page := app.tab())
    page.goto(app.app_url, wait_until="commit")
    screen.input.fill("Typed early")
    expect(page.get_by_text(STILL_LOADING)).to_be_visible()

    wait_until(page, lambda: held)
    held[0].continue_()
    expect(screen.button("Run")).to_be_visible()
    expect(page.get_by_text(STILL_LOADING)).to_be_hidden()
    page.reload()
    expect(screen.button("Run")).to_be_visible()
    expect(screen.input).to_have_value("Typed early")
