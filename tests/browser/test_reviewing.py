"""Reviewing as on GitHub: reading a diff, discarding a hunk, commenting on lines, and links to lines."""

import pytest
from playwright.sync_api import expect

from tests.browser.screen import DESKTOP, KEYBOARD_UP, SIDEWAYS, Screen, open_app
from tests.browser.test_explorer import Explorer
from tests.browser.test_review import drop
from tests.chromium import save_settings
from tests.standins.model import Hold, action, answer
from tests.support import ROOT

DEEP = "packages/a-rather-long-folder/and-another-inside-it/src/components/forms"
CODE = '"""A module.\n' + "".join(f"for the record {n}\n" for n in range(2, 10)) + '"""\n'
CODE += "".join(f"value_{n} = compute({n}, 'plain')\n" for n in range(11, 101))
SVG = (
    '<svg xmlns="http://www.w3.org/2000/svg" width="40" height="30" onload="top.ran = true">\n'
    '<script>top.ran = true</script>\n<rect width="40" height="30" fill="%s"/>\n</svg>\n'
)


def edit(number, path="app.py"):
    return action("fs_edit", path=path, old=f"({number}, 'plain')", new=f"({number}, 'fancy')")


def diff(screen, path):
    return screen.changes.get_by_role("group", name=f"Lines of {path}", exact=True)


def line(lines, number, side="after"):
    return lines.locator(f'.line[data-{side}="{number}"]')


def comment(screen, where):
    return screen.changes.get_by_label(f"Comment on {where}", exact=True)


def test_a_diff_is_read_expanded_and_has_one_hunk_discarded(github, model_server, app):
    small, large = ((ROOT / f"static/icons/icon-{size}.png").read_bytes() for size in (180, 192))
    notes = "".join(f"note {n}\n" for n in range(30))
    before = {"app.py": CODE.replace("\n", "\r\n"), "icon.png": small, "logo.svg": SVG % "red"}
    repo = github.create_repo(before | {"large.png": large, "notes.txt": notes, "it.test.js": ""})
    filler = [f"{DEEP}/field{n:02}.txt" for n in range(40)]
    model_server.script(
        action("fs_edit", path="app.py", old="record 8", new="record eight")
        + edit(50)
        + edit(90)
        + action("fs_edit", path="logo.svg", old="red", new="blue")
        + action("fs_delete", path="notes.txt")
        + action("fs_write", path="moved.txt", content=notes.replace("note 3\n", "three\n"))
        + "".join(action("fs_write", path=path, content=f"{path}\n" * 20) for path in filler)
        + action("shell", command="cp large.png icon.png")
        + action("shell", command="node --test 2>&1"),
        answer(
            "See `app.py:50`, app.py:20-22 and [it](field39.txt#L3), but not gone.py:4 or localhost:8000."
        ),
    )
    screen = open_app(app, model_server, repo.config())
    page, code = screen.page, diff(screen, "app.py")
    screen.finish("Change things", "See app.py")
    expect(screen.changes).to_contain_text("Tests passed")

    expect(line(code, 50).locator("mark")).to_have_text("fancy")
    expect(line(code, 50).locator("> span > .accent")).to_have_text("50")
    # The hunk begins inside the docstring, where "for" is no keyword.
    expect(line(code, 7).locator(".success")).to_have_text("for the record 7")
    expect(line(code, 20)).to_have_count(0)
    code.get_by_role("button", name="Show the next 20 lines").first.click()
    expect(line(code, 31)).to_have_text("value_31 = compute(31, 'plain')")
    screen.press("Show the 15 lines left out", code)
    expect(line(code, 46)).to_be_visible()

    for name, width in {"Before: icon.png": 180, "After: icon.png": 192, "After: logo.svg": 40}.items():
        expect(page.get_by_alt_text(name)).to_have_js_property("naturalWidth", width)
    assert page.evaluate("window.ran") is None
    expect(screen.changes).to_contain_text("Moved from notes.txt")
    expect(diff(screen, "moved.txt").locator(".added")).to_have_text(["+three"])
    assert screen.violations() == []

    expect(diff(screen, filler[30])).to_have_count(0)
    screen.press("File index")
    page.keyboard.type("forms field3")
    expect(screen.dialog.get_by_role("option")).to_have_count(10)
    assert screen.violations() == []
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(screen.button(filler[31])).to_be_focused()
    expect(line(diff(screen, filler[31]), 1)).to_be_in_viewport()
    expect(screen.button(filler[31]).get_by_text("/field31.txt")).to_be_in_viewport(ratio=1)

    links = screen.transcript.get_by_role("link")
    expect(links).to_have_text(["app.py:50", "app.py:20-22", "field39.txt:3"])
    for link, path, number in [(2, filler[39], 3), (0, "app.py", 50)]:
        links.nth(link).press("Enter")
        expect(line(diff(screen, path), number)).to_be_focused()
        expect(line(diff(screen, path), number)).to_be_in_viewport()
    links.nth(1).click()
    editor = screen.dialog.get_by_role("textbox")
    expect(editor).to_be_focused()
    selected = editor.evaluate("area => area.value.slice(area.selectionStart, area.selectionEnd)")
    assert selected.splitlines() == CODE.splitlines()[19:22]
    page.keyboard.press("Escape")

    screen.press("Discard the hunk at line 50")
    screen.press("Discard", screen.dialog)
    expect(code.locator(".added")).to_have_count(2)
    expect(screen.changes).to_contain_text("No tests have run since the last change. They passed before it.")
    expect(screen.transcript).to_contain_text("You discarded the change at line 50 of app.py.")
    screen.press("Discard moved.txt")
    screen.press("Discard", screen.dialog)
    expect(screen.changes).to_contain_text("43 files changed")
    screen.press("Commit")
    expect(screen.transcript).to_contain_text("Committed")
    kept = CODE.replace("record 8", "record eight").replace("(90, 'plain')", "(90, 'fancy')")
    assert repo.files()["app.py"] == kept.replace("\n", "\r\n").encode()
    assert repo.files()["notes.txt"] == notes.encode()


def test_comments_are_made_by_keyboard_follow_their_lines_and_are_never_lost(github, model_server, app):
    repo = github.create_repo({"app.py": CODE})
    model_server.script(
        edit(50) + edit(90),
        answer("Two edits."),
        held := Hold(
            action("fs_edit", path="app.py", old="value_11 =", new="import os\nvalue_11 =")
            + action("fs_edit", path="app.py", old="(90, 'fancy')", new="(90, 'fancier')")
        ),
        answer("Two more."),
        answer("Seen to."),
    )
    screen = open_app(app, model_server, repo.config())
    page, code = screen.page, diff(screen, "app.py")
    screen.finish("Edit", "Two edits.")
    expect(code.locator("[tabindex='0']")).to_have_count(1)

    def keys(*names):
        for name in names:
            page.keyboard.press(name)

    screen.button("Discard app.py").focus()
    keys("Tab", "Enter")
    page.keyboard.type("Why did this go?")
    keys("Escape", "ArrowDown", "Shift+ArrowDown", "Shift+ArrowDown", "Enter")
    page.keyboard.type("Too <b>fancy</b>")
    line(code, 90).click(position={"x": 60, "y": 10})
    page.keyboard.type("And here")
    line(code, 91).click(position={"x": 60, "y": 10})
    keys("Escape")
    expect(line(code, 91)).to_be_focused()
    expect(screen.changes).to_contain_text("3 comments")

    other = Screen(app.open(page.url.removeprefix(app.app_url), size=DESKTOP))
    comment(other, "line 90 of app.py").fill("And here too")
    expect(comment(screen, "line 90 of app.py")).to_have_value("And here too")
    other.page.close()

    # The agent changes the file while a comment has the focus.
    screen.say("Go on")
    comment(screen, "lines 50 to 52 of app.py").focus()
    held.release.set()
    expect(comment(screen, "lines 51 to 53 of app.py")).to_be_focused()
    expect(code.locator(".line[data-after='53'] + .line-note textarea")).to_be_focused()
    screen.wait_for("Done")
    page.evaluate("localStorage.removeItem('tabloop-model')")
    page.reload()
    expect(comment(screen, "removed line 50 of app.py")).to_have_value("Why did this go?")
    expect(screen.changes.locator(".line-note", has_text="Outdated")).to_contain_text("(90, 'fancy')")
    comment(screen, "lines 51 to 53 of app.py").press("End")
    page.keyboard.type("!")
    assert screen.violations() == []

    screen.press("Send to the agent")
    expect(screen.dialog).to_be_visible()
    page.keyboard.press("Escape")
    save_settings(page, {"tabloop-model": model_server.settings() | {"protocol": "no such"}})
    page.reload()
    screen.press("Send to the agent")
    expect(screen.changes.get_by_role("alert")).to_contain_text("protocol")
    expect(screen.changes).to_contain_text("3 comments")

    save_settings(page, {"tabloop-model": model_server.settings()})
    page.reload()
    screen.press("Send to the agent")
    expect(screen.transcript).to_contain_text("Seen to.")
    assert len(model_server.requests) == 5
    assert model_server.requests[-1].last.endswith(
        "Please see to these 3 comments on the changes.\n\n"
        "app.py:50 (removed code, by its old line numbers)\n"
        "> value_50 = compute(50, 'plain')\nWhy did this go?\n\n"
        "app.py:51-53\n> value_50 = compute(50, 'fancy')\n> value_51 = compute(51, 'plain')\n"
        "> value_52 = compute(52, 'plain')\nToo <b>fancy</b>!\n\n"
        "app.py:90 (outdated: the code has changed since, and this is how it was)\n"
        "> value_90 = compute(90, 'fancy')\nAnd here too"
    )
    page.reload()
    expect(code).to_be_visible()
    expect(screen.changes.locator(".line-note")).to_have_count(0)


def test_what_changes_nothing_says_so_and_an_undone_commit_has_no_undo(github, model_server, app):
    repo = github.create_repo({"app.py": CODE})
    model_server.script(edit(50), answer("One."), edit(60), answer("Two."))
    screen = open_app(app, model_server, repo.config())
    screen.finish("Edit", "One.")
    screen.press("Commit")
    screen.press("Undo")
    screen.press("Revert")
    expect(screen.transcript.get_by_text("Undone", exact=True)).to_be_visible()
    expect(screen.button("Undo")).to_have_count(1)

    screen.finish("Again", "Two.")
    repo.push({"app.py": CODE.replace("(60, 'plain')", "(60, 'fancy')")})
    screen.press("Commit")
    expect(screen.changes).to_contain_text("Nothing was committed: the branch has these changes already.")
    drop(screen.page, "app.py", repo.files()["app.py"])
    screen.press("Add to changes")
    expect(screen.changes).to_contain_text("Nothing was added")
    assert len(repo.messages()) == 4


def test_the_explorer_answers_enter_and_tab(github, app):
    path = f"{DEEP}/form.py"
    repo = github.create_repo({path: "if a:\n  b\nc\nd\n", "form/about.md": "", "information.txt": ""})
    explorer = Explorer(app, {"github-explorer-config": repo.config()}, size=(320, 600))
    page, editor = explorer.page, explorer.editor(path)
    explorer.press("New file")
    page.keyboard.press("Enter")
    expect(explorer.dialog.get_by_role("alert")).to_contain_text("The file needs a name")
    page.keyboard.press("Escape")

    page.get_by_label("Go to file").fill("form")
    expect(explorer.row(path).get_by_text("/form.py")).to_be_in_viewport(ratio=1)
    assert explorer.violations() == []
    page.keyboard.press("Enter")
    expect(editor).to_be_focused()
    message = page.get_by_label("Commit message")
    page.keyboard.press("Tab")
    expect(message).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_text("there is nothing to commit")).to_be_visible()

    editor.press("Control+Home")
    for key in ("Tab", "Control+z", "ArrowDown", "Shift+Tab", "ArrowDown", *["Shift+ArrowDown"] * 2, "Tab"):
        page.keyboard.press(key)
    expect(editor).to_have_value("if a:\nb\n    c\n    d\n")
    expect(page.get_by_text("Escape, then Tab")).to_be_visible()
    assert explorer.violations() == []
    page.keyboard.press("Escape")
    page.keyboard.press("Tab")
    page.keyboard.type("Indent")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Committed as")).to_be_visible()
    assert (repo.messages()[0], repo.files()[path]) == ("Indent", b"if a:\nb\n    c\n    d\n")


@pytest.mark.parametrize("size", [KEYBOARD_UP, SIDEWAYS])
def test_a_low_phone_has_room_to_comment_by_touch_and_to_commit(size, github, model_server, app):
    path = f"{DEEP}/validation.py"
    repo = github.create_repo({path: CODE})
    model_server.script(edit(50, path) + edit(90, path), answer("Edited."), answer("Seen to."))
    screen = open_app(app, model_server, repo.config(), size=size, dark=size[0] > 400)
    page, code = screen.page, diff(screen, path)
    touch = page.context.new_cdp_session(page)

    def tap(element):
        element.scroll_into_view_if_needed()
        box = element.bounding_box()
        for kind, points in ("touchStart", [{"x": box["x"] + 20, "y": box["y"] + 10}]), ("touchEnd", []):
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    screen.finish("Edit", "Edited.")
    touch.send("Emulation.setTouchEmulationEnabled", {"enabled": True})
    page.get_by_role("tab", name="Changes").click()
    expect(screen.button(path).get_by_text("/validation.py")).to_be_in_viewport(ratio=1)
    tap(line(code, 49))
    expect(comment(screen, f"line 49 of {path}")).to_be_focused()
    tap(line(code, 50))
    field = comment(screen, f"lines 49 to 50 of {path}")
    expect(field).to_be_focused()
    page.keyboard.type("Plain was fine")
    expect(field).to_be_in_viewport(ratio=1)
    expect(screen.button("Send to the agent")).to_be_in_viewport(ratio=1)
    assert screen.violations() == []
    tap(screen.button("Send to the agent"))
    expect(screen.transcript).to_contain_text("Seen to.")
    screen.wait_for("Done")
    assert f"{path}:49-50\n" in model_server.requests[-1].last

    page.get_by_role("tab", name="Changes").click()
    screen.press("To the commit")
    for control in page.get_by_label("Commit message"), screen.button("Commit"):
        expect(control).to_be_in_viewport(ratio=1)
    screen.press("Commit")
    expect(screen.transcript).to_contain_text("Committed")
    assert repo.files()[path].count(b"fancy") == 2
