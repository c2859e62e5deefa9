import json

from playwright.sync_api import expect

from tests.core.scripts import action, answer
from tests.support import ROOT
from tests.tracker.process import issues_file, issues_in, stored_issue, tracker

MARKUP = '<img src="x" onerror="alert(1)"></table><script>alert(1)</script>'


def test_an_agent_in_a_tab_takes_an_issue_and_completes_it(app, github, model_server, tmp_path):
    repo, issue = github.create_repo({"README.md": "Hi\n"}), stored_issue("Add a greeting")
    model_server.script(
        action("mcp__tracker__get_next_issue", agent="tab"),
        action("fs_write", path="hello.txt", content="Hello\n"),
        action("mcp__tracker__complete_issue", issue_id=issue["id"], comment="Greeted.", agent="tab"),
        answer(),
    )
    with tracker(file := issues_file(tmp_path, [issue])) as server:
        servers = {"mcpServers": {"tracker": {"type": "http", "url": f"{server.url}/mcp", "trust": True}}}
        page = app.console(
            settings={
                "github-fs-config": repo.config(),
                "tabloop-model": model_server.settings("gemini"),
                "tabloop-mcp": {"default": json.dumps(servers)},
            }
        )
        assert page.evaluate("new tabloop.AgentLoopGitHub('Work on the next issue').run()") == "done"
    assert "Add a greeting" in json.dumps(model_server.requests[1].body)
    assert [issues_in(file)[0]["status"], repo.files()["hello.txt"]] == ["completed", b"Hello\n"]


def test_the_page_filters_pages_refreshes_and_keeps_markup_as_text(new_profile, tmp_path):
    comment = {"timestamp": "2026-02-01T10:00:00.000Z", "agent": MARKUP, "text": MARKUP}
    marked = stored_issue(MARKUP, status="completed", description=MARKUP, comments=[comment])
    page = new_profile().tab()
    with tracker(issues_file(tmp_path, [*(stored_issue(str(n)) for n in range(60)), marked])) as server:
        page.goto(server.url)
        expect(page.locator("script")).to_have_count(1)
        expect(page.locator("tbody tr")).to_have_count(50)
        page.get_by_role("link", name="Older").click()
        expect(page.locator("tbody tr")).to_have_count(11)
        page.get_by_role("link", name="Pause refreshing").click()
        expect(page.get_by_role("link", name="Resume refreshing")).to_be_visible()
        page.get_by_role("link", name="Completed 1").click()
        page.locator("summary").click()
        expect(page.get_by_text(MARKUP)).to_have_count(4)
        expect(page.get_by_text("Issue created")).to_be_visible()
        expect(page.locator("img, script")).to_have_count(0)
        page.evaluate((ROOT / "node_modules/axe-core/axe.min.js").read_text())
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            assert (
                page.evaluate("axe.run({preload: false}).then((found) => found.violations.map((v) => v.id))")
                == []
            )


def test_a_refresh_keeps_what_is_open_selected_focused_and_scrolled(new_profile, tmp_path):
    issues = [stored_issue(f"Issue {n}") for n in range(49)]
    page = new_profile().tab(size=(800, 400))
    page.clock.install()

    def agent(tool, **arguments):
        call = {
            "jsonrpc": "2.0",
            "id": 1,
            "method": "tools/call",
            "params": {"name": tool, "arguments": arguments},
        }
        accept = {"Accept": "application/json, text/event-stream"}
        assert not page.request.post(f"{server.url}/mcp", data=call, headers=accept).json()["result"][
            "isError"
        ]

    with tracker(issues_file(tmp_path, issues)) as server:
        page.goto(f"{server.url}/?status=created")
        oldest = page.locator("tr", has_text="Issue 0")
        oldest.locator("summary").press("Enter")
        oldest.get_by_text("Issue created").select_text()
        top = oldest.bounding_box()["y"]
        agent("get_next_issue", agent="worker")  # The open one leaves this filter.
        agent("get_next_issue", agent="worker")
        for title in ("New one", "New two"):
            agent("add_issue", title=title, description="More", classification="bug", agent="filer")
        page.clock.fast_forward(15_000)
        expect(page.get_by_role("link", name="In progress 2")).to_be_attached()
        expect(page.locator("summary")).to_have_text(
            ["New two", "New one", *(f"Issue {n}" for n in range(48, 1, -1)), "Issue 0"]
        )
        expect(oldest.locator("summary")).to_be_focused()
        expect(oldest.get_by_text("Issue created")).to_be_in_viewport()
        assert page.evaluate("String(getSelection())") == "Issue created"
        assert abs(oldest.bounding_box()["y"] - top) < 50  # One row above it has gone.
    page.clock.fast_forward(15_000)
    expect(page.get_by_role("status")).to_contain_text("does not answer")
