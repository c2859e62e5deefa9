"""A first visit whose connection fails while the page is still loading."""

import pytest
from playwright.sync_api import expect

from tests.browser.screen import Screen, open_app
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


@pytest.mark.parametrize("arrives", [True, False])
def test_a_page_whose_script_is_late_says_so_and_what_was_typed_meanwhile_outlasts_a_reload(app, arrives):
    held = []
    app.context.route("**/static/app/main.js", lambda route: held.append(route), times=1)
    screen = Screen(page := app.tab())
    page.goto(app.app_url, wait_until="commit")
    screen.input.fill("Typed early")
    expect(page.get_by_text(STILL_LOADING)).to_be_visible()

    wait_until(page, lambda: held)
    if arrives:
        held[0].continue_()
        expect(screen.button("Run")).to_be_visible()
        expect(page.get_by_text(STILL_LOADING)).to_be_hidden()
    else:
        held[0].abort()
        page.wait_for_load_state()
        expect(page.get_by_text(STILL_LOADING)).to_be_visible()
    page.reload()
    expect(screen.button("Run")).to_be_visible()
    expect(screen.input).to_have_value("Typed early")


def test_the_providers_are_listed_once_python_has_started_at_the_second_try(new_profile, app_url):
    profile = new_profile()
    profile.context.route("**/py/sources.json", lambda route: route.abort())
    screen = Screen(page := profile.tab())
    page.goto(app_url)
    page.get_by_text("Other providers and models").click()
    expect(screen.button("Try again")).to_be_visible()
    expect(page.get_by_label("Provider")).to_be_disabled()
    profile.context.unroute("**/py/sources.json")
    screen.press("Try again")
    expect(page.get_by_label("Provider")).to_be_enabled()


def test_a_tab_or_the_settings_whose_script_is_cut_off_says_so(app, github):
    screen = open_app(app, config=github.create_repo({"a.txt": "one\n"}).config())
    page = screen.page
    for script in ("issues-panel", "preview/panel", "settings-dialog"):
        page.route(f"**/{script}.js", lambda route: route.abort())
    for name in ("Issues", "Preview"):
        page.get_by_role("tab", name=name).click()
        expect(page.get_by_role("tabpanel", name=name).get_by_role("alert")).to_contain_text("did not load")
    screen.press("Settings")
    expect(page.get_by_text("Settings did not load")).to_be_visible()


def test_the_download_for_work_offline_goes_on_when_the_network_is_back(new_profile):
    profile = new_profile()
    cut = []
    profile.context.route("**/github-fs-demo.html", lambda route: cut.append(route.abort()), times=1)
    with LocalApp(offline=True) as server, profile.visiting():
        page = profile.tab(size=(1440, 860))
        page.goto(server.url)
        wait_until(page, lambda: cut)
        installing = "async () => Boolean(await navigator.serviceWorker.getRegistration())"
        wait_until(page, lambda: not page.evaluate(installing))
        expect(page.locator("#release")).to_be_empty()

        profile.context.set_offline(True)
        profile.context.set_offline(False)
        expect(page.locator("#release")).to_have_text("Ready to work offline")
