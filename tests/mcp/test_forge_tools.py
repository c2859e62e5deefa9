import json

from tabloop import GitHubFileSystem
from tabloop.hosts.cpython import config_folder
from tabloop.tools.mcp import saved_toolboxes
from tests.mcp.scenario import play
from tests.mcp.sdk_server import sdk_server


async def test_with_no_config_the_forge_is_read_freely_and_written_with_approval(github):
    repo = github.create_repo({"README.md": "Hello"})
    repo.add_issue("First", "It is broken", labels=["bug"])
    collaboration = GitHubFileSystem(repo.config()).collaboration
    writes = [
        ["forge_write_issue", {"title": "Second", "body": "More"}],
        ["forge_write_issue", {"number": 1, "state": "closed"}],
        ["forge_comment", {"number": 1, "body": "Fixd"}],
    ]
    written = await play({}, writes, toolboxes=saved_toolboxes("owner/repo", collaboration))
    assert written["questions"] == [name for name, _ in writes]

    [comment] = await collaboration.comments(1)
    kinds = ("issues", "closed issues", "branches", "commits", "repositories")
    calls = [
        ["forge_comment", {"number": 1, "body": "Fixed", "id": comment.id}],
        ["forge_read_issue", {"number": 1}],
        *(["forge_list", {"what": what}] for what in kinds),
    ]
    run = await play({}, calls, toolboxes=saved_toolboxes(None, collaboration))
    _, issue, opened, closed, branches, commits, repositories = run["results"]
    assert run["questions"] == ["forge_comment"]
    assert issue == (
        "<issue state='closed' author='owner'>\n#1 First [bug]\n\nIt is broken\n</issue>\n\n"
        f"<comment id='{comment.id}' author='owner'>\nFixed\n</comment>"
    )
    assert (opened, closed) == ("#2 Second", "#1 First [bug]")
    assert branches == f"main {commits[:7]}"
    assert repositories == (await collaboration.describe()).name


async def test_a_config_adds_to_the_forge_tools(github):
    collaboration = GitHubFileSystem(github.create_repo({"a": ""}).config()).collaboration
    without = await play({}, toolboxes=saved_toolboxes("owner/project", collaboration))
    (config_folder() / "mcp").mkdir(parents=True)
    with sdk_server() as url:
        (config_folder() / "mcp/default.json").write_text(json.dumps({"mcpServers": {"sums": {"url": url}}}))
        run = await play({}, toolboxes=saved_toolboxes("owner/project", collaboration))
    assert {"forge_list", "forge_comment", "forge_review"} <= set(without["offered"])
    assert {*without["offered"], "mcp__sums__add"} <= set(run["offered"])


async def test_nobody_is_asked_about_a_write_that_cannot_work(github):
    repo = github.create_repo({"a": ""})
    repo.add_issue("First", "It is broken")
    calls = {
        "Give a title": ["forge_write_issue", {"title": " "}],
        "what is to change": ["forge_write_issue", {"number": 1, "title": None}],
        "give its number": ["forge_write_issue", {"title": "First", "state": "closed"}],
        "body is empty": ["forge_comment", {"number": 1, "body": ""}],
    }
    toolboxes = saved_toolboxes(None, GitHubFileSystem(repo.config()).collaboration)
    run = await play({}, list(calls.values()), toolboxes=toolboxes)
    assert run["questions"] == [] and github.count("POST") == 0
    assert all(cure in result for cure, result in zip(calls, run["results"], strict=True))
