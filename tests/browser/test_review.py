"""The Changes panel, checked with git on the other side."""

import re
import shutil
import subprocess

from playwright.sync_api import expect

from tests.browser.screen import open_app
from tests.standins.model import action, answer
from tests.support import ROOT, source_package

LINES = "".join(f"line {number}\n" for number in range(1, 21))


def edit(screen, old, new):
    editor = screen.dialog.get_by_role("textbox")
    expect(editor).to_have_value(re.compile(re.escape(old)))
    editor.fill(editor.input_value().replace(old, new))
    screen.press("Save")


def drop(page, name, data):
    transfer = page.evaluate_handle(
        """([name, data]) => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([new Uint8Array(data)], name));
            return transfer;
        }""",
        [name, list(data)],
    )
    page.locator("tabloop-agent").dispatch_event("drop", {"dataTransfer": transfer})


def test_a_bug_in_a_real_project_is_found_fixed_tested_and_proposed(github, model_server, tmp_path, app):
    project = shutil.copytree(source_package("inflection", "0.6.1"), tmp_path / "project")
    module = next(project.glob("**/inflection/__init__.py"))
    path, sound = str(module.relative_to(project)), module.read_bytes()
    right, wrong = "in (11, 12, 13):", "in (11, 12):"
    assert sound.count(right.encode()) == 1
    module.write_bytes(sound.replace(right.encode(), wrong.encode()))
    repo = github.create_repo(project)
    tests = action("run_tests", args="-k ordinal")
    model_server.script(
        action("fs_search", query="def ordinal("),
        tests,
        action("fs_edit", path=path, old=wrong, new=right),
        tests,
        answer("13 was missing from the teens."),
    )
    screen = open_app(app, model_server, repo.config())
    screen.finish("ordinalize(13) gives 13rd", "13 was missing")

    found, failing, _, passing = (request.last for request in model_server.requests[1:])
    assert path in found
    assert re.search(r"\d+ failed", failing) and "13rd" in failing
    assert re.search(r"\d+ passed", passing) and "failed" not in passing
    expect(screen.changes).to_contain_text("1 file changed")
    expect(screen.changes.locator(".line.removed")).to_contain_text(wrong)
    expect(screen.changes.locator(".line.added")).to_contain_text(right)

    screen.page.get_by_label("Commit message").fill("Give 13 its th")
    screen.page.get_by_label("New branch and pull request").check()
    screen.page.get_by_label("New branch", exact=True).fill("fix-ordinal")
    assert screen.violations() == []
    screen.press("Open pull request")
    expect(screen.transcript.get_by_role("link", name="pull request #1")).to_be_visible()
    assert [(pull["title"], pull["head"]["ref"]) for pull in repo.pulls.values()] == [
        ("Give 13 its th", "fix-ordinal")
    ]
    assert repo.git("diff", "--numstat", "main", "fix-ordinal").split() == ["1", "1", path]
    assert repo.files("fix-ordinal")[path] == sound
    assert len(repo.messages("main")) == 1


def test_changes_are_edited_discarded_added_to_patched_committed_and_undone(
    github, model_server, tmp_path, app
):
    before = {"crlf.txt": b"one\r\ntwo\r\n", "old.txt": b"old\n"}
    repo = github.create_repo(before)
    picture = (ROOT / "static/icons/icon-180.png").read_bytes()
    model_server.script(
        action("fs_edit", path="crlf.txt", old="one", new="first")
        + action("fs_delete", path="old.txt")
        + action("run_python", code=f"open('junk.png', 'wb').write({picture!r})"),
        answer("Changed three."),
        action("fs_write", path="later.txt", content="later\n"),
        answer("One more."),
    )
    screen = open_app(app, model_server, repo.config())
    screen.finish("Change things", "Changed three.")
    expect(screen.transcript.get_by_alt_text("Image: junk.png")).to_have_js_property("naturalWidth", 180)
    screen.page.get_by_label("Commit message").fill("My own words")
    screen.press("Discard junk.png")
    screen.press("Discard")
    expect(screen.changes).to_contain_text("2 files changed")
    screen.press("Edit crlf.txt")
    edit(screen, "two", "second")
    expect(screen.changes).to_contain_text("+second")
    drop(screen.page, "logo.bin", b"\0\xff\x01")
    screen.page.get_by_label("Folder").fill("assets")
    screen.press("Add to changes")
    expect(screen.changes).to_contain_text("A binary file")

    after = {"crlf.txt": b"first\r\nsecond\r\n", "assets/logo.bin": b"\0\xff\x01"}
    subprocess.run(["git", "clone", "-q", repo.path, tmp_path], check=True)
    subprocess.run(["git", "apply", screen.download("Download patch")], cwd=tmp_path, check=True)
    assert {name: (tmp_path / name).read_bytes() for name in after} == after
    assert not (tmp_path / "old.txt").exists()

    expect(screen.page.get_by_label("Commit to main")).to_be_checked()
    screen.page.get_by_label("Commit automatically").check()
    screen.press("Commit")
    expect(screen.page.get_by_text("No uncommitted changes")).to_be_visible()
    assert (repo.files(), repo.messages()[0]) == (after, "My own words")
    screen.press("Undo")
    screen.press("Revert")
    expect(screen.transcript).to_contain_text('Revert "My own words"')
    assert repo.files() == before

    screen.finish("Add one more", "One more.")
    expect(screen.button("Undo")).to_have_count(2)  # The first commit is undone already.
    assert repo.files() == before | {"later.txt": b"later\n"}


def test_the_edit_dialog_keeps_a_files_encoding_and_refuses_what_that_cannot_store(github, model_server, app):
    def files(text):
        return {"utf16.txt": f"\ufeff{text}".encode("utf-16-le"), "western.txt": text.encode("cp1252")}

    before = files("one\r\ncafé\r\n")
    repo = github.create_repo(before)
    edits = "".join(action("fs_edit", path=path, old="one", new="first") for path in before)
    model_server.script(edits, answer("Edited."))
    screen = open_app(app, model_server, repo.config())
    screen.finish("Edit both", "Edited.")
    screen.press("Edit utf16.txt")
    edit(screen, "café", "thé\n€")
    screen.press("Edit western.txt")
    edit(screen, "café", "→")
    expect(screen.dialog.get_by_role("alert")).to_contain_text("western.txt is not UTF-8")
    edit(screen, "→", "thé\n€")
    screen.press("Commit")
    expect(screen.transcript).to_contain_text("Committed")
    assert repo.files() == files("first\r\nthé\r\n€\r\n")


def test_a_conflict_shows_both_sides_and_settling_it_keeps_what_is_not_in_dispute(github, model_server, app):
    names = ("combined.txt", "mine.txt", "theirs.txt")
    repo = github.create_repo(dict.fromkeys(names, LINES))
    ours = LINES.replace("line 2\n", "ours\n").replace("line 10\n", "only ours\n")
    theirs = LINES.replace("line 2\n", "theirs\n").replace("line 19\n", "only theirs\n")
    model_server.script(
        "".join(action("fs_read", path=name) for name in names),
        "".join(action("fs_write", path=name, content=ours) for name in names),
        answer("Edited."),
    )
    screen = open_app(app, model_server, repo.config())
    screen.finish("Edit all three", "Edited.")
    repo.push(dict.fromkeys(names, theirs))

    screen.press("Commit")
    combined, mine, other = (screen.page.get_by_role("group", name=f"Conflict in {name}") for name in names)
    expect(mine.locator(".line.added")).to_have_text(["+ours", "+only ours", "+theirs", "+only theirs"])
    assert screen.violations() == []
    assert len(repo.messages()) == 2
    screen.press("Keep mine", mine)
    screen.press("Keep theirs", other)
    screen.press("Combine by hand", combined)
    screen.press("Save")
    expect(screen.dialog.get_by_role("alert")).to_contain_text("remove the marker lines")
    edit(screen, "<<<<<<< mine\nours\n=======\ntheirs\n>>>>>>> theirs\n", "both\n")
    expect(screen.dialog).to_have_count(0)
    screen.press("Commit")

    expect(screen.transcript).to_contain_text("Committed")
    merged = ours.replace("line 19\n", "only theirs\n")
    settled = (merged.replace("\nours\n", f"\n{word}\n").encode() for word in ("both", "ours", "theirs"))
    assert repo.files() == dict(zip(names, settled, strict=True))


def test_a_file_dropped_on_someone_elses_repository_is_proposed_from_a_fork(github, app):
    repo = github.create_repo({"README.md": "# Theirs\n"})
    screen = open_app(app, config=repo.config("stranger"))
    expect(screen.button("Run")).to_be_visible()
    drop(screen.page, "idea.md", b"An idea\n")
    screen.press("Add to changes")
    expect(screen.page.get_by_label("Pull request from your fork")).to_be_checked()
    expect(screen.page.get_by_label("Commit to main")).to_be_disabled()
    screen.page.get_by_label("New branch", exact=True).fill("idea")
    github.fail("POST", "/pulls", status=403)
    screen.press("Open pull request")

    compare = screen.transcript.get_by_role("link", name="compare page")
    expect(compare).to_have_attribute("href", re.compile(r"/compare/main\.\.\.stranger(:|%3A)idea\?.*title="))
    assert github.repos["stranger/project"].files("idea")["idea.md"] == b"An idea\n"
    assert list(repo.branches()) == ["main"]


def test_a_viewed_file_stays_folded_until_it_changes_again(model_server, app):
    writes = [action("fs_write", path=path, content=f"first of {path}\n") for path in ("a.txt", "b.txt")]
    again = action("fs_edit", path="a.txt", old="first", new="second")
    model_server.script("".join(writes), answer("Wrote both."), again, answer("Changed one."))
    screen = open_app(app, model_server)
    screen.finish("Write two files", "Wrote both.")
    for path in ("a.txt", "b.txt"):
        screen.changes.get_by_label(f"Viewed {path}").check()
    expect(screen.changes).to_contain_text("2 of 2 viewed")

    screen.finish("Change the first", "Changed one.")
    expect(screen.changes.get_by_text("+second of a.txt")).to_be_visible()
    expect(screen.changes.get_by_text("+first of b.txt")).to_be_hidden()
    expect(screen.changes).to_contain_text("1 of 2 viewed")

    drop(screen.page, "logo.bin", b"\0one")
    screen.press("Add to changes")
    screen.changes.get_by_label("Viewed logo.bin").check()
    expect(screen.changes).to_contain_text("2 of 3 viewed")
    drop(screen.page, "logo.bin", b"\0two")
    screen.press("Add to changes")
    screen.press("Replace")
    expect(screen.changes).to_contain_text("1 of 3 viewed")
    expect(screen.changes.get_by_label("Viewed logo.bin")).not_to_be_checked()
