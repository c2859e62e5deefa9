"""Where two authors meet in one file, the page loses neither's work unasked."""

from playwright.sync_api import expect

from tests.browser.screen import PHONE, open_app
from tests.browser.test_explorer import Explorer
from tests.browser.test_review import LINES, drop, edit
from tests.standins.model import Hold, action, answer


def lines(**changed):
    """LINES, where `n2="x"` makes line 2 "x"."""
    return "".join(f"{changed.get(f'n{n}', f'line {n}')}\n" for n in range(1, 21))


def change(path, number, new):
    return action("fs_edit", path=path, old=f"line {number}\n", new=f"{new}\n")


def test_a_conflict_follows_a_move_a_later_edit_and_a_reload_and_so_is_an_undo_settled(
    github, model_server, app
):
    repo = github.create_repo({"old.txt": LINES})
    moves = action("fs_move", path="old.txt", to="new.txt") + change("new.txt", 2, "ours")
    model_server.script(moves, answer("Moved."))
    screen = open_app(app, model_server, repo.config(), size=PHONE)
    screen.finish("Move it", "Moved.")
    repo.push({"old.txt": lines(n2="theirs", n19="only theirs")})
    screen.press("Review 1 file")
    expect(screen.changes).to_contain_text("Moved from old.txt")
    screen.press("Commit")
    expect(screen.changes.get_by_role("group", name="Keeping mine loses")).to_have_text("theirs")
    screen.press("Edit new.txt")
    edit(screen, "line 10\n", "by hand\n")
    expect(screen.changes.get_by_role("group", name="Conflict in new.txt")).to_contain_text("+by hand")
    screen.page.reload()
    screen.press("Review 1 file")
    assert screen.violations() == []
    screen.press("Keep mine")
    expect(screen.changes).to_contain_text("All settled")
    screen.press("Commit")
    expect(screen.transcript).to_contain_text("Committed")
    assert repo.files() == {"new.txt": lines(n2="ours", n10="by hand", n19="only theirs").encode()}

    model_server.script(change("new.txt", 5, "five") + change("new.txt", 15, "fifteen"), answer("Changed."))
    screen.finish("Change two more", "Changed.")
    screen.press("Review 1 file")
    screen.press("Commit")
    expect(screen.button("Undo")).to_have_count(2)
    later = repo.files()["new.txt"].replace(b"five", b"later")
    repo.push({"new.txt": later})
    screen.button("Undo").last.click()
    screen.press("Revert")
    screen.press("Keep theirs")
    screen.press("Finish the undo")
    expect(screen.transcript).to_contain_text("was undone")
    assert repo.files() == {"new.txt": later.replace(b"fifteen", b"line 15")}


def test_a_cancelled_undo_commits_nothing_and_forgets_what_was_settled(github, model_server, app):
    repo = github.create_repo({"a.txt": LINES})
    model_server.script(change("a.txt", 2, "ours"), answer("Changed."))
    screen = open_app(app, model_server, repo.config())
    screen.finish("Change it", "Changed.")
    screen.press("Commit")
    expect(screen.button("Undo")).to_be_visible()
    head = repo.push({"a.txt": lines(n2="later")})
    for settle in (True, False):
        screen.press("Undo")
        screen.press("Revert")
        expect(screen.changes.get_by_role("group", name="Conflict in a.txt")).to_be_visible()
        screen.page.reload()
        screen.page.get_by_role("tab", name="Changes").click()
        expect(screen.changes.get_by_role("group", name="Conflict in a.txt")).to_be_visible()
        if settle:
            screen.press("Keep mine")
            expect(screen.button("Finish the undo")).to_be_visible()
        screen.press("Cancel the undo")
        expect(screen.changes.get_by_text("No uncommitted changes")).to_be_visible()
        expect(screen.button("Cancel the undo")).to_be_hidden()
        assert repo.head() == head

    model_server.script(change("a.txt", 9, "nine"), answer("Went on."))
    screen.finish("Change another", "Went on.")
    screen.press("Commit")
    expect(screen.button("Undo")).to_have_count(2)
    assert repo.files() == {"a.txt": lines(n2="later", n9="nine").encode()}


def test_an_open_editor_and_a_drop_do_not_erase_what_the_agent_wrote(github, model_server, app):
    repo = github.create_repo({"a.txt": LINES, ".gitignore": "*.log\n"})
    meanwhile = Hold(change("a.txt", 10, "agent") + change("a.txt", 18, "also agent"))
    model_server.script(meanwhile, answer("Edited."))
    screen = open_app(app, model_server, repo.config())
    expect(screen.button("Run")).to_be_visible()
    drop(screen.page, "a.txt", lines(n2="dropped").encode())
    screen.press("Add to changes")
    expect(screen.changes).to_contain_text("+dropped")
    drop(screen.page, "debug.log", b"noise")
    screen.press("Add to changes")
    expect(screen.changes).to_contain_text("Left out, as .gitignore says: debug.log")

    screen.say("Edit it")
    screen.press("Edit a.txt")
    expect(screen.dialog.get_by_role("textbox")).to_be_visible()
    meanwhile.release.set()
    expect(screen.page.get_by_text("Edited.")).to_be_attached()
    edit(screen, "line 10\n", "hand\n")
    screen.press("Combine by hand")
    edit(screen, "<<<<<<< mine\nhand\n=======\nagent\n>>>>>>> theirs\n", "both\n")
    expect(screen.dialog).to_have_count(0)

    drop(screen.page, "a.txt", b"other\n")
    screen.press("Add to changes")
    expect(screen.page.get_by_role("dialog", name="Replace your changes?")).to_contain_text("a.txt")
    screen.press("Cancel")
    screen.press("Commit")
    expect(screen.transcript).to_contain_text("Committed")
    assert repo.files().keys() == {".gitignore", "a.txt"}
    assert repo.files()["a.txt"].decode() == lines(n2="dropped", n10="both", n18="also agent")


def test_files_refuses_conflict_markers_and_settles_by_side(github, app):
    repo = github.create_repo({"a.txt": LINES})
    explorer = Explorer(app, {"github-fs-config": repo.config()})
    explorer.open("a.txt").fill(lines(n2="mine", n10="only mine"))
    repo.push({"a.txt": lines(n2="theirs", n19="only theirs")})
    explorer.press("Save")
    explorer.save("Keep theirs")
    assert repo.files()["a.txt"].decode() == lines(n2="theirs", n10="only mine", n19="only theirs")

    explorer.editor("a.txt").fill("mine\n")
    head = repo.push({"a.txt": "theirs\n"})
    explorer.press("Save")
    explorer.press("Combine by hand")
    explorer.press("Save")
    expect(explorer.page.get_by_role("alert")).to_contain_text("conflict markers")
    assert repo.head() == head
