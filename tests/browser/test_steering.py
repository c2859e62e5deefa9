"""Attachments, plan mode, questions and rewind, as a user works them."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.screen import DESKTOP, KEYBOARD_UP, NARROW, SIDEWAYS, open_app
from tests.chromium import python_workers, wait_until
from tests.core.scripts import action, answer
from tests.standins.model import Hold
from tests.support import ROOT

PICTURE = (ROOT / "static/icons/icon-180.png").read_bytes()
GREET = b"def greet():\n    return 'hi'\n"
PAUSE = """(url) => void setTimeout(() => {
    const request = new XMLHttpRequest();
    request.open("GET", url, false);
    request.send();
})"""
"""Holds up a worker until `url` is answered."""
LATE_NEWS = """() => {
    addEventListener("storage", (event) => {
        if (window.late?.push(event)) event.stopImmediatePropagation();
    }, {capture: true});
    window.catchUp = (events = late) => {
        delete window.late;
        for (const event of events) dispatchEvent(new StorageEvent("storage", event));
    };
}"""
"""Keeps other tabs' storage events from a page, from when it has a list `late` until `catchUp()`."""


def hand_over(target, kind, name, data, type=""):
    """Paste or drop a file."""
    target.evaluate(
        """(target, [kind, name, data, type]) => {
            const files = new DataTransfer();
            files.items.add(new File([new Uint8Array(data)], name, {type}));
            const init = {bubbles: true, cancelable: true, clipboardData: files, dataTransfer: files};
            target.dispatchEvent(new (kind === "paste" ? ClipboardEvent : DragEvent)(kind, init));
        }""",
        [kind, name, list(data), type],
    )


def in_sight(*controls):
    for control in controls:
        expect(control).to_be_in_viewport(ratio=0.99)


def test_files_go_with_a_message_and_come_back_on_a_rewind(github, model_server, app):
    repo = github.create_repo({"a.txt": b"a\n"})
    model_server.script(answer("A blue loop."), answer("Still blue."))
    screen = open_app(app, model_server, repo.config())
    waiting = screen.page.get_by_role("group", name="Attachments")
    hand_over(screen.input, "paste", "shot.png", PICTURE, "image/png")
    hand_over(screen.input, "drop", "build.log", "Grüße".encode("utf-16"))
    screen.page.locator(".composer [type=file]").set_input_files(
        {"name": "data.bin", "mimeType": "", "buffer": b"\0\1"}
    )
    screen.say("What is this?")
    expect(screen.page.get_by_role("alert")).to_contain_text("data.bin is neither text nor a picture")
    screen.page.reload()
    expect(screen.input).to_have_value("What is this?")
    expect(waiting.locator(".attachment")).to_have_text(["shot.png", "build.log", "data.bin"])
    assert screen.violations() == []
    screen.press("Remove data.bin")
    screen.input.press("Enter")
    screen.wait_for("Done")
    expect(waiting).to_be_hidden()
    expect(screen.transcript.get_by_alt_text("shot.png")).to_have_js_property("naturalWidth", 180)
    expect(screen.page.get_by_text("No uncommitted changes")).to_be_attached()

    screen.press("Rewind to this message")
    expect(screen.dialog).to_contain_text("No file changes.")
    screen.press("Rewind")
    expect(screen.input).to_have_value("What is this?")
    expect(waiting.locator(".attachment")).to_have_text(["shot.png", "build.log"])
    screen.finish("What colour is this?", "Still blue.")
    for request in model_server.requests:
        assert "Grüße" in request.last and request.images == [("user", PICTURE)]
    assert "What is this?" not in str(model_server.requests[1].body)

    hand_over(screen.input, "drop", "data.bin", b"\0\1")
    screen.press("Add to the repository instead")
    screen.press("Add to changes")
    expect(waiting).to_be_hidden()
    screen.press("Commit")
    expect(screen.transcript).to_contain_text("Committed")
    assert repo.files() == {"a.txt": b"a\n", "data.bin": b"\0\1"}


@pytest.mark.parametrize(("size", "dark"), [(DESKTOP, False), (KEYBOARD_UP, True), (SIDEWAYS, False)])
def test_a_plan_is_asked_about_accepted_rewound_and_committed(github, model_server, app, size, dark):
    repo = github.create_repo({"greet.py": GREET})
    model_server.script(
        action("todo_write", items=["Ask", "Plan"])
        + action("fs_write", path="early.txt", content="too early")
        + action("shell", command="rm greet.py; echo x > early.txt"),
        action("ask_user", question="Which **greeting**?", options=["hello", "good day"]),
        answer("1. Say hello.\n2. Add a note."),
        action("shell", command="ls") + action("fs_edit", path="greet.py", old="'hi'", new="'hello'"),
        action("fs_write", path="NOTE.md", content="Unwanted\n"),
        answer("Both are made."),
        answer("It now says hello."),
    )
    screen = open_app(app, model_server, repo.config(), size=size, dark=dark)
    screen.press("Plan")
    screen.page.reload()
    expect(screen.button("Plan")).to_have_attribute("aria-pressed", "true")
    screen.say("Greet politely")
    screen.wait_for("Waiting for your answer")
    screen.page.reload()
    in_sight(screen.transcript.get_by_text("greeting", exact=True), screen.button("hello"), screen.input)
    assert screen.violations() == []
    screen.button("hello").press("Enter")
    screen.wait_for("The plan is ready")
    in_sight(screen.transcript.get_by_text("Add a note."), screen.button("Accept the plan"), screen.input)
    assert "were dropped" in model_server.requests[1].last
    assert "The user answered: hello" in model_server.requests[2].last
    expect(screen.button(re.compile("^Review "))).to_have_count(0)

    screen.button("Accept the plan").press("Enter")
    expect(screen.button("Review 2 files")).to_be_visible()
    screen.wait_for("Done")
    expect(screen.button("Plan")).to_have_attribute("aria-pressed", "false")
    assert "early.txt" not in "".join(model_server.requests[4].results[-2:])
    original = screen.page.url
    screen.button("Rewind to before step 5").press("Enter")
    expect(screen.dialog.get_by_role("listitem")).to_have_text(["NOTE.mdremoved"])
    in_sight(screen.button("Rewind"))
    assert screen.violations() == []
    screen.button("Rewind").press("Enter")
    screen.wait_for("Rewound")
    screen.finish("Leave the note out", "It now says hello.")
    assert "Unwanted" not in str(model_server.requests[-1].body)
    screen.press("Review 1 file")
    screen.press("Commit")
    expect(screen.transcript).to_contain_text("Committed")
    assert repo.files() == {"greet.py": GREET.replace(b"hi", b"hello")}

    screen.button("Rewind to before step 4").press("Enter")
    expect(screen.dialog).to_contain_text(f"Commits stay: {repo.git('rev-parse', 'main')[:7]} on main")
    expect(screen.dialog.get_by_role("listitem")).to_have_text(["greet.pychanged back"])
    screen.press("Cancel")
    screen.page.goto(original)
    expect(screen.transcript).to_contain_text("Both are made.")
    screen.button("Rewind to this message").last.press("Enter")
    screen.press("Rewind")
    screen.wait_for("The plan is ready")
    expect(screen.button("Plan")).to_have_attribute("aria-pressed", "true")


def test_a_rewind_reverts_no_commit_unasked(github, model_server, app):
    repo = github.create_repo({"greet.py": GREET})
    model_server.script(
        action("fs_write", path="a.txt", content="a"), answer("Wrote it."), answer("Only words.")
    )
    screen = open_app(app, model_server, repo.config())
    screen.finish("Write a.txt", "Wrote it.")
    screen.page.get_by_label("Commit automatically").check()
    screen.press("Commit")
    expect(screen.transcript).to_contain_text("Committed")
    screen.press("Rewind to this message")
    screen.press("Rewind")
    screen.wait_for("Rewound")
    screen.finish("A question", "Only words.")
    expect(screen.page.get_by_label("Commit message")).to_have_value('Revert "Write a.txt"')
    assert "a.txt" in repo.files()


def test_the_rewind_dialog_follows_an_agent_that_works_on(model_server, app):
    late = Hold(action("fs_write", path="b.txt", content="b"))
    model_server.script(action("fs_write", path="a.txt", content="a"), late, answer("Both."))
    screen = open_app(app, model_server)
    screen.say("Write two files")
    expect(screen.button("Review 1 file")).to_be_visible()
    screen.press("Rewind to this message")
    expect(screen.dialog).to_contain_text("This run is stopped, and stays")
    expect(screen.dialog.get_by_role("listitem")).to_have_text(["a.txtremoved"])
    late.release.set()
    expect(screen.dialog.get_by_role("listitem")).to_have_text(["a.txtremoved", "b.txtremoved"])
    expect(screen.dialog).to_contain_text("This run stays")


def test_a_question_is_answered_in_the_tab_that_drives_its_run(model_server, app):
    model_server.script(action("web_fetch", url=f"{model_server.url}/page"), answer("Without it, then."))
    first = open_app(app, model_server)
    first.say("Look it up")
    expect(first.button("Deny")).to_be_visible()
    second = open_app(app, path="index.html#" + first.page.url.partition("#")[2])
    second.press("Allow once")
    expect(second.page.get_by_role("alert")).to_contain_text("Another tab is waiting for this answer")
    first.press("Deny")
    expect(second.transcript).to_contain_text("Without it, then.")


@pytest.mark.parametrize("has_started", [False, True])
def test_plan_mode_that_is_chosen_in_one_tab_holds_in_the_other(github, model_server, app, has_started):
    repo = github.create_repo({"greet.py": GREET})
    write = Hold(action("fs_write", path="early.txt", content="too early"))
    model_server.script(answer("Hello."), write, answer("A plan."))
    first = open_app(app, model_server, repo.config())
    first.page.evaluate(LATE_NEWS)
    first.finish("Say hello", "Hello.")
    second = open_app(app, path="index.html#" + first.page.url.partition("#")[2])
    second.wait_for("Done")
    held = []
    app.context.route("**/held", lambda route: held.append(route))
    with app.context.expect_event("request", lambda request: request.url.endswith("/held")):
        python_workers(first.page)[0].evaluate(PAUSE, f"{app.app_url}held")
    first.say("Think about it")
    expect(first.button("Stop")).to_be_visible()
    if has_started:
        held.pop().fulfill()
        wait_until(first.page, write.reached.is_set)
        second.press("Plan")
    else:  # The run starts between the choice and the news of it.
        first.page.evaluate("window.late = []")
        second.press("Plan")
        first.page.wait_for_function("() => late.some((event) => event.newValue?.includes('plan'))")
        held.pop().fulfill()
        wait_until(first.page, write.reached.is_set)
        first.page.evaluate("catchUp()")
    expect(first.button("Plan")).to_have_attribute("aria-pressed", "true")
    # Python has heard of the choice by the time that it answers this.
    first.page.evaluate("document.querySelector('tabloop-agent').session.agent.refresh()")
    write.release.set()
    first.wait_for("The plan is ready")
    assert "did not run" in str(model_server.requests[-1].messages)
    model_server.script(answer("Carried out."))
    first.press("Accept the plan")
    expect(first.transcript).to_contain_text("Carried out.")
    expect(second.button("Plan")).to_have_attribute("aria-pressed", "false")


@pytest.mark.parametrize("size", [KEYBOARD_UP, SIDEWAYS, NARROW])
def test_a_small_screen_shows_a_question_beside_a_checklist(model_server, app, size):
    model_server.script(
        action("todo_write", items=[f"Item {number}" for number in range(12)])
        + action("fs_write", path="a.txt", content="a"),
        action("web_fetch", url="http://127.0.0.1:9/a/rather/long/path/to/some/page.html"),
        answer("Without it, then."),
    )
    screen = open_app(app, model_server, size=size)
    screen.say("Look it up")
    in_sight(screen.button("Allow once"), screen.button("Deny"), screen.input)
    screen.press("Deny")
    screen.wait_for("Done")
    screen.page.locator(".todos summary").click()
    in_sight(screen.transcript.get_by_text("Without it, then."), screen.input)
