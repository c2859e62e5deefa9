"""A run that waits for a model, a person or a commit says so, and can be moved on."""

import threading
import time

from playwright.sync_api import expect

from tests.browser.screen import PHONE, Screen, open_app
from tests.standins.model import MODEL, Fail, action, answer
from tests.support import HANG_SECONDS


def test_a_retry_can_be_hurried_and_a_message_answers_a_question(model_server, app):
    busy = Fail(503, headers={"Retry-After": "119"})
    fetch = action("web_fetch", url=f"{model_server.url}/page")
    model_server.script(busy, busy, fetch, answer("As you wish."))
    screen = open_app(app, model_server, size=PHONE)
    screen.say("Read the page")
    screen.wait_for("Waiting to try again")
    screen.press("Try again now")
    expect(screen.transcript.get_by_text("Trying again in")).to_have_count(2)
    save = """async (model) =>
        (await import("./static/runtime/settings.js")).writeSetting("tabloop-model", model)"""
    screen.page.evaluate(save, model_server.settings() | {"model": "openai-chat:other-model"})
    expect(screen.button(f"Always allow {model_server.url}")).to_be_visible()
    assert screen.page.evaluate("document.documentElement.scrollWidth") == PHONE[0]
    screen.finish("Use the README", "As you wish.")
    expect(screen.transcript).to_contain_text("Denied: Use the README")
    expect(screen.button("Try again now")).to_be_hidden()
    assert [request.model for request in model_server.requests[1:3]] == [MODEL, "other-model"]


def test_a_silent_model_can_be_asked_again(model_server, app):
    asked, speak = threading.Event(), threading.Event()

    def respond(request):
        if asked.is_set():
            return answer("Second try.")
        asked.set()
        speak.wait(HANG_SECONDS)
        return answer("Too late.")

    model_server.respond = respond
    screen = open_app(app, model_server)
    # Playwright's clock would stay with the profile, which later tests share.
    set_clock = "(seconds) => void (Date.now = () => seconds * 1000)"
    screen.page.evaluate(set_clock, time.time())
    try:
        screen.say("Say hello")
        screen.wait_for("Waiting for the model")
        assert asked.wait(HANG_SECONDS)
        expect(screen.button("Try again now")).to_be_hidden()
        screen.page.evaluate(set_clock, time.time() + 11)
        screen.press("Try again now")
        screen.wait_for("Done")
    finally:
        speak.set()
    expect(screen.transcript).to_contain_text("Second try.")
    expect(screen.button("Try again now")).to_be_hidden()
    first, second = model_server.requests
    assert first.body == second.body


def test_a_spending_limit_waits_for_the_models_price_and_then_holds(model_server, app):
    model_server.script(action("fs_write", path="a.txt", content="A"), answer("Wrote."))
    # A local model is free, unless its name says that the server passes it on.
    model_server.models = ["unlisted:cloud"]
    model = model_server.settings("anthropic", "unlisted:cloud")
    settings = {"tabloop-model": model, "tabloop-preferences": {"maxCost": 0.5}}
    screen = Screen(app.open("index.html", settings=settings))
    screen.say("Write a.txt")
    screen.wait_for("needs this model's price")
    screen.press("Give the price")
    price = screen.page.get_by_role("textbox", name="Price")
    expect(price).to_be_focused()
    price.fill("dear")
    price.press("Enter")
    expect(screen.dialog.get_by_role("alert")).to_contain_text("dear")
    price.fill("1000000,1000000")
    price.press("Enter")
    screen.wait_for("Paused at the spending limit")
    assert len(model_server.requests) == 1

    screen.press("Raise the limit")
    screen.page.get_by_label("Spending limit").fill("")
    screen.press("Save limits")
    screen.wait_for("Done")
    expect(screen.transcript).to_contain_text("Wrote.")


def test_a_commit_that_lands_after_its_tab_closed_is_found_from_the_list(github, model_server, app):
    repo = github.create_repo({"a.txt": "A"})
    model_server.script(action("fs_write", path="b.txt", content="B"), answer("Wrote."))
    screen = open_app(app, model_server, repo.config())
    screen.finish("Write b.txt", "Wrote.")
    sent, land = threading.Event(), threading.Event()

    def hold(request):
        if request.method == "PATCH":
            sent.set()
            land.wait(180)

    github.before.append(hold)
    try:
        screen.press("Commit")
        assert sent.wait(180)
        screen.page.close()
        screen = open_app(app)
        runs = screen.page.get_by_role("navigation")
        expect(runs).to_contain_text("1 uncommitted")
    finally:
        land.set()
    expect(runs).not_to_contain_text("uncommitted")
    runs.get_by_role("link", name="Write b.txt").click()
    expect(screen.button("Undo")).to_be_visible()
    assert (len(repo.messages()), repo.files()["b.txt"]) == (2, b"B")
