"""Several repositories and providers: the switcher, and the tokens and keys that are kept for it."""

import json
import re

from playwright.sync_api import expect

from tests.browser.screen import DESKTOP, KEYBOARD_UP, SIDEWAYS, Screen, open_app
from tests.browser.test_places import save_in_files
from tests.standins import model
from tests.standins.github import GitHub
from tests.standins.model import KEY, Hold, action, answer
from tests.support import ROOT

SHARED = "https://someone.github.io/tabloop/"


def stored(page, key):
    return page.evaluate("(key) => JSON.parse(localStorage.getItem(key))", key)


def switch(screen, text):
    screen.page.keyboard.press("Control+k")
    screen.dialog.get_by_role("textbox").fill(text)
    screen.page.keyboard.press("Enter")


def add_token(screen, token):
    form = screen.dialog.locator("repository-form")
    form.get_by_label("Token", exact=True).fill(token)
    screen.press("Save repository")
    expect(form.get_by_role("status")).to_contain_text("Saved.")
    screen.press("Close")


def fits(screen, control):
    """Whether it can be scrolled wholly into the window, with nothing over it."""
    control.click(trial=True)
    box, size = control.bounding_box(), screen.page.viewport_size
    return 0 <= box["y"] <= size["height"] - box["height"] and 0 <= box["x"] <= size["width"] - box["width"]


def test_settings_of_the_first_release_carry_over_to_a_day_in_two_repositories(app, github, model_server):
    rocket = github.create_repo({"a.txt": "A"}, "acme/rocket", private=True)
    rocket.push({"next.txt": "N"}, branch="next")
    github.create_repo({"c.txt": "C"}, "acme/capsule", private=True)
    site = github.create_repo({"b.txt": "B"}, "me/site", private=True)
    acme, mine = github.fine_grained_token("acme"), github.fine_grained_token("me")
    sample = (ROOT / "tests/samples/settings-1.json").read_text()
    for name, value in {
        "TOKEN": acme,
        "KEY": KEY,
        "FORGE": github.url,
        "MODEL_SERVER": model_server.url,
    }.items():
        sample = sample.replace(f"SAMPLE_{name}", value)
    model_server.script(late := Hold(action("fs_write", path="one.txt", content="1")), answer("Wrote one."))
    screen = Screen(app.open("index.html", settings=json.loads(sample), size=DESKTOP))
    page, dialog, header = screen.page, screen.dialog, screen.page.get_by_role("banner")
    screen.say("Write one. The search key is planted-mcp-key-0123")
    expect(page).to_have_url(re.compile("#run="))
    run = page.url

    switch(screen, "me/site")
    expect(dialog.get_by_role("alert")).to_contain_text("could not find me/site")
    assert screen.violations() == []
    screen.press("Add a token")
    add_token(screen, mine)
    assert stored(page, "github-fs-config") == site.config(None, auth=mine, branch="main")
    late.release.set()
    screen.wait_for("Done")
    assert "planted-mcp-key" not in model_server.requests[0].last

    page.reload()
    page.get_by_label("New branch and pull request").check()
    page.get_by_label("New branch", exact=True).fill("idea")
    screen.press("Open pull request")
    expect(screen.pull).to_contain_text("#1")
    expect(header).to_contain_text("idea")
    assert "one.txt" in rocket.files("idea") and list(rocket.pulls) == [1]

    del github.tokens[acme]
    model_server.script(action("fs_write", path="two.txt", content="2"), answer("Wrote two."))
    screen.say("Write two")
    screen.press("Open the settings")
    expect(dialog.get_by_role("combobox", name="Repository", exact=True)).to_have_value("acme/rocket")
    add_token(screen, acme := github.fine_grained_token("acme", issues="read"))
    screen.press("Resume")
    screen.wait_for("Done")
    screen.press("Commit to pull request #1")
    expect(screen.button("Undo")).to_have_count(2)
    assert "two.txt" in rocket.files("idea")

    other = Screen(app.open("index.html", size=KEYBOARD_UP, dark=True))
    other.page.get_by_role("banner").get_by_role("button", name="acme/rocket").click()
    expect(other.dialog.get_by_role("button", name="acme/capsule")).to_be_attached()
    assert fits(other, other.button("Connect a repository…")) and other.violations() == []
    other.page.keyboard.press("Enter")  # the one before
    expect(other.page.get_by_role("banner")).to_contain_text("me/site")
    assert stored(page, "github-fs-config")["auth"] == mine
    page.goto(run.partition("#")[0])
    expect(header).to_contain_text("acme/rocket")
    assert page.evaluate("tabloop.loadGitHubFSConfig().auth") == acme

    switch(screen, "next")
    expect(header).to_contain_text("next")
    switch(screen, "caps")
    expect(header).to_contain_text("acme/capsule")
    switch(screen, "workspace")
    expect(header).to_contain_text("Browser workspace")
    assert stored(page, "github-fs-config") is None
    expect(other.page.get_by_role("banner")).to_contain_text("me/site")
    page.keyboard.press("Control+k")
    screen.press("Forget acme/capsule")
    screen.press("Forget me/site")
    expect(screen.button("Forget acme/capsule")).to_be_hidden()
    dialog.get_by_role("textbox").press("ArrowDown")
    page.keyboard.type("rock")
    page.keyboard.press("Enter")
    expect(header).to_contain_text("acme/rocketnext")
    assert other.page.evaluate("tabloop.loadGitHubFSConfig().auth") == mine
    by_a_program = other.page.evaluate(
        "(text) => (localStorage['github-fs-config'] = text, tabloop.loadGitHubFSConfig())",
        '{"repo": "some/other"}',
    )
    assert by_a_program == {"repo": "some/other"}

    writes = [request for request in github.requests if request.method != "GET" and request.repo]
    assert all(request.token.login == request.repo.owner for request in writes if request.status < 300)
    screen.press("Settings")
    screen.forget_keys()
    expect(other.page.get_by_role("banner")).to_contain_text("Browser workspace")
    assert page.evaluate("localStorage.length") == 0


def test_what_is_typed_right_after_the_shortcut_goes_to_the_switcher(app, github, model_server):
    github.create_repo({"b.txt": "B"}, "owner/site")
    screen = open_app(app, model_server, github.create_repo({"a.txt": "A"}).config())
    screen.input.fill("Half a goal")
    held = []
    screen.page.route("**/static/app/*.js", lambda route: held.append(route))
    screen.page.keyboard.press("Control+k")
    screen.page.keyboard.type("owner/site\n")
    assert screen.input.input_value() == "Half a goal"
    for route in held:
        route.continue_()
    screen.page.unroute_all()
    expect(screen.page.get_by_role("banner")).to_contain_text("owner/site")
    assert model_server.requests == []


def test_a_run_goes_on_by_way_of_its_fork_after_a_switch_to_another_server(app, github, model_server):
    repo = github.create_repo({"a.txt": "A"})
    model_server.script(action("fs_write", path="one.txt", content="1"), answer("Wrote one."))
    model_server.script(action("fs_write", path="two.txt", content="2"), answer("Wrote two."))
    github.fail("GET", "^/repos/owner/project$", 403, times=100, message="Forbidden")
    screen = open_app(app, model_server, repo.config("stranger"))
    page, header = screen.page, screen.page.get_by_role("banner")
    screen.say("Write one")
    screen.wait_for("Failed")
    expect(header).to_contain_text("owner/project")
    expect(header).not_to_contain_text("main")
    github.mend()
    screen.press("Resume")
    screen.wait_for("Done")

    with GitHub() as second, app.visiting():
        elsewhere = second.create_repo({"b.txt": "B"}, "stranger/project")
        page.evaluate("(config) => tabloop.saveGitHubFSConfig(config)", elsewhere.config("stranger"))
        page.get_by_label("New branch", exact=True).fill("idea")
        screen.press("Open pull request")
        expect(screen.pull).to_contain_text("#1")
        expect(header).to_contain_text("stranger/project")
        page.reload()
        screen.finish("Write two", "Wrote two.")
        screen.press("Commit to pull request #1")
        expect(screen.button("Undo")).to_have_count(2)
        save_in_files(screen, "three.txt")
        assert len(github.repos["stranger/project"].files("idea")) == 4
        assert [request.path for request in github.requests + second.requests if request.status == 401] == []


def test_each_server_keeps_its_key_which_is_listed_masked_and_removed(app, model_server):
    entry = {"url": "http://127.0.0.1:9/mcp", "headers": {"Authorization": "Bearer planted-mcp-key-0123"}}
    mcp = {"acme/unused": json.dumps({"mcpServers": {"search": entry}})}
    settings = {"tabloop-model": model_server.settings(), "tabloop-mcp": mcp}
    screen = Screen(app.open("index.html", settings=settings, size=SIDEWAYS))
    page, dialog = screen.page, screen.dialog
    form = dialog.locator("model-form")
    name, url = form.get_by_role("combobox", name="Model"), form.get_by_label("Base URL")
    screen.press("Settings")
    expect(name).to_have_value("test-model")
    name.fill("test-modle")
    screen.press("Save model")
    expect(form.locator(".note.warning")).to_contain_text("Did you mean test-model?")
    assert stored(page, "tabloop-model") == model_server.settings()
    assert fits(screen, screen.button("Save anyway")) and fits(screen, screen.button("Close"))

    with model.model_server() as second:
        second.key = "the-second-servers-key"
        url.fill(f"{second.url}/v1")
        name.fill("other-model")
        form.get_by_label("API key").fill(second.key)
        screen.press("Save model")
        expect(form).to_contain_text("Saved. The agent will use openai-chat:other-model")
    url.fill(f"{model_server.url}/v1")
    expect(name).to_have_value("test-model")
    screen.press("Save model")
    expect(form).to_contain_text("Saved. The agent will use openai-chat:test-model")
    assert stored(page, "tabloop-model") == model_server.settings()

    page.set_viewport_size({"width": 390, "height": 400})
    dialog.get_by_role("tab", name="MCP servers").click()
    dialog.get_by_role("combobox", name="For").select_option("acme/unused")
    text = dialog.get_by_role("textbox", name="Servers")
    expect(text).to_have_value(re.compile(r"Bearer \[hidden key\]"))
    text.fill(text.input_value().replace("search", "find"))
    screen.press("Save servers")
    expect(dialog).to_contain_text("Saved: find.")
    assert json.loads(stored(page, "tabloop-mcp")["acme/unused"]) == {"mcpServers": {"find": entry}}

    dialog.get_by_role("tab", name="Keys").click()
    rows = dialog.get_by_role("list", name="Saved keys").get_by_role("listitem")
    expect(rows).to_have_count(3)
    assert screen.violations() == [] and fits(screen, screen.button("Forget all keys"))
    for gone in (second.url, "MCP key of find"):
        rows.filter(has_text=gone).get_by_role("button").click()
        expect(dialog.locator("keys-panel").get_by_role("status")).to_contain_text(gone)
    expect(rows).to_have_count(1)
    assert not re.search(f"planted-mcp|{second.key}", page.evaluate("JSON.stringify(localStorage)"))
    screen.press("Close")

    model_server.key = "a-newer-key"
    screen.say("Hello")
    screen.press("Open the settings")
    expect(dialog.get_by_role("tab", name="Model")).to_have_attribute("aria-selected", "true")


def test_on_a_shared_origin_a_tabs_tokens_outlast_a_switch_and_are_shown_to_no_other(new_profile, app_url):
    def serve(route):
        if route.request.url.endswith("/"):
            return route.fulfill(content_type="text/html", body="<title>Empty</title>")
        return route.fulfill(response=route.fetch(url=route.request.url.replace(SHARED, app_url)))

    def load(page):
        page.wait_for_url(SHARED)
        page.evaluate("async () => void Object.assign(window, await import('./static/runtime/settings.js'))")
        return page

    def tab():
        (page := profile.tab()).goto(SHARED)
        return load(page)

    def save(page, repo, auth, remember=None):
        page.evaluate(
            "([config, keep]) => writeSetting(REPOSITORY, config, keep ?? undefined)",
            [{"repo": repo, "auth": auth}, remember],
        )

    def token_after_switch(page, repo):
        return page.evaluate("(repo) => (switchTo({repo}), loadGitHubFSConfig().auth)", repo)

    profile = new_profile()
    profile.context.route("**/*", serve)
    one, two = tab(), tab()
    save(one, "acme/rocket", "SECRET-acme")
    save(one, "friend/lib", "SECRET-acme")
    save(one, "me/site", "lasting", remember=True)
    save(one, "acme/rocket", "SECRET-new")
    assert [token_after_switch(one, repo) for repo in ("me/notes", "friend/lib")] == ["lasting", "SECRET-new"]
    assert "SECRET" not in one.evaluate("JSON.stringify(localStorage)")

    two.wait_for_function("recentRepositories()[0]?.repo === 'friend/lib'")
    assert [token_after_switch(two, repo) for repo in ("acme/rocket", "me/site")] == [None, "lasting"]
    one.wait_for_function("sessionStorage['tabloop:staying']?.includes('me/site')")
    assert one.evaluate("loadGitHubFSConfig()") == {"repo": "friend/lib", "auth": "SECRET-new"}
    with one.expect_popup() as opened:  # It shares the process, so its writes show before their events do.
        one.evaluate("void (window.three = open(location.href))")
    load(opened.value)
    assert one.evaluate("three.switchTo({repo: 'me/notes'}), loadGitHubFSConfig().repo") == "friend/lib"
    two.evaluate("forgetSettings()")
    one.wait_for_function("!JSON.stringify(sessionStorage).includes('SECRET') && !loadGitHubFSConfig()")


def test_an_owners_token_is_not_replaced_by_a_narrower_one_unasked(app, github):
    rocket, _ = (github.create_repo({"a.txt": "A"}, f"acme/{name}") for name in ("rocket", "capsule"))
    first, second = (github.fine_grained_token("acme", repositories=[name]) for name in ("rocket", "capsule"))
    screen = open_app(app, config=rocket.config(None, auth=first))
    switch(screen, "acme/capsule")
    expect(screen.dialog.get_by_role("alert")).to_contain_text("the test of writing failed")
    screen.press("Add a token")
    screen.dialog.get_by_label("Token", exact=True).fill(second)
    screen.press("Save repository")
    expect(screen.dialog).to_contain_text("cannot push to acme/rocket")
    assert stored(screen.page, "github-fs-config")["auth"] == first
    screen.press("Replace it anyway")
    expect(screen.dialog).to_contain_text("Saved. Connected to acme/capsule")
    assert stored(screen.page, "github-fs-config")["auth"] == second
