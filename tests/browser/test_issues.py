"""The Issues panel: from an issue to a pull request, in the tab."""

import json

import pytest
from playwright.sync_api import Error, expect

from tests.browser.screen import PHONE, open_app
from tests.chromium import long_timers_held, save_settings
from tests.mcp.sdk_server import sdk_server
from tests.standins.model import Hold, action, answer

FILES = {"greeting.txt": "Helo\n", "VERSION": "1\n"}


def issue(screen, number):
    return screen.page.get_by_role("group", name=f"Issue {number}", exact=True)


def wait_for(row, status):
    expect(row.get_by_role("status")).to_have_text(status)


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

    screen.press("Show the run", row)
    expect(screen.transcript).to_contain_text("Mended the spelling.")
    page.get_by_role("tab", name="Changes").click()
    expect(screen.changes).to_contain_text("+Hello")
    expect(screen.changes).to_contain_text("Open their pull request under Issues")
    expect(screen.button("Commit")).to_have_count(0)
    for method in ("commit('Mine')", "openPullRequest('Mine', 'mine')"):
        with pytest.raises(Error, match="for an issue"):
            page.evaluate(f"document.querySelector('tabloop-agent').session.agent.{method}")
    assert (list(repo.branches()), repo.files()["greeting.txt"]) == (["main"], b"Helo\n")

    page.reload()
    page.get_by_role("tab", name="Issues").click()
    screen.press("Review the changes", row)
    expect(row).to_contain_text("+Hello")
    assert screen.violations() == []
    screen.press("Open pull request", row)
    expect(row).to_contain_text("ready for review")
    wait_for(row, "Pull request")
    assert screen.violations() == []

    [pull] = repo.pulls.values()
    [branch] = set(repo.branches()) - {"main"}
    assert (pull["draft"], repo.files(branch)) == (False, {"greeting.txt": b"Hello\n", "VERSION": b"2\n"})
    assert "VERSION was not raised" in model_server.requests[4].text
    assert len(repo.comments[number]) == 2
    expect(row.get_by_role("link", name="View the pull request")).to_have_attribute("href", pull["html_url"])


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
    expect(screen.button("Watch")).to_have_count(2)
    assert screen.violations() == []
    with long_timers_held(screen.page):
        screen.press("Stop", third)
        expect(third).to_contain_text("Stopped")
    wait_for(first, "Planning")
    held.release.set()
    for row, status in [(first, "Planned"), (second, "Planned"), (third, "New")]:
        wait_for(row, status)
    assert list(repo.branches()) == ["main"]

    model_server.script(
        action("web_fetch", url=github.url), action("fs_delete", path="VERSION"), answer("Removed it.")
    )
    screen.press("Implement", first)
    wait_for(first, "Needs your approval")
    assert screen.violations() == []
    screen.press("Deny", first)
    screen.press("Discard", first)
    screen.press("Discard", screen.dialog)
    wait_for(first, "Planned")
    screen.press("Show the run", first)
    expect(screen.transcript).to_contain_text("Removed it.")
    expect(page.get_by_role("heading", name="#1: First")).to_be_visible()
    assert (list(repo.branches()), repo.pulls) == (["main"], {})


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
    expect(issue(screen, number).locator("strong")).to_have_text("1")
    assert "version **1**" in other.comments[number][0]["body"]
    assert screen.violations() == []
