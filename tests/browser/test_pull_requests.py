"""A run's pull request in the page: its wording, its live state and its actions, checked on the forge."""

from playwright.sync_api import expect

from tests.browser.screen import DESKTOP, PHONE, Screen, open_app
from tests.chromium import long_timers_held, python
from tests.standins.model import action, answer

LINES = "".join(f"line {number}\n" for number in range(1, 21))
HOLD_THE_RUN = """
from contextlib import AsyncExitStack
from tabloop.hosts import current_host
from tabloop.loop.log import RunLog
holding = AsyncExitStack()
await holding.enter_async_context(RunLog(current_host().store, "{id}").held())
"""


def edits(path, old, new, reply):
    return action("fs_edit", path=path, old=old, new=new), answer(reply)


def come_back(screen):
    """As when the user returns from the forge's own page."""
    screen.page.evaluate("dispatchEvent(new Event('focus'))")


def propose(screen):
    screen.page.get_by_label("New branch and pull request").check()
    screen.press("Open pull request")


def with_pull_request(app, repo, model_server):
    """A run whose pull request #1, from tabloop/change-line-two, changes line 2 of a.txt."""
    model_server.script(*edits("a.txt", "line 2\n", "ours\n", "Change line two."))
    screen = open_app(app, model_server, repo.config())
    screen.finish("Go", "Change line two.")
    propose(screen)
    expect(screen.pull).to_contain_text("Open#1 Change line two")
    return screen, "tabloop/change-line-two"


def test_a_goal_is_seen_through_review_checks_and_a_squash_on_gitea(app, gitea, model_server):
    repo = gitea.create_repo({"greeting.txt": "Helo\n", "VERSION": "1\n"})
    title, body = "Spell the greeting right", "It lacked an L.\n\nTested by reading it."
    model_server.script(
        action("fs_edit", path="greeting.txt", old="Helo", new="Hello"),
        action("propose", title=title, body=body),
        answer("Mended it."),
    )
    screen = open_app(app, model_server, repo.config("bot"))
    page, branch = screen.page, "tabloop/spell-the-greeting-right"
    screen.finish("the greeting looks off??", "Mended it.")
    expect(page.get_by_label("Commit message")).to_have_value(title)
    expect(page.get_by_label("Description")).to_have_value(body)
    expect(page.get_by_label("New branch", exact=True)).to_have_value(branch)
    propose(screen)
    expect(screen.pull).to_contain_text(f"Open#1 {title}")
    expect(screen.pull).to_contain_text("No check has run")
    pull = repo.api("GET", "/pulls/1")
    assert (pull["title"], pull["body"], pull["head"]["ref"]) == (title, body, branch)
    assert repo.git("log", "-1", "--format=%B", branch) == f"{title}\n\n{body}"
    expect(screen.pull.get_by_role("link")).to_have_attribute("href", pull["html_url"])

    repo.add_review(1, "Nearly.", comments=[("greeting.txt", 1, "Greet the <b>world</b>.")])
    come_back(screen)
    expect(screen.pull).to_contain_text("Changes requested")
    model_server.script(*edits("greeting.txt", "Hello", "Hello, world", "Greeted the whole world."))
    screen.press("Take up comments (1)")
    expect(screen.transcript).to_contain_text("Greeted the whole world.")
    screen.wait_for("Done")
    asked = model_server.requests[3].last
    assert "greeting.txt, line 1: Greet the <b>world</b>." in asked and "+Hello" in asked
    assert repo.files(branch)["greeting.txt"] == b"Hello\n"
    screen.press("Commit to pull request #1")
    expect(screen.button("Undo")).to_have_count(2)
    expect(screen.button("Take up comments (1)")).to_have_count(0)

    repo.add_status(repo.head(branch), "ci/version", "failure", "VERSION was not raised")
    page.reload()
    expect(screen.pull).to_contain_text("Checks: 1 failed")
    assert screen.violations() == []
    model_server.script(*edits("VERSION", "1", "2", "Raised the version too."))
    screen.press("Fix until green")
    expect(screen.button("Undo")).to_have_count(3)
    screen.wait_for("Waiting for the checks")
    assert "VERSION was not raised" in model_server.requests[5].last
    repo.add_status(repo.head(branch), "ci/version", "success")
    expect(screen.transcript).to_contain_text("Checks pass: ci/version.")
    expect(screen.pull).to_contain_text("Checks: 1 passed")
    expect(screen.button("Fix until green")).to_have_count(0)

    repo.merge_pull(1, "squash", delete_branch=True)
    come_back(screen)
    expect(screen.pull).to_contain_text("Merged#1")
    expect(screen.pull).to_contain_text("A follow-up starts from main.")
    assert repo.files() == {"greeting.txt": b"Hello, world\n", "VERSION": b"2\n"}
    assert len(repo.messages()) == 2

    model_server.script(*edits("greeting.txt", "world", "world!", "End the greeting with a bang."))
    screen.finish("More cheer, please", "End the greeting with a bang.")
    expect(page.get_by_label("New branch and pull request")).to_be_checked()
    screen.press("Open pull request")
    expect(screen.pull).to_contain_text("Open#2 End the greeting with a bang")
    fresh = repo.api("GET", "/pulls/2")["head"]["ref"]
    assert fresh == "tabloop/end-the-greeting-with-a-bang"
    assert repo.git("rev-parse", f"{fresh}^") == repo.head()
    assert repo.git("diff", "--numstat", "main", fresh).split() == ["1", "1", "greeting.txt"]


def test_the_form_sends_what_it_shows_and_a_failed_opening_is_tried_again(app, github, model_server):
    repo = github.create_repo({"a.txt": LINES})
    model_server.script(*edits("a.txt", "line 2\n", "ours\n", "Changed line two. It was wrong."))
    screen = open_app(app, model_server, repo.config(), size=PHONE)
    page = screen.page
    screen.finish("Go", "It was wrong.")
    screen.press("Review 1 file")
    expect(page.get_by_label("Description")).to_have_value("Changed line two. It was wrong.")
    page.get_by_label("New branch and pull request").check()
    page.get_by_label("Commit message").fill("Café: my own title")
    page.get_by_label("Description").fill("")
    page.reload()
    screen.press("Review 1 file")
    expect(page.get_by_label("New branch", exact=True)).to_have_value("tabloop/cafe-my-own-title")
    github.fail("POST", "/pulls", status=422, message="Validation Failed")
    screen.press("Open pull request")
    expect(screen.pull).to_contain_text("Pushed, with no pull request.")
    expect(page.get_by_role("alert")).to_contain_text("Validation Failed")
    assert screen.violations() == []
    assert repo.pulls == {}

    screen.press("Try again", screen.pull)
    expect(screen.pull).to_contain_text("Open#1 Café: my own title")
    expect(page.get_by_role("alert")).to_have_count(0)
    [pull] = repo.pulls.values()
    assert (pull["head"]["ref"], pull["body"] or "") == ("tabloop/cafe-my-own-title", "")
    assert repo.git("log", "--format=%B", "main..tabloop/cafe-my-own-title") == "Café: my own title"


def test_an_update_from_the_base_merges_and_its_conflict_is_settled_in_changes(app, github, model_server):
    repo = github.create_repo({"a.txt": LINES})
    screen, branch = with_pull_request(app, repo, model_server)
    expect(screen.button("Update from base")).to_have_count(0)
    repo.push({"b.txt": "B"})
    come_back(screen)
    expect(screen.pull).to_contain_text("Behind main")
    screen.press("Update from base")
    expect(screen.transcript).to_contain_text(f"main was merged into {branch}.")
    expect(screen.button("Update from base")).to_have_count(0)
    assert repo.files(branch)["b.txt"] == b"B"

    repo.push({"a.txt": LINES.replace("line 2\n", "theirs\n").replace("line 19\n", "only theirs\n")})
    before, conflict = repo.head(branch), screen.page.get_by_role("group", name="Conflict in a.txt")
    come_back(screen)
    expect(screen.pull).to_contain_text("Conflicts with main")
    screen.press("Update from base")
    expect(conflict).to_contain_text("Theirs, on the base")
    assert screen.violations() == []
    screen.press("Cancel the update")
    expect(screen.changes.get_by_text("No uncommitted changes")).to_be_visible()
    assert repo.head(branch) == before

    screen.press("Update from base")
    screen.press("Keep mine", conflict)
    screen.press("Finish the update")
    expect(screen.transcript.get_by_text(f"main was merged into {branch}.")).to_have_count(2)
    expect(screen.button("Update from base")).to_have_count(0)
    settled = LINES.replace("line 2\n", "ours\n").replace("line 19\n", "only theirs\n")
    assert repo.files(branch) == {"a.txt": settled.encode(), "b.txt": b"B"}
    assert repo.git("merge-base", "main", branch) == repo.head()


def test_waiting_is_stopped_and_a_fix_that_removes_a_test_waits_for_review(app, github, model_server):
    repo = github.create_repo({"a.txt": LINES, "tests/test_a.py": "def test_a():\n    assert False\n"})
    screen, branch = with_pull_request(app, repo, model_server)
    head = repo.head(branch)
    repo.add_check(head, conclusion=None)
    screen.press("Fix until green")
    expect(screen.pull).to_contain_text("Checks: 1 pending")
    expect(screen.button("Fix until green")).to_be_disabled()
    with long_timers_held(screen.page):
        screen.press("Stop")
        screen.wait_for("Done")

    repo.add_check(head, conclusion="failure", log="test_a failed")
    model_server.script(action("fs_delete", path="tests/test_a.py"), answer("Removed the failing test."))
    screen.press("Fix until green")
    expect(screen.page.get_by_role("alert")).to_contain_text("removes a test in tests/test_a.py")
    expect(screen.changes).to_contain_text("-def test_a")
    screen.pull.get_by_role("button", name="Checks: 1 failed").click()
    expect(screen.pull.get_by_role("listitem")).to_contain_text("tests Failed")
    assert screen.violations() == []
    assert repo.head(branch) == head


def test_every_tab_shows_what_the_forge_shows_whichever_repository_is_saved(app, github, model_server):
    repo, other = github.create_repo({"a.txt": LINES}), github.create_repo({"b": "B"}, name="owner/other")
    other.push({"b": "C"}, branch="theirs")
    other.add_pull("theirs", title="Not this one")
    first, branch = with_pull_request(app, repo, model_server)
    first.page.evaluate("(config) => tabloop.saveGitHubFSConfig(config)", other.config())
    second = Screen(app.open("index.html#" + first.page.url.partition("#")[2], size=DESKTOP))
    expect(second.pull).to_contain_text("Open#1 Change line two")

    second.page.route("**/pulls/1", lambda route: route.fulfill(status=400, json={"message": "Out of order"}))
    come_back(second)
    expect(second.pull.get_by_role("alert")).to_contain_text("This is how it stood")
    second.page.unroute("**/pulls/1")
    second.press("Read it again")
    expect(second.pull.get_by_role("alert")).to_have_count(0)

    repo.close_pull(1)
    come_back(second)
    expect(second.pull).to_contain_text("Closed#1")
    repo.reopen_pull(1)
    come_back(second)
    expect(second.pull).to_contain_text("Open#1")

    # The choice to join a pull request is no choice to commit to the base, once that is merged.
    model_server.script(*edits("a.txt", "line 9\n", "nine\n", "Change line nine."))
    second.finish("One more", "Change line nine.")
    second.page.get_by_label("New branch and pull request").check()
    second.page.get_by_label(f"Commit to pull request #1, on {branch}").check()
    python(first.page, HOLD_THE_RUN.format(id=first.page.url.partition("run=")[2]))
    repo.merge_pull(1)
    come_back(second)
    expect(second.pull).to_contain_text("Merged#1")
    python(first.page, "await holding.aclose()")
    expect(second.page.get_by_label("New branch and pull request")).to_be_checked()
    second.press("Open pull request")
    expect(second.pull).to_contain_text("Open#2 Change line nine")
    come_back(first)
    expect(first.pull).to_contain_text("Open#2 Change line nine")
    assert repo.git("diff", "--numstat", "main", "tabloop/change-line-nine").split() == ["1", "1", "a.txt"]
    assert len(other.pulls) == 1


def test_only_one_tab_at_a_time_fixes_until_green(app, github, model_server):
    repo = github.create_repo({"a.txt": LINES})
    repo.ci = lambda sha: repo.add_check(sha, conclusion=None)
    screen, _ = with_pull_request(app, repo, model_server)
    screen.press("Fix until green")
    expect(screen.transcript).to_contain_text("Waiting for the checks of")
    other = Screen(app.open("index.html#" + screen.page.url.partition("#")[2], size=DESKTOP))
    other.press("Fix until green")
    expect(other.page.get_by_text("Another tab or process is working on the checks")).to_be_visible()

    screen.press("Stop")
    expect(screen.button("Fix until green")).to_be_enabled()
    other.press("Fix until green")
    expect(other.transcript.get_by_text("Waiting for the checks of")).to_have_count(2)
