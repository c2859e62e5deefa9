"""The app while the forge is out of reach, and the browser believes that it is online."""

import threading

import pytest
from playwright.sync_api import expect

from tests.browser.screen import PHONE, open_app
from tests.standins.model import action, answer
from tests.support import HANG_SECONDS

LINES = "one\n\n\n\nfive\n"
WAITING = "Waiting for the network. The commit is made when it is back."
LAST_KNOWN = "from the last known state of main"


@pytest.fixture
def repo(github):
    return github.create_repo({"a.txt": LINES, "unread.png": b"\0"})


@pytest.fixture
def screen(repo, model_server, app):
    """With a run that has a change to a.txt staged."""
    model_server.script(action("fs_edit", path="a.txt", old="one", new="ONE"), answer("Changed it."))
    screen = open_app(app, model_server, repo.config())
    screen.finish("Shout the first line", "Changed it.")
    expect(screen.changes).to_contain_text("+ONE")
    return screen


def reload(screen):
    screen.page.reload()
    expect(screen.changes).to_contain_text("+ONE")


def new_run(screen):
    screen.page.get_by_role("navigation").get_by_role("button", name="New run").click()


def test_runs_go_on_from_the_last_known_state(screen, repo, github, model_server):
    github.cut_off()
    repo.push({"later.txt": ""})
    reload(screen)
    model_server.script(
        action("fs_read", path="unread.png"),
        action("fs_delete", path="unread.png"),
        action("shell", command="ls; cat a.txt; echo made > made.txt"),
        answer("Looked."),
    )
    screen.finish("Look around", "Looked.")
    expect(screen.transcript).to_contain_text(LAST_KNOWN)
    read, deleted, ran = model_server.requests[-1].results[-3:]
    assert "unread.png has not been downloaded" in read and "unread.png has not been downloaded" in deleted
    assert "ONE" in ran and "did not see: unread.png" in ran and "later.txt" not in ran
    expect(screen.changes).to_contain_text("2 files changed")

    new_run(screen)
    model_server.script(action("fs_search", query="five"), answer("Found it."))
    screen.finish("Find five", "Found it.")
    expect(screen.transcript).to_contain_text(LAST_KNOWN)
    expect(screen.transcript).not_to_contain_text("Trying again")
    assert "a.txt" in model_server.requests[-1].last

    github.mend()
    model_server.script(action("fs_list"), answer("Listed."))
    screen.finish("And now?", "Listed.")
    assert "later.txt" in model_server.requests[-1].last
    expect(screen.transcript.get_by_text(LAST_KNOWN)).to_have_count(1)


def test_a_commit_waits_over_a_reload_and_lands_once_beside_a_colleagues(screen, repo, github):
    github.cut_off()
    screen.page.get_by_label("Commit message").fill("Shout")
    screen.press("Commit")
    expect(screen.changes).to_contain_text(WAITING)
    assert screen.violations() == []
    screen.press("Stop waiting")
    expect(screen.changes).not_to_contain_text(WAITING)
    reload(screen)
    expect(screen.changes).not_to_contain_text(WAITING)

    screen.press("Commit")
    expect(screen.changes).to_contain_text(WAITING)
    reload(screen)
    expect(screen.changes).to_contain_text(WAITING)
    repo.push({"a.txt": LINES.replace("five", "FIVE")}, "Theirs")
    github.mend()
    expect(screen.button("Undo")).to_be_visible()
    expect(screen.changes).not_to_contain_text(WAITING)
    assert repo.messages() == ["Shout", "Theirs", "First commit"]
    assert repo.files()["a.txt"] == LINES.upper().encode()


def test_a_wait_is_one_and_the_same_while_another_run_is_on_screen(screen, repo, github):
    def come_back():
        screen.page.get_by_role("link", name="Shout the first line").click()
        expect(screen.changes).to_contain_text(WAITING)

    github.cut_off()
    screen.page.get_by_label("Commit message").fill("Withdrawn")
    screen.press("Commit")
    expect(screen.changes).to_contain_text(WAITING)
    note = screen.changes.get_by_text(WAITING).element_handle()
    new_run(screen)
    come_back()
    assert note.is_visible()
    screen.press("Stop waiting")

    screen.page.get_by_label("Commit message").fill("Shout")
    screen.press("Commit")
    expect(screen.changes).to_contain_text(WAITING)
    new_run(screen)
    screen.page.reload()
    expect(screen.page.get_by_role("navigation")).to_contain_text("1 uncommitted")
    github.mend()
    expect(screen.page.get_by_role("navigation")).not_to_contain_text("1 uncommitted")
    assert repo.messages() == ["Shout", "First commit"]


def test_a_pull_request_whose_commit_was_cut_off_on_its_way_back_opens_once(screen, repo, github):
    def cut(request):
        if request.method == "PATCH":
            github.before.remove(cut)
            github.fail("PATCH", "", None, applied=True)
            github.cut_off()

    github.before.append(cut)
    screen.page.get_by_label("New branch and pull request").check()
    screen.page.get_by_label("New branch", exact=True).fill("shout")
    screen.press("Open pull request")
    expect(screen.changes).to_contain_text(WAITING)
    reload(screen)
    expect(screen.changes).to_contain_text(WAITING)
    github.mend()
    expect(screen.transcript.get_by_role("link", name="pull request #1")).to_be_visible()
    expect(screen.changes).not_to_contain_text(WAITING)
    assert (len(repo.pulls), len(repo.messages("shout")), len(repo.messages())) == (1, 2, 1)


def test_an_automatic_commit_waits_takes_messages_and_can_be_stopped(screen, repo, github, model_server):
    screen.page.get_by_label("Commit automatically").check()
    github.cut_off()
    model_server.script(answer("Ready."), action("fs_write", path="b.txt", content="B"), answer("Wrote."))
    screen.say("Finish")
    screen.wait_for("Waiting for the network")
    screen.say("Write b.txt too")
    expect(screen.transcript).to_contain_text("Wrote.")
    screen.wait_for("Waiting for the network")
    screen.press("Stop")
    screen.press("Resume")
    screen.wait_for("Waiting for the network")
    github.mend()
    screen.wait_for("Done")
    assert (len(repo.messages()), repo.files()["b.txt"], repo.files()["a.txt"][:3]) == (2, b"B", b"ONE")


def test_an_issues_run_goes_on_and_its_pull_request_waits(repo, github, model_server, app):
    number = repo.add_issue("Shout the first line")
    model_server.script(answer("1. Edit a.txt."))
    model_server.script(action("fs_edit", path="a.txt", old="one", new="ONE"), answer("Changed it."))
    screen = open_app(app, model_server, repo.config())
    screen.page.get_by_role("tab", name="Issues").click()
    row = screen.page.get_by_role("group", name=f"Issue {number}", exact=True)
    screen.press("Implement", row)
    screen.press("Review the changes", row)
    screen.wait_for("Done")
    github.cut_off()
    reload(screen)
    model_server.script(action("fs_edit", path="a.txt", old="five", new="FIVE"), answer("And the last."))
    screen.finish("The last too", "And the last.")
    screen.page.get_by_label("Then fix until green").uncheck()
    screen.press("Open pull request")
    expect(screen.changes).to_contain_text(WAITING)
    github.mend()
    expect(screen.transcript.get_by_role("link", name="pull request #2")).to_be_visible()
    [pull] = repo.pulls.values()
    assert repo.files(pull["head"]["ref"])["a.txt"] == LINES.upper().encode()


def test_files_shows_the_last_known_state_where_requests_are_swallowed(screen, repo, github):
    page, is_back = screen.page, threading.Event()
    github.before.append(lambda _: is_back.wait(HANG_SECONDS))
    try:
        reload(screen)
        page.set_viewport_size({"width": PHONE[0], "height": PHONE[1]})
        page.get_by_role("tab", name="Files").click()
        expect(page.get_by_text("Offline. These are the last known files.")).to_be_visible()
        page.get_by_role("treeitem", name="unread.png").click()
        expect(page.get_by_role("alert")).to_contain_text("unread.png has not been downloaded")
        page.get_by_role("treeitem", name="a.txt").click()
        editor = page.get_by_role("textbox", name="a.txt", exact=True)
        expect(editor).to_have_value(LINES)
        editor.fill("Mine\n")
        screen.press("Save")
        expect(page.get_by_text(WAITING)).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE[0]
    finally:
        is_back.set()
    expect(page.get_by_text("Committed as")).to_be_visible()
    expect(page.get_by_text("Offline. These")).to_be_hidden()
    assert (len(repo.messages()), repo.files()["a.txt"]) == (2, b"Mine\n")


def test_issues_are_read_again_when_the_browser_is_back_online(app, repo, github, model_server):
    repo.add_issue("Shout less")
    model_server.script(answer("1. Whisper."))
    screen = open_app(app, model_server, repo.config())
    page, panel = screen.page, screen.page.locator("issues-panel")
    page.get_by_role("tab", name="Issues").click()
    screen.press("Plan", panel)
    plan = panel.get_by_role("textbox", name="Plan")
    expect(screen.button("Save plan")).to_be_visible()
    plan.fill("1. Murmur.")
    github.cut_off()
    screen.press("Refresh", panel)
    expect(panel.get_by_role("alert")).to_be_visible()
    expect(panel.get_by_text("This may be out of date")).to_be_visible()

    github.mend()
    repo.add_issue("Sing more")
    page.evaluate("dispatchEvent(new Event('online'))")
    expect(panel.get_by_role("link", name="Sing more")).to_be_visible()
    expect(panel.get_by_role("alert")).to_be_hidden()
    expect(panel.get_by_text("This may be out of date")).to_be_hidden()
    expect(plan).to_have_value("1. Murmur.")


def test_a_follow_up_asks_the_forge_once_before_the_model(screen, github, model_server):
    before, asked = len(github.requests), []
    model_server.respond = lambda _: asked.extend(github.requests[before:]) or answer("Nothing more.")
    screen.finish("Anything else?", "Nothing more.")
    assert [request.path for request in asked] == ["/repos/owner/project/git/ref/heads/main"]
