"""Runs in index.html: starting, following, steering and coming back to them."""

import json
import re

from playwright.sync_api import expect

from tests.browser.screen import PHONE, Screen, open_app
from tests.chromium import long_timers_held, wait_until
from tests.standins.model import DAILY_QUOTA, KEY, Fail, Hold, action, answer


def test_the_scripted_demo_fixes_the_sample_with_the_real_tools_on_a_phone(app):
    screen = open_app(app, size=PHONE, dark=True)
    expect(screen.page.get_by_label("API key")).to_be_visible()
    assert screen.violations() == []

    screen.page.evaluate("() => { navigator.storage.persist = async () => (window.askedToKeep = true) }")
    screen.page.get_by_role("button", name="Watch the scripted demo").click()
    screen.wait_for("Done")
    assert screen.page.evaluate("window.askedToKeep") is True
    expect(screen.page.get_by_text("Scripted demo", exact=True)).to_be_visible()
    expect(screen.transcript).to_contain_text(re.compile("1 failed, 3 passed.*4 passed", re.S))
    expect(screen.transcript.locator(".tool[data-state=failed]")).to_contain_text("1 failed, 3 passed")
    expect(screen.page.get_by_text("Checklist 3/3")).to_be_visible()
    assert screen.violations() == []

    screen.press("Review 1 file")
    expect(screen.changes).to_contain_text("if len(ordered) % 2 == 0:")
    assert screen.violations() == []
    assert screen.page.evaluate("document.documentElement.scrollWidth") == PHONE[0]
    screen.press("Commit")
    expect(screen.transcript).to_contain_text("Committed")
    read = "new tabloop.GitHubFileSystem({forge: 'workspace'}).readFile('tinystats.py')"
    assert "% 2 == 0" in screen.page.evaluate(read)["content"]


def test_a_first_visit_takes_typing_at_once_one_pasted_key_and_one_click_past_a_quota(model_server, app):
    model_server.script(action("fs_read", path="VERSION"), DAILY_QUOTA, answer("It is **0.1.0**."))
    script, styles = [], []
    app.context.route("**/static/app/main.js", lambda route: script.append(route))
    app.context.route("**/static/run/layout.css", lambda route: styles.append(route))
    app.context.route(
        "https://generativelanguage.googleapis.com/**",
        lambda route: route.fulfill(
            response=route.fetch(url=re.sub("https://[^/]+", model_server.url, route.request.url))
        ),
    )
    model_server.models = ["gemini-flash-latest", "gemini-3.5-flash-lite", "gemini-4-neon"]
    page = app.tab()
    page.goto(app.app_url, wait_until="commit")
    screen = Screen(page)
    screen.input.click()
    page.keyboard.type("Which ver")
    wait_until(page, lambda: script)
    script[0].continue_()
    expect(page.get_by_role("tab", name="Files")).to_have_attribute("aria-selected", "true")
    page.keyboard.type("sion is")
    wait_until(page, lambda: styles)
    styles[0].continue_()
    screen.button("Run").hover()
    page.keyboard.type(" this?")
    page.keyboard.press("Enter")

    expect(page.get_by_label("API key")).to_be_focused()
    page.keyboard.insert_text(f" {KEY} ")
    screen.press("Run")
    screen.press("Go on with gemini-3.5-flash-lite")
    screen.wait_for("Done")
    assert model_server.requests[-1].model == "gemini-3.5-flash-lite"
    expect(screen.transcript.locator("strong")).to_have_text("0.1.0")
    assert model_server.requests[0].messages[-1] == ("user", "Which version is this?")
    expect(screen.transcript).to_contain_text(re.compile(r"Step 2 · \S+ tokens in"))


def test_a_run_reloaded_midway_waits_for_a_click_and_then_commits_once(github, model_server, app):
    repo = github.create_repo({"README.md": "# Project\n"})
    thinking = Hold("<thought>Now for the second file, which completes it.</thought>" + action("fs_list"))
    second = action("fs_write", path="b.txt", content="two\n")
    model_server.script(
        action("fs_write", path="a.txt", content="one\n"), thinking, second, answer("Both there.")
    )
    screen = open_app(app, model_server, repo.config())
    screen.say("Write two files")
    expect(screen.transcript).to_contain_text("Now for the")

    other = open_app(app, path=screen.page.url.removeprefix(app.app_url))
    other.wait_for("Running elsewhere")
    expect(other.button("Resume")).to_have_count(0)
    other.say("Take over")
    expect(other.page.get_by_role("alert")).to_contain_text("Another tab")
    expect(other.input).to_have_value("Take over")

    screen.page.reload()
    screen.wait_for("Interrupted")
    other.wait_for("Interrupted")
    other.page.close()
    expect(screen.changes).to_contain_text("a.txt")
    assert len(model_server.requests) == 2

    screen.press("Resume")
    screen.wait_for("Done")
    expect(screen.changes).to_contain_text("2 files changed")
    screen.page.get_by_label("Commit message").fill("Add two files")
    screen.press("Commit")
    expect(screen.transcript).to_contain_text("Committed")
    assert repo.git("log", "-1", "--format=%s", "--name-only").split() == [
        "Add",
        "two",
        "files",
        "a.txt",
        "b.txt",
    ]
    assert len(repo.messages()) == 2
    screen.page.get_by_role("tab", name="Files").click()
    expect(screen.page.locator("github-explorer")).to_contain_text("b.txt")


def test_a_run_is_steered_stopped_limited_and_moved_to_another_model(model_server, app):
    first, endless = Hold(action("fs_list")), Hold(answer("This reply never comes to its end."))
    model_server.script(Fail(503), first, endless)
    screen = open_app(app, model_server)
    screen.say("Look around")
    expect(screen.transcript).to_contain_text("Trying again")
    assert first.reached.wait(60)
    screen.say("And count the files")
    expect(screen.transcript).to_contain_text("And count the files")
    first.release.set()
    expect(screen.transcript).to_contain_text("This reply")
    assert model_server.requests[-1].messages[-1] == ("user", "And count the files")

    with long_timers_held(screen.page):
        screen.press("Stop")
        screen.wait_for("Stopped")
    assert model_server.requests[-1].hung_up.wait(60)
    expect(screen.transcript).to_contain_text(re.compile("This reply.*stopped part way", re.S))
    expect(screen.button("Resume")).to_be_focused()

    screen.press("Limits")
    screen.page.get_by_label("Spending limit").fill("0")
    screen.press("Save limits")
    screen.press("Resume")
    screen.wait_for("spending limit")
    assert len(model_server.requests) == 3

    model_server.script(
        Fail(429, "You exceeded your current quota.", body={"error": {"code": "insufficient_quota"}})
    )
    screen.press("Raise the limit")
    screen.page.get_by_label("Spending limit").fill("")
    screen.press("Save limits")
    screen.wait_for("Failed")
    assert screen.violations() == []

    model_server.script(
        action("task", goal="Count them"), answer("Five, says the helper."), answer("Five files.")
    )
    screen.press("Go on with another model")
    screen.dialog.get_by_role("combobox", name="Model").fill("other-model")
    screen.press("Save model")
    screen.wait_for("Done")
    assert model_server.requests[-1].model == "other-model"
    expect(screen.dialog).to_have_count(0)
    expect(screen.transcript.locator(".tool .timeline")).to_contain_text("Five, says the helper.")
    expect(screen.transcript).to_contain_text("Going on with openai-chat:other-model")

    screen.press("Export this run")
    exported = screen.download("JSON").read_text()
    assert KEY not in exported
    assert json.loads(exported)["events"][-1]["data"]["answer"] == "Five files."
    screen.delete_run("Look around")
    expect(screen.page.get_by_role("navigation")).to_contain_text("Your runs will be listed here")
    expect(screen.page.get_by_role("textbox", name="Goal")).to_be_visible()


def test_a_question_outlives_a_reload_and_is_answered_by_keyboard(model_server, app):
    model_server.pages["/page"] = "the page's words"
    fetch = action("web_fetch", url=f"{model_server.url}/page")
    again = action("web_fetch", url=f"{model_server.url}/page?again")
    model_server.script(fetch, again, fetch, again, answer("Read it."))
    screen = open_app(app, model_server)
    screen.say("Read the page")
    screen.wait_for("Waiting for your approval")
    assert screen.violations() == []

    screen.page.reload()
    screen.page.get_by_label("Reason for denying").fill("Not that one")
    screen.page.keyboard.press("Enter")
    expect(screen.page.get_by_role("group", name="Approve web_fetch")).to_contain_text("?again")
    assert "Not that one" in model_server.requests[1].last

    screen.button("Allow once").press("Enter")
    expect(screen.transcript).to_contain_text("Allowed once")
    screen.button(f"Always allow {model_server.url}").press("Enter")
    screen.wait_for("Done")
    assert ["the page's words" in request.last for request in model_server.requests[2:]] == [True] * 3


def test_a_long_run_shows_its_end_and_the_rest_on_request_and_never_hides_a_question(model_server, app):
    reads = [action("fs_read", path="README.md", limit=n + 1) for n in range(45)]
    crowded = action("web_fetch", url=f"{model_server.url}/page") + "".join(reads[:15])
    model_server.script(*reads, crowded, answer("The end."))
    screen = open_app(app, model_server)
    screen.page.evaluate("localStorage['tabloop-preferences'] = '{\"maxSteps\": 50}'")
    screen.say("The first words")
    expect(screen.button("Allow once")).to_be_in_viewport()
    screen.press("Allow once")
    screen.wait_for("Done")

    screen.page.reload()
    expect(screen.transcript).to_contain_text("The end.")
    expect(screen.transcript.locator(".steps > .items > *")).to_have_count(40)
    expect(screen.transcript).not_to_contain_text(re.compile("The first words|web_fetch"))
    screen.press("Show earlier calls")
    expect(screen.transcript).to_contain_text("web_fetch")
    screen.press("Show earlier steps")
    expect(screen.transcript).to_contain_text("The first words")
    expect(screen.button("Show earlier steps")).to_be_hidden()
    assert screen.violations() == []


def test_a_sub_agent_that_works_for_long_shows_its_end_too(model_server, app):
    reads = [action("fs_read", path="README.md", limit=n + 1) for n in range(45)]
    model_server.script(action("task", goal="Read on"), *reads, Hold(answer("Never.")))
    screen = open_app(app, model_server)
    screen.page.evaluate("localStorage['tabloop-preferences'] = '{\"maxSteps\": 50}'")
    screen.say("Delegate it")
    delegated = screen.transcript.locator(".timeline .timeline")
    expect(delegated).to_contain_text("Step 45 ")
    expect(screen.button("Show earlier steps", delegated)).to_be_visible()
    expect(delegated.locator(".steps > .items > *")).to_have_count(40)


def test_a_fresh_profile_finds_the_note_that_an_earlier_run_saved(github, model_server, app, new_profile):
    repo = github.create_repo({"README.md": "# Notes\n"})
    note = action("fs_write", path="notes/boat.md", content="The boat is moored at berth 14.\n")
    model_server.script(note, answer("Noted."))
    screen = open_app(app, model_server, repo.config())
    screen.finish("Remember that the boat is at berth 14", "Noted.")
    screen.press("Commit")
    expect(screen.transcript).to_contain_text("Committed")

    model_server.respond = lambda request: (
        answer(request.last) if request.turn else action("fs_search", query="boat", path="notes")
    )
    screen = open_app(new_profile(), model_server, repo.config())
    screen.finish("Where is the boat?", "moored at berth 14")
    expect(screen.transcript.locator("summary")).to_contain_text("boat in notes")


def test_a_run_that_meets_an_expired_token_goes_on_once_it_is_replaced(github, model_server, app):
    repo = github.create_repo({"README.md": "# Project\n"})
    model_server.script(answer("Hello."))
    screen = open_app(app, model_server, repo.config() | {"auth": "expired-token-0123456789"})
    screen.say("Say hello")
    screen.wait_for("Failed")
    expect(screen.transcript).to_contain_text("token")

    screen.press("Open the settings")
    screen.dialog.get_by_label("Token", exact=True).fill(repo.config()["auth"])
    screen.press("Save repository")
    expect(screen.dialog).to_contain_text("Saved. Connected")
    screen.press("Close")
    screen.press("Resume")
    screen.wait_for("Done")


def test_markup_stays_text_and_a_link_starts_and_changes_nothing(github, model_server, app):
    image = f"{model_server.url}/seen.png"
    markup = f'<img src="{image}" onerror="window.ran = 1"><script>window.ran = 1</script>'
    name = "<img src=x onerror=window.ran=1>.md"
    repo = github.create_repo({"page.html": markup})
    reply = f"{markup}\n\n![chart]({image}) [click](javascript:window.ran=1) `a &amp; b` c &amp; d"
    calls = action("fs_read", path="page.html") + action("fs_write", path=name, content=markup)
    model_server.script(f"<thought>{markup}</thought>{calls}", answer(reply))
    screen = open_app(app, model_server, repo.config())
    requested = []
    screen.page.on("request", lambda request: requested.append(request.url))
    screen.finish(markup, "c & d")
    for summary in screen.transcript.locator("summary").all():
        summary.click()

    expect(screen.transcript.locator(".output").last).to_be_visible()
    expect(screen.transcript).to_contain_text("a &amp; b")
    expect(screen.changes).to_contain_text(name)
    expect(screen.changes).to_contain_text(markup)
    expect(
        screen.page.locator("main :is(img, script), nav :is(img, script), a[href^=javascript]")
    ).to_have_count(0)
    expect(screen.page.locator("tabloop-agent").locator("img, script")).to_have_count(0)
    assert screen.page.evaluate("window.ran") is None
    assert image not in requested

    saved = screen.page.evaluate("({...localStorage})")
    wishes = f"goal=Go&run=1&start=1&base_url={model_server.url}/other&api_url={model_server.url}&repo=a/b"
    screen.page.goto(f"{app.app_url}index.html?{wishes}#{wishes}")
    expect(screen.page.get_by_role("alert")).to_contain_text("There is no run 1")
    expect(screen.page.get_by_text("An earlier run has uncommitted changes")).to_be_visible()
    assert screen.page.evaluate("({...localStorage})") == saved
    assert len(model_server.requests) == 2
