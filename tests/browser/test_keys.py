"""Where the page keeps keys, and that a forgotten key is not used again."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.screen import PHONE, Screen, open_app
from tests.chromium import save_settings, wait_until
from tests.standins.model import KEY, Hold, action, answer

SHARED = "https://someone.github.io/tabloop/"


def test_forgetting_the_keys_ends_an_issues_step_and_neither_is_used_again(app, github, model_server):
    repo = github.create_repo({"a.txt": "one\n"})
    repo.add_issue("Look at it")
    model_server.script(hold := Hold(action("fs_list")), answer("A plan."))
    screen = open_app(app, model_server, repo.config())
    page, row = screen.page, screen.page.get_by_role("group", name="Issue 1", exact=True)
    page.get_by_role("tab", name="Issues").click()
    screen.press("Plan", row)
    wait_until(page, hold.reached.is_set)
    page.evaluate("import('./static/runtime/settings.js').then((settings) => settings.forgetSettings())")
    page.evaluate("import('./static/runtime/bridge.js').then(({call}) => call('setup.providers'))")
    before = len(github.requests)
    hold.release.set()
    # The step has ended once its lock is free.
    wait_until(page, lambda: "issues/" not in page.evaluate("navigator.locks.query().then(JSON.stringify)"))
    # The panel reads the issue again when the step ends, as anyone may.
    with_token = [request for request in github.requests[before:] if request.token]
    assert (len(model_server.requests), with_token) == (1, [])

    page.get_by_role("button", name="Settings").click()
    form = page.get_by_role("dialog").locator("model-form")
    form.get_by_label("Provider").select_option("openai-chat")
    form.get_by_label("Base URL").fill(model_server.settings()["base_url"])
    form.get_by_label("API key").fill(KEY)
    form.get_by_label("Price").fill("3, 15")
    form.get_by_role("button", name="Save model").click()
    expect(form).to_contain_text("Saved. The agent will use")
    assert '"price":"3,15"' in page.evaluate("localStorage['tabloop-model']")


def test_on_a_shared_origin_a_new_key_is_the_tabs_alone_unless_it_is_to_be_remembered(new_profile, app_url):
    def serve(route):
        if route.request.url.endswith("/v1/models"):
            return route.fulfill(json={"data": [{"id": "small"}]})
        if not route.request.url.startswith(SHARED):
            return route.abort()
        return route.fulfill(response=route.fetch(url=route.request.url.replace(SHARED, app_url)))

    profile = new_profile()
    profile.context.route("**/*", serve)
    page = profile.tab()
    page.goto(SHARED)
    page.get_by_role("button", name="Settings").click()
    form = page.get_by_role("dialog").locator("model-form")
    key, remember = form.get_by_label("API key"), form.get_by_label("Remember")
    expect(key).to_have_attribute("autocomplete", "current-password")
    form.get_by_label("Provider").select_option("openai-chat")
    form.get_by_label("Base URL").fill(f"{SHARED}v1")

    def save():
        """Whether other pages can read the key, and whether this tab has it."""
        form.get_by_role("button", name="Save model").click()
        expect(form).to_contain_text("Saved. The agent will use")
        ours = page.evaluate(
            "import('./static/runtime/settings.js').then((s) => s.readSetting('tabloop-model'))"
        )
        return KEY in page.evaluate("JSON.stringify(localStorage)"), KEY in ours["api_key"]

    key.fill(KEY)
    assert save() == (False, True)
    remember.check()
    assert save() == (True, True)
    form.get_by_label("Price").fill("1,2")
    assert save() == (True, True)
    key.fill(f"{KEY}-new")
    expect(remember).not_to_be_checked()
    assert save() == (False, True)
    Screen(page).forget_keys()
    assert KEY not in page.evaluate("JSON.stringify(sessionStorage)")


@pytest.mark.parametrize("path", ["index.html", "github-fs-demo.html"])
def test_keys_are_forgotten_only_after_a_deliberate_second_press(app, model_server, path):
    screen = open_app(app, model_server, path=path, size=PHONE)
    page = screen.page
    if path == "index.html":
        screen.press("Settings")
    screen.press("Forget all keys")
    question = page.get_by_role("dialog", name="Forget all keys?")
    expect(screen.button("Cancel", question)).to_be_focused()
    assert screen.violations() == []
    page.keyboard.press("Escape")
    expect(question).to_have_count(0)
    assert KEY in page.evaluate("JSON.stringify(localStorage)")

    # The second click of a double click, which lands on the answer that has appeared under it.
    screen.press("Forget all keys")
    box = screen.button("Forget", question).bounding_box()
    page.mouse.move(box["x"] + 5, box["y"] + 5)
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    screen.press("Cancel", question)
    assert KEY in page.evaluate("JSON.stringify(localStorage)")

    screen.forget_keys()
    assert page.evaluate("localStorage.length") == 0
    page.keyboard.press("Control+k")
    assert screen.dialog.count() == (path == "index.html")
    page.get_by_label("API key" if path == "index.html" else "Token").filter(visible=True).last.fill("new")
    expect(page.get_by_text("are forgotten")).to_have_count(0)


def test_a_run_whose_model_is_forgotten_asks_for_one_and_names_no_other(app, model_server):
    model_server.script(hold := Hold(action("fs_list")), answer("Went on."))
    screen = open_app(app, model_server)
    screen.say("Look around")
    wait_until(screen.page, hold.reached.is_set)
    screen.press("Settings")
    screen.forget_keys()
    screen.press("Close", screen.dialog)
    hold.release.set()
    expect(screen.transcript).to_contain_text("No model is saved")
    expect(screen.transcript).not_to_contain_text(re.compile("gemini", re.I))

    save_settings(screen.page, {"tabloop-model": model_server.settings()})
    screen.page.reload()
    screen.press("Resume")
    expect(screen.transcript).to_contain_text("Went on.")


def test_the_model_form_follows_what_another_tab_forgets_and_saves(app, model_server):
    def filled_in(screen):
        form = screen.dialog.locator("model-form")
        form.get_by_label("Provider").select_option("openai-chat")
        form.get_by_label("Base URL").fill(model_server.settings()["base_url"])
        form.get_by_label("API key").fill(KEY)
        return form

    one, other = open_app(app), open_app(app)
    for screen in (one, other):
        screen.press("Settings")
    form = filled_in(one)
    other.forget_keys()
    expect(form.get_by_label("API key")).to_have_value("")

    one.press("Test connection", filled_in(one))
    expect(form).to_contain_text("Connected.")
    other.press("Save model", filled_in(other))
    expect(other.dialog).to_contain_text("Saved. The agent will use")
    expect(form).not_to_contain_text("Connected.")
