"""The Issues panel: from an issue to a pull request, in the tab."""

import json
import re

import pytest
from playwright.sync_api import Error, expect

from tests.agents.issues import GREETING
from tests.browser.screen import DESKTOP, PHONE, open_app
from tests.chromium import long_timers_held, python, python_workers, save_settings, wait_until
from tests.mcp.sdk_server import sdk_server
from tests.standins.model import Hold, action, answer
from tests.support import ROOT

FILES = {"greeting.txt": "Helo\n", "VERSION": "1\n"}
SESSION = "document.querySelector('tabloop-agent').session"


def issue(screen, number):
    return screen.page.get_by_role("group", name=f"Issue {number}", exact=True)


def wait_for(row, status):
    expect(row.get_by_role("status")).to_have_text(status)


def open_issues(app, model_server, repo, **look):
    screen = open_app(app, model_server, repo.config(), **look)
    show_issues(screen)
    return screen


def show_issues(screen):
    screen.page.get_by_role("tab", name="Issues").click()


def mends(reply="Mended the spelling."):
    return action("fs_edit", path="greeting.txt", old="Helo", new="Hello"), answer(reply)


def comments(repo, number):
    return [comment["body"] for comment in repo.comments[number]]


def test_an_issue_is_planned_reviewed_after_a_reload_and_fixed_until_green(app, github, model_server):
    repo = github.create_repo(FILES)
    number = repo.add_issue("Fix the <b>greeting</b>", "It is misspelled.", labels=["bug"])
    repo.add_issue("Explain the version", labels=["question"])

    def ci(sha):
        bumped = repo.files(sha)["VERSION"] == b"2\n"
        repo.add_check(sha, conclusion="success" if bumped else "failure", log="VERSION was not raised")

    repo.ci = ci
    model_server.script(
        answer("1. Edit greeting.txt."),
        action("fs_read", path="greeting.txt"),
        action("fs_write", path="greeting.txt", content="Hello\n"),
        answer("Mended the spelling."),
        action("fs_read", path="VERSION"),
        action("fs_write", path="VERSION", content="2\n"),
        answer("Raised the version."),
    )
    screen = open_app(app, model_server, repo.config())
    page, row = screen.page, issue(screen, number)
    page.get_by_role("tab", name="Issues").click()
    expect(row).to_contain_text("Fix the <b>greeting</b>")
    assert screen.violations() == []
    screen.press("bug")
    expect(page.get_by_text("Explain the version")).to_be_hidden()

    screen.press("Plan", row)
    wait_for(row, "Planned")
    expect(row.get_by_role("textbox", name="Plan")).to_have_value("1. Edit greeting.txt.")
    row.get_by_role("textbox", name="Plan").fill("1. Spell it with two Ls.")
    assert screen.violations() == []
    screen.press("Implement", row)
    wait_for(row, "Needs your review")
    assert "Spell it with two Ls" in model_server.requests[1].text

    screen.press("Open the run", row)
    expect(screen.transcript).to_contain_text("Mended the spelling.")
    for method in ("commit('Mine', 'main')", "openPullRequest('Mine', 'mine')"):
        with pytest.raises(Error, match="commits only to"):
            page.evaluate(f"{SESSION}.agent.{method}")
    assert (list(repo.branches()), repo.files()["greeting.txt"]) == (["main"], b"Helo\n")

    page.reload()
    show_issues(screen)
    screen.press("Review the changes", row)
    expect(screen.changes).to_contain_text("+Hello")
    expect(screen.changes).to_contain_text("into main in owner/project")
    expect(screen.button("Commit")).to_have_count(0)
    expect(page.get_by_label("Commit message")).to_have_value("Fix the <b>greeting</b>")
    assert screen.violations() == []
    screen.press("Open pull request")
    expect(screen.transcript).to_contain_text("ready for review")
    expect(screen.pull).to_contain_text("Open#3 Fix the <b>greeting</b>")
    screen.wait_for("Done")
    show_issues(screen)
    wait_for(row, "Pull request")
    expect(row).to_contain_text("Checks passed")
    assert screen.violations() == []

    [pull] = repo.pulls.values()
    [branch] = set(repo.branches()) - {"main"}
    assert (pull["draft"], repo.files(branch)) == (False, {"greeting.txt": b"Hello\n", "VERSION": b"2\n"})
    assert "VERSION was not raised" in model_server.requests[4].text
    assert len(repo.comments[number]) == 2 and f"Closes #{number}" in pull["body"]
    expect(row.get_by_role("link", name="View the pull request")).to_have_attribute("href", pull["html_url"])

    repo.add_comment(number, "Add a bang, please.")
    model_server.script(
        action("fs_edit", path="greeting.txt", old="Hello", new="Hello!"), answer("Added the bang.")
    )
    page.evaluate("dispatchEvent(new Event('focus'))")
    screen.press("Take up comments (1)")
    wait_for(row, "Needs your review")
    screen.press("Review the changes", row)
    screen.press("Commit to pull request #3")
    expect(screen.transcript.get_by_text(f"Commented on issue #{number}.")).to_have_count(2)
    assert (len(repo.pulls), repo.files(branch)["greeting.txt"]) == (1, b"Hello!\n")
    assert "Added the bang." in comments(repo, number)[-1]


def test_several_issues_queue_and_each_can_be_stopped_or_asked_about(app, github, model_server):
    repo = github.create_repo(FILES)
    numbers = [repo.add_issue(title) for title in ("First", "Second", "Third")]
    screen = open_app(app, model_server, repo.config(), size=PHONE, dark=True)
    page, (first, second, third) = screen.page, (issue(screen, number) for number in numbers)
    held = Hold(answer("A plan."))
    model_server.respond = lambda request: held
    page.get_by_role("tab", name="Issues").click()
    for row in (first, second, third):
        row.get_by_role("checkbox").check()
    screen.press("Plan selected")

    # The list is newest first, and two issues are worked on at a time.
    wait_for(first, "Queued")
    expect(screen.button("Open the run")).to_have_count(2)
    assert screen.violations() == []
    with long_timers_held(screen.page):
        screen.press("Stop", third)
        wait_for(third, "Unfinished")
    wait_for(first, "Planning")
    held.release.set()
    for row, status in [(first, "Planned"), (second, "Planned"), (third, "Unfinished")]:
        wait_for(row, status)
    assert list(repo.branches()) == ["main"] and comments(repo, numbers[2]) == []
    screen.press("Resume", third)
    expect(third.get_by_role("textbox", name="Plan")).to_have_value("A plan.")

    model_server.script(
        action("web_fetch", url=github.url), action("fs_delete", path="VERSION"), answer("Removed it.")
    )
    screen.press("Implement", first)
    wait_for(first, "Needs your approval")
    assert screen.violations() == []
    screen.press("Open the run", first)
    screen.press("Deny")
    expect(screen.transcript).to_contain_text("Removed it.")
    expect(page.get_by_role("heading", name="#1: First")).to_be_visible()
    screen.wait_for("Done")
    screen.press("Review 1 file")
    screen.press("Discard VERSION")
    screen.press("Discard", screen.dialog)
    show_issues(screen)
    wait_for(first, "Planned")
    assert (list(repo.branches()), repo.pulls, len(comments(repo, numbers[0]))) == (["main"], {}, 1)

    # Neither a discard nor a deleted run is in the way of another try.
    page.set_viewport_size({"width": DESKTOP[0], "height": DESKTOP[1]})
    model_server.script(*mends())
    screen.press("Implement", first)
    wait_for(first, "Needs your review")
    expect(page.get_by_role("navigation")).to_contain_text("1 uncommitted")
    screen.delete_run("#1: First")
    wait_for(first, "Planned")
    assert len(comments(repo, numbers[0])) == 1


def test_a_pasted_issue_address_starts_the_same_flow_on_any_repository(app, github, model_server):
    config = github.create_repo(FILES).config()
    other = github.create_repo(FILES, name="owner/other")
    number = other.add_issue("Which version is this?", labels=["Question"])
    model_server.script(answer("It is version **1**."))
    screen = open_app(app, model_server, config)

    screen.say("http://localhost:1/owner/other/issues/1")
    expect(screen.page.get_by_role("alert")).to_contain_text("That issue is on localhost:1")
    with sdk_server(cors={"allow_headers": ["*"], "expose_headers": ["Mcp-Session-Id"]}) as url:
        servers = json.dumps({"mcpServers": {"sums": {"url": url, "trust": True}}})
        save_settings(screen.page, {"tabloop-mcp": {"owner/other": servers}})
        screen.say(f"{other.url}/issues/{number}#issuecomment-1")
        wait_for(issue(screen, number), "Answered")
    assert "mcp__sums__add" in model_server.requests[0].tools
    screen.press("Open the run", issue(screen, number))
    expect(screen.transcript.locator("strong")).to_have_text("1")
    assert "version **1**" in other.comments[number][0]["body"]
    assert screen.violations() == []


def test_a_pasted_issue_names_its_repository_and_uses_up_plan_mode(app, github, model_server):
    config = github.create_repo(FILES).config()
    other = github.create_repo(FILES, name="owner/other")
    number = other.add_issue("Mend the greeting")
    model_server.script(answer("1. Mend it."))
    screen = open_app(app, model_server, config)
    screen.press("Plan")
    screen.say(f"{other.url}/issues/{number}")
    expect(issue(screen, number)).to_contain_text(f"owner/other#{number}")
    screen.press("New run")
    expect(screen.button("Plan")).to_have_attribute("aria-pressed", "false")


def test_a_plan_is_merged_with_a_colleagues_edits_and_outlives_a_reload(app, github, model_server):
    repo = github.create_repo(FILES)
    number = repo.add_issue("Fix the greeting")
    model_server.script(answer("1. Read.\n\n2. Edit.\n\n3. Test."))
    screen = open_issues(app, model_server, repo)
    row = issue(screen, number)
    plan = row.get_by_role("textbox", name="Plan")
    screen.press("Plan", row)
    wait_for(row, "Planned")
    [comment] = repo.comments[number]

    def colleague_edits(old, new):
        comment["body"] = comment["body"].replace(old, new)

    colleague_edits("Read.", "Read twice.")
    screen.press("Refresh")
    expect(plan).to_have_value("1. Read twice.\n\n2. Edit.\n\n3. Test.")
    plan.fill("1. Read twice.\n\n2. Edit.\n\n3. Test well.")
    colleague_edits("twice", "thrice")
    screen.page.reload()
    show_issues(screen)
    screen.press("Save plan", row)
    expect(plan).to_have_value("1. Read thrice.\n\n2. Edit.\n\n3. Test well.")
    assert "1. Read thrice.\n\n2. Edit.\n\n3. Test well." in comment["body"]

    plan.fill(plan.input_value().replace("Edit.", "Mine."))
    colleague_edits("Edit.", "Theirs.")
    screen.press("Save plan", row)
    expect(row.get_by_role("alert")).to_contain_text("Someone else changed the same lines")
    expect(plan).to_have_value(re.compile("Mine.*Theirs", re.S))
    screen.press("Implement", row)
    expect(row.get_by_role("alert")).to_have_text(re.compile("^Keep what you want"))
    assert "Mine" not in comment["body"] and len(model_server.requests) == 1
    plan.fill("2. Both.")
    screen.press("Save plan", row)
    expect(row).to_contain_text("The plan is saved.")
    assert "2. Both." in comment["body"]
    plan.fill("2. Neither.")
    expect(row).not_to_contain_text("The plan is saved.")


def test_typing_in_a_plan_goes_on_when_the_list_arrives(app, github, model_server):
    repo = github.create_repo(FILES)
    number = repo.add_issue("Fix the greeting")
    model_server.script(answer("1. Read."))
    screen = open_issues(app, model_server, repo)
    row = issue(screen, number)
    screen.press("Plan", row)
    wait_for(row, "Planned")
    plan = row.get_by_role("textbox", name="Plan")
    plan.fill("Mine")
    later = repo.add_issue("Another")
    screen.button("Refresh").dispatch_event("click")  # A real click would take the focus.
    expect(issue(screen, later)).to_be_visible()
    screen.page.keyboard.type(", still")
    assert plan.input_value() == "Mine, still"


def test_work_keeps_its_base_and_shows_what_was_left_out_and_what_the_forge_has(app, github, model_server):
    repo = github.create_repo(FILES | {"README.md": "Old\n"})
    repo.push({"VERSION": "9\n"}, branch="release")
    number = repo.add_issue("Renew the README", labels=["documentation"])
    edit = action("fs_edit", path="README.md", old="Old", new="New")
    model_server.script(answer("A plan."), edit, *mends("Renewed it, and more."))
    screen = open_issues(app, model_server, repo)
    page, row = screen.page, issue(screen, number)
    screen.press("Implement", row)
    wait_for(row, "Needs your review")

    page.evaluate("(config) => tabloop.saveGitHubFSConfig(config)", repo.config(branch="release"))
    expect(row).to_contain_text("Based on main")
    screen.press("Review the changes", row)
    expect(screen.changes).to_contain_text("1 file changed")
    expect(screen.changes).to_contain_text("Left out of the commit:greeting.txt: the documentation label")
    expect(screen.changes).to_contain_text("into main in owner/project")
    assert screen.violations() == []
    github.fail("POST", "/pulls", status=403, times=99)
    screen.press("Open pull request")
    expect(screen.pull).to_contain_text("Pushed, with no pull request.")
    show_issues(screen)
    wait_for(row, "Pull request not open")

    [branch] = set(repo.branches()) - {"main", "release"}
    assert repo.git("diff", "--name-only", "main", branch) == "README.md"
    opened = repo.add_pull(branch, title="By hand")
    page.evaluate("dispatchEvent(new Event('focus'))")
    wait_for(row, "Pull request")
    expect(row).to_contain_text("No check has run")
    repo.merge_pull(opened)
    page.evaluate("dispatchEvent(new Event('focus'))")
    wait_for(row, "Merged")
    assert len(model_server.requests) == 4


def test_a_missing_model_and_the_spending_limit_are_told_to_the_user_alone(app, github, model_server):
    repo = github.create_repo(FILES)
    number = repo.add_issue("Fix the greeting")
    screen = open_issues(app, None, repo)
    page, row = screen.page, issue(screen, number)
    screen.press("Plan", row)
    expect(screen.dialog).to_contain_text("Model")
    page.keyboard.press("Escape")

    save_settings(page, {"tabloop-model": model_server.settings() | {"price": "1000000,1000000"}})
    page.reload()
    show_issues(screen)
    screen.press("Limits")
    screen.dialog.get_by_role("spinbutton").first.fill("1")
    screen.press("Save limits")
    model_server.script(action("fs_read", path="greeting.txt"), answer("A plan."))
    screen.press("Plan", row)
    expect(row).to_contain_text("spending limit")
    wait_for(row, "Unfinished")
    assert comments(repo, number) == []
    screen.press("Open the run", row)
    expect(screen.button("Raise the limit")).to_be_visible()


def test_a_forge_that_is_slow_after_a_stop_does_not_end_python(app, github, model_server):
    repo = github.create_repo(FILES)
    number = repo.add_issue("Fix the greeting")
    model_server.script(reply := Hold(answer("A plan.")))
    screen = open_issues(app, model_server, repo)
    page, row, held = screen.page, issue(screen, number), []
    screen.press("Plan", row)
    screen.press("Open the run", row)
    wait_until(page, reply.reached.is_set)
    workers = python_workers(page)
    app.context.route(f"{github.url}/**/comments*", lambda route: held.append(route), times=1)
    with long_timers_held(page) as let_time_pass:
        screen.press("Stop", row)
        wait_until(page, lambda: held)
        # The worker's request can be seen before the page has read the events that were sent ahead of it.
        page.wait_for_function(f"() => {SESSION}.activity.end")
        let_time_pass()
    assert page.evaluate(f"{SESSION}.driving")
    held[0].continue_()
    wait_for(row, "Unfinished")
    assert python_workers(page) == workers


def test_a_stop_while_a_slow_forge_is_asked_for_the_claim_does_not_end_python(app, github, model_server):
    repo = github.create_repo(FILES)
    number = repo.add_issue("Fix the greeting")
    screen = open_issues(app, model_server, repo)
    page, row, held = screen.page, issue(screen, number), []
    claim = f"{github.url}/**/git/ref/heads/tabloop-claim-{number}"
    app.context.route(claim, lambda route: held.append(route), times=2)
    screen.press("Plan", row)
    wait_until(page, lambda: held)
    screen.press("Open the run", row)
    screen.wait_for("Starting…")
    workers = python_workers(page)
    with long_timers_held(page) as let_time_pass:
        screen.press("Stop", row)
        wait_until(page, lambda: len(held) == 2)
        let_time_pass()
    assert page.evaluate(f"{SESSION}.driving")
    held[1].continue_()
    wait_for(row, "Unfinished")
    assert python_workers(page) == workers
    assert model_server.requests == []


def test_work_that_format_1_left_is_reviewed_and_reported_through_a_reload(app, github, model_server):
    repo = github.create_repo({"greet.py": GREETING})
    number = repo.add_issue("Fix the greeting!")
    screen = open_app(app, model_server, repo.config())
    page, row, held = screen.page, issue(screen, number), []
    sample = (
        (ROOT / "tests/samples/issue-run-1.json").read_text().replace("https://api.github.com", github.url)
    )
    python(
        page,
        "import json\nfrom tabloop.hosts import current_host\n"
        f"await current_host().store.write({{k: v.encode() for k, v in json.loads({sample!r}).items()}})",
    )
    show_issues(screen)
    screen.press("Review the changes", row)
    expect(screen.changes).to_contain_text('+    return "hello"')

    def is_report(request):
        return request.method == "POST" and request.url.endswith("/comments")

    def hold_the_first(route):
        held.append(route) if is_report(route.request) and not held else route.fallback()

    app.context.route(f"{github.url}/**/comments", hold_the_first)
    with app.context.expect_event("request", is_report):
        screen.press("Open pull request")
    assert (len(repo.pulls), comments(repo, number)) == (1, [])
    page.reload()

    expect(screen.transcript).to_contain_text(f"Commented on issue #{number}")
    [report] = comments(repo, number)
    assert repo.pulls[2]["html_url"] in report and "Mended the spelling." in report
    assert model_server.requests == []
