"""The page names the place that a commit goes to, and the commit goes there."""

from playwright.sync_api import expect

from tests.browser.screen import DESKTOP, PHONE, Screen, open_app
from tests.standins.model import Hold, action, answer


def writes(path, content="new\n"):
    return action("fs_write", path=path, content=content), answer(f"Wrote {path}.")


def save_in_files(screen, path):
    screen.page.get_by_role("tab", name="Files").click()
    screen.press("New file")
    screen.page.get_by_role("dialog").get_by_label("Path").fill(path)
    screen.press("Create")
    screen.press("Save")
    expect(screen.page.get_by_text("Committed as")).to_be_visible()


def test_a_run_names_its_own_repository_and_branch_wherever_it_moves(github, model_server, app):
    repo, other = github.create_repo({"a.txt": "A"}), github.create_repo({"b.txt": "B"}, name="owner/other")
    name = repo.name
    model_server.script(*writes("one.txt"), *writes("two.txt"))
    screen = open_app(app, model_server, repo.config(), size=PHONE)
    page, header = screen.page, screen.page.get_by_role("banner")
    screen.finish("Write one", "Wrote one.txt.")
    page.evaluate("(config) => tabloop.saveGitHubFSConfig(config)", other.config())
    expect(page.get_by_text("New runs go to")).to_contain_text("other")
    expect(header).to_contain_text(name)
    expect(header.get_by_text("main")).to_be_visible()
    screen.press("Review 1 file")
    expect(page.get_by_label(f"Commit to main in {name}")).to_be_checked()
    screen.press("Commit")
    expect(screen.transcript).to_contain_text(f"to main in {name}")

    screen.finish("Write two", "Wrote two.txt.")
    screen.press("Review 1 file")
    page.get_by_label("New branch and pull request").check()
    branch = page.get_by_label("New branch", exact=True)
    branch.fill("   ")
    screen.press("Open pull request")
    expect(branch).to_be_focused()
    branch.fill("proposed")
    screen.press("Open pull request")
    expect(header.get_by_text("proposed")).to_be_visible()
    screen.button("Undo").first.click()
    expect(screen.dialog).to_contain_text(f"on main in {name}")
    screen.press("Cancel")
    save_in_files(screen, "three.txt")
    assert sorted(repo.files()) == ["a.txt", "one.txt"]
    assert sorted(repo.files("proposed")) == ["a.txt", "one.txt", "three.txt", "two.txt"]
    assert sorted(other.files()) == ["b.txt"]


def test_files_follows_a_run_to_the_fork_where_automatic_commit_is_not_offered(github, model_server, app):
    repo = github.create_repo({"a.txt": "A"})
    model_server.script(*writes("one.txt"), *writes("two.txt"))
    screen = open_app(app, model_server, repo.config("stranger"))
    screen.finish("Write one", "Wrote one.txt.")
    screen.page.get_by_label("New branch", exact=True).fill("idea")
    screen.press("Open pull request")
    expect(screen.page.get_by_role("banner")).to_contain_text("stranger/project")
    screen.finish("Write two", "Wrote two.txt.")
    joins = screen.page.get_by_label("Commit to pull request #1, on idea in stranger/project")
    expect(joins).to_be_checked()
    expect(joins).to_be_visible()
    expect(screen.page.get_by_label("Commit automatically")).to_be_hidden()
    save_in_files(screen, "three.txt")
    assert sorted(github.repos["stranger/project"].files("idea")) == ["a.txt", "one.txt", "three.txt"]
    assert sorted(repo.files()) == ["a.txt"]


def test_a_draft_in_files_outlives_its_branch(github, model_server, app):
    repo = github.create_repo({"a.txt": "1\n\n3\n"})
    model_server.script(*writes("one.txt"), answer("Nothing more."))
    screen = open_app(app, model_server, repo.config())
    page = screen.page
    screen.finish("Write one", "Wrote one.txt.")
    page.get_by_label("New branch and pull request").check()
    page.get_by_label("New branch", exact=True).fill("idea")
    screen.press("Open pull request")
    expect(page.get_by_role("banner")).to_contain_text("idea")
    page.get_by_role("tab", name="Files").click()
    page.get_by_role("treeitem", name="a.txt").click()
    page.get_by_role("textbox", name="a.txt", exact=True).fill("mine\n\n3\n")
    repo.push({"a.txt": "1\n\ntheirs\n"})
    repo.git("branch", "-D", "idea")
    screen.finish("Anything else?", "Nothing more.")
    screen.press("Bring here from idea: a.txt")
    screen.press("Save")
    expect(page.get_by_text("Committed as")).to_be_visible()
    assert repo.files() == {"a.txt": b"mine\n\ntheirs\n"}


def test_a_second_window_commits_only_what_it_shows(github, model_server, app):
    repo = github.create_repo({"a.txt": "A"})
    model_server.script(*writes("one.txt"), *writes("two.txt"))
    first = open_app(app, model_server, repo.config())
    first.finish("Write one", "Wrote one.txt.")
    second = Screen(app.open("index.html#" + first.page.url.partition("#")[2], size=DESKTOP))
    expect(second.changes).to_contain_text("one.txt")
    first.finish("Write two", "Wrote two.txt.")
    second.button("Commit").hover()
    second.page.mouse.down()
    second.page.evaluate("dispatchEvent(new Event('focus'))")  # as a click on a window behind does
    expect(second.changes).to_contain_text("two.txt")
    second.page.mouse.up()
    expect(second.changes).to_contain_text("no longer those that you saw")
    assert sorted(repo.files()) == ["a.txt"]
    second.press("Commit")
    expect(second.transcript).to_contain_text("Committed")
    assert sorted(repo.files()) == ["a.txt", "one.txt", "two.txt"]


def test_an_automatic_commit_is_part_of_the_run_and_its_conflict_is_shown(github, model_server, app):
    repo = github.create_repo({"a.txt": "A\n"})
    late = Hold(answer("Changed it."))
    model_server.script(*writes("one.txt"), *writes("two.txt"))
    model_server.script(action("fs_edit", path="a.txt", old="A", new="ours"), late)
    screen = open_app(app, model_server, repo.config())
    screen.finish("Write one", "Wrote one.txt.")
    screen.page.get_by_label("Commit automatically").check()
    screen.page.get_by_role("navigation").get_by_role("button", name="New run").click()
    screen.finish("Write two", "Wrote two.txt.")
    assert sorted(repo.files()) == ["a.txt", "two.txt"]
    types = "document.querySelector('tabloop-agent').session.agent.log.map((event) => event.type)"
    assert screen.page.evaluate(types)[-2:] == ["commit", "run_end"]

    screen.say("Change a.txt")
    expect(screen.changes).to_contain_text("+ours")
    repo.push({"a.txt": "theirs\n"})
    late.release.set()
    screen.press("Keep mine")
    expect(screen.changes).to_contain_text("All settled")
    screen.press("Commit")
    expect(screen.button("Undo")).to_have_count(2)
    assert repo.files()["a.txt"] == b"ours\n"


def test_the_first_screen_says_that_commits_are_automatic_and_turns_that_off(github, model_server, app):
    repo = github.create_repo({"a.txt": "A"})
    model_server.script(*writes("one.txt"), *writes("two.txt"))
    screen = open_app(app, model_server, repo.config())
    screen.finish("Write one", "Wrote one.txt.")
    screen.page.get_by_label("Commit automatically").check()
    screen.press("New run", screen.page.get_by_role("navigation"))
    expect(screen.page.get_by_text("commits without your review")).to_be_visible()
    screen.press("Review before committing")
    expect(screen.page.get_by_text("you review what it changed")).to_be_visible()
    screen.finish("Write two", "Wrote two.txt.")
    expect(screen.changes).to_contain_text("two.txt")
    assert sorted(repo.files()) == ["a.txt"]
