"""The message field's lists and its earlier messages, by keyboard, by touch and with an input method."""

import threading

from playwright.sync_api import expect

from tests.browser.screen import KEYBOARD_UP, SIDEWAYS, open_app
from tests.core.scripts import action, answer
from tests.support import HANG_SECONDS

DEEP = "packages/a-folder-with-a-long-name/and-another-one-below-it/source/price_table.py"
FILES = {
    "README.md": "Read me.\n",
    "my notes/to do.md": "Buy milk.\n",
    DEEP: "CENTS = 100\n",
    ".claude/commands/deploy.md": "---\ndescription: <b>Ship</b>\nargument-hint: [to]\n---\nDeploy to $0.",
    **{f"src/module_{number}.py": "" for number in range(40)},
}


def test_by_keyboard_before_a_run_in_it_and_on_another_repository(app, github, model_server):
    repo = github.create_repo(FILES)
    repo.add_issue("Login is slow")
    model_server.script(action("fs_write", path="staged.txt", content="S"), answer("One."), answer("Two."))
    screen = open_app(app, model_server, repo.config())
    page, field, keys = screen.page, screen.input, screen.page.keyboard
    options, active = page.get_by_role("option"), page.get_by_role("option", selected=True)

    field.press_sequentially("See @prtab")
    expect(active).to_contain_text("price_table.py")
    assert field.get_attribute("aria-activedescendant") == active.get_attribute("id")
    keys.press("Enter")
    expect(field).to_have_value(f"See @{DEEP} ")
    keys.press("ControlOrMeta+z")
    expect(field).to_have_value("See @prtab")

    field.fill("See @notes")
    expect(active).to_have_text("my notes/")
    keys.press("Tab")
    expect(options).to_have_text(["my notes/", "to do.mdmy notes"])
    keys.press("ArrowUp")
    keys.press("Enter")
    expect(field).to_have_value('See @"my notes/to do.md" ')

    # Enter comes while the list is still for fewer letters: it waits for the right row.
    keys.type("for #")
    expect(active).to_contain_text("Login is slow")
    answering = threading.Event()
    github.before.append(lambda request: answering.wait(HANG_SECONDS) and None)
    repo.add_issue("Filed meanwhile")
    keys.type("2")
    keys.press("Tab")
    answering.set()
    expect(field).to_have_value(goal := 'See @"my notes/to do.md" for #2 ')
    assert model_server.requests == []
    keys.press("Enter")
    screen.wait_for("Done")
    assert "Buy milk." in model_server.requests[0].text

    keys.type("@")
    expect(active).to_have_text("staged.txt")
    assert screen.violations() == []
    keys.press("Escape")
    keys.type("st")
    expect(options).to_have_count(0)

    field.fill("")
    keys.type("/dep")
    expect(options).to_have_text(["/deploy[to]<b>Ship</b>"])
    keys.press("Enter")
    expect(page.locator(".suggestions")).to_have_text("/deploy [to]")
    keys.type("@README.md")
    expect(options).to_have_text(["README.md"])
    keys.press("Enter")  # It is typed out, so this sends.
    expect(screen.transcript).to_contain_text("Two.")
    assert "Deploy to @README.md." in model_server.requests[-1].text

    page.reload()
    screen.wait_for("Done")
    last = "/deploy @README.md"
    for key, text in [("Up", last), ("Up", goal.strip()), ("Up", goal.strip()), ("Down", last), ("Down", "")]:
        field.press(f"Arrow{key}")
        expect(field).to_have_value(text)
    field.fill("A draft")
    keys.press("ArrowUp")
    expect(field).to_have_value("A draft")

    other = github.create_repo({"elsewhere.txt": "E"}, "owner/other")
    page.evaluate(
        "(config) => localStorage.setItem('github-fs-config', JSON.stringify(config))", other.config()
    )
    page.get_by_role("navigation").get_by_role("button", name="New run").click()
    keys.type("@")
    expect(options).to_have_text(["elsewhere.txt"])


def test_by_touch_it_fits_a_small_screen_and_leaves_an_input_method_its_keys(app, github, model_server):
    repo = github.create_repo(FILES)
    screen = open_app(app, model_server, repo.config(), size=KEYBOARD_UP)
    page, field = screen.page, screen.input
    listbox, devtools = page.get_by_role("listbox"), page.context.new_cdp_session(page)
    for width, height in (KEYBOARD_UP, SIDEWAYS, (320, 400)):
        page.set_viewport_size({"width": width, "height": height})
        field.fill("")
        field.fill("@p")
        expect(listbox).to_be_in_viewport(ratio=1)
        expect(field).to_be_in_viewport()
        name = listbox.get_by_text("price_table.py")
        assert name.evaluate("name => name.scrollWidth <= name.clientWidth")
    assert screen.violations() == []

    box = name.bounding_box()
    for kind, points in (("touchStart", [{"x": box["x"] + 5, "y": box["y"] + 5}]), ("touchEnd", [])):
        devtools.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    expect(field).to_have_value(f"@{DEEP} ")
    expect(field).to_be_focused()

    field.fill("@")
    devtools.send("Input.imeSetComposition", {"text": "read", "selectionStart": 4, "selectionEnd": 4})
    expect(page.get_by_role("option").first).to_have_text("README.md")
    devtools.send(
        "Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 229}
    )
    devtools.send("Input.insertText", {"text": "read"})
    expect(field).to_have_value("@read")
    assert model_server.requests == []
