"""A whole piece of work with no pointer, and no focus placed by the test."""

import pytest
from playwright.sync_api import expect

from tests.browser.screen import DESKTOP, KEYBOARD_UP, SIDEWAYS, open_app
from tests.standins.model import action, answer

GREET = "def greet():\n    return 'hi'\n"
FORWARDS, BACK = "Tab", "Shift+Tab"
MAX_TABS = 60


def reach(control, key):
    expect(control).to_be_enabled()
    for _ in range(MAX_TABS):
        if control.evaluate("control => control.matches(':focus')"):
            break
        control.page.keyboard.press(key)
    expect(control).to_be_focused()
    expect(control).to_be_in_viewport()


@pytest.mark.parametrize("size", [DESKTOP, KEYBOARD_UP, SIDEWAYS])
def test_a_change_is_planned_commented_on_rewound_and_committed(github, model_server, app, size):
    repo = github.create_repo({"greet.py": GREET})
    model_server.script(
        action("fs_read", path="greet.py"),
        answer("1. Say hello."),
        action("fs_write", path="greet.py", content="def greet(name):\n    return 'hello'\n"),
        answer("It says hello."),
        action("fs_edit", path="greet.py", old="'hello'", new="f'hello {name}'"),
        action("fs_write", path="NOTE.md", content="Unwanted\n"),
        answer("Both are seen to."),
    )
    screen = open_app(app, model_server, repo.config(), size=size)
    keyboard = screen.page.keyboard

    def press(name, key):
        reach(screen.button(name), key)
        keyboard.press("Enter")

    press("Plan", FORWARDS)
    reach(screen.input, BACK)
    keyboard.type("Greet politely\n")
    press("Accept the plan", BACK)
    expect(screen.transcript).to_contain_text("It says hello.")
    screen.wait_for("Done")

    press("Review 1 file", BACK)
    expect(screen.page.get_by_role("tab", name="Changes")).to_be_focused()
    reach(screen.changes.locator(".line[tabindex='0']"), FORWARDS)
    for down, words in ((2, "Keep the name"), (1, "Use the name")):
        for key in ["ArrowDown"] * down + ["Enter"]:
            keyboard.press(key)
        keyboard.type(words)
        keyboard.press("Escape")
    press("Send to the agent", FORWARDS)
    expect(screen.transcript).to_contain_text("Both are seen to.")
    screen.wait_for("Done")
    sent = model_server.requests[4].last
    assert "greet.py:1\n> def greet(name):\nKeep the name" in sent and "greet.py:2\n" in sent

    press("Rewind to before step 6", BACK)
    press("Rewind", FORWARDS)
    screen.wait_for("Rewound")
    press("Review 1 file", BACK)
    press("Commit", FORWARDS)
    expect(screen.transcript).to_contain_text("Committed")
    assert repo.files() == {"greet.py": b"def greet(name):\n    return f'hello {name}'\n"}
