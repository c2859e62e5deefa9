"""What the message field offers, and what `/review` asks for, on a forge."""

import re

import pytest

from tabloop import AgentLoopGitHub, GitHubFileSystem
from tabloop.loop.commands import expand
from tabloop.models import ScriptedModel
from tabloop.worker.suggestions import earlier, find
from tests.core.scripts import action, answer
from tests.core.worktrees import Author

PATHS = ["README.md", "docs/read me.md", "src/reader.py", "src/ui/thread.js", ".env", ".github/read.yml"]


async def offered(typed, repo, run=None, opens=True):
    return [row.text for row in await find(typed[0], typed[1:], repo.config(), run, opens)]


async def test_files_are_ranked_and_follow_a_push_and_a_runs_changes(github):
    repo = github.create_repo(dict.fromkeys(PATHS, "x"))
    reads = ["@README.md", "@src/reader.py", '@"docs/read me.md"', "@.github/read.yml", "@src/ui/thread.js"]
    assert await offered("@READ", repo) == reads
    before = len(github.requests)
    assert await offered("@suthjs", repo, opens=False) == ["@src/ui/thread.js"]
    assert await offered("@src/", repo, opens=False) == ["@src/", "@src/ui/", reads[1], reads[4]]
    for nothing in ("@.env", "@[^(\\"):
        assert await offered(nothing, repo, opens=False) == []
    assert len(github.requests) == before

    repo.push({"pushed.txt": "x"})
    assert await offered("@pushed", repo) == ["@pushed.txt"]
    changes = action("fs_write", path="new/ready.txt", content="x") + action("fs_delete", path="docs/**")
    model = ScriptedModel([changes, answer()])
    agent = AgentLoopGitHub("Go", fs=GitHubFileSystem(repo.config()), model=model, commit="review")
    await agent.run()
    assert (await offered("@", repo, agent.id))[0] == "@new/ready.txt"
    assert await offered("@docs", repo, agent.id) == []
    assert await offered("@new", repo, agent.id) == ["@new/", "@new/ready.txt"]
    assert await offered("@new", repo) == []


@pytest.mark.parametrize("server", ["github", "gitea"])
async def test_issues_and_pull_requests_are_found_by_number_or_title(request, server):
    repo = request.getfixturevalue(server).create_repo({"a": "A"})
    repo.add_issue("Login is slow")
    for branch in ("old", "new"):
        repo.push({"a": branch}, branch=branch)
        repo.add_pull(branch, title=f"The {branch} login")
    repo.close_pull(2)
    assert await offered("#", repo) == await offered("#LOGIN", repo) == ["#3", "#1"]
    assert await offered("#slow", repo) == ["#1"]
    [closed] = await find("#", "2", repo.config(), None, False)
    assert (closed.detail, closed.hint) == ("The old login", "closed pull request")
    for nothing in ("#9", "#0", "#\u00b2", "#99999999999999999999"):
        assert await offered(nothing, repo) == []


async def test_commands_are_listed_with_what_they_take_or_what_is_wrong(github):
    repo = github.create_repo(
        {
            ".claude/commands/db/reset.md": "---\nargument-hint: [name]\n---\n# Reset a database\nNow.",
            ".claude/commands/empty.md": "",
            ".claude/commands/plan.md": "Never used",
            ".agents/skills/hidden/SKILL.md": "---\nuser-invocable: false\n---\nFor the model",
            ".agents/skills/release/SKILL.md": "---\ndescription: Cut a release\n---\nTag it",
        }
    )
    rows = {row.text: (row.hint, row.detail) for row in await find("/", "", repo.config(), None, True)}
    assert list(rows) == ["/plan", "/review", "/db:reset", "/empty", "/release"]
    assert (rows["/db:reset"], rows["/release"]) == (("[name]", "Reset a database"), ("", "Cut a release"))
    assert "holds no instructions" in rows["/empty"][1]
    assert "Never used" not in rows["/plan"]
    assert await offered("/re", repo) == ["/review", "/release", "/db:reset"]


async def test_earlier_messages_are_as_typed_and_newest_first(github):
    repo = github.create_repo({"a": "A"})
    model = ScriptedModel([answer()] * 4)
    agent = AgentLoopGitHub("See @a", fs=GitHubFileSystem(repo.config()), model=model)
    await agent.run()
    for text in ("Again", "/review", "Again"):
        await agent.send(text)
    assert await earlier(agent.id) == ["Again", "/review", "See @a"]
    assert await earlier(None) == ["See @a"]


async def test_review_names_a_git_command_that_shows_what_is_to_be_reviewed(github):
    repo = github.create_repo({"a": "first\n"})
    repo.push({"a": "on the branch\n"}, branch="work")
    repo.push({"b": "on main\n"})

    async def added(author):
        text = await expand("/review", author.worktree, author.worktree)
        diff = await author.call("git", args=re.search("`git (.*?)`", text)[1])
        return re.findall(r"^\+(\w.*)", diff.content, re.MULTILINE)

    assert await added(Author(GitHubFileSystem(repo.config()))) == ["on main"]
    author = Author(GitHubFileSystem(repo.config() | {"branch": "work"}))
    assert await added(author) == ["on the branch"]
    await author.call("fs_write", path="new", content="staged\n")
    assert await added(author) == ["staged"]
    for typed in ("/review 7", "/review #7 for speed", "/review PR 7", f"/review {repo.url}/pull/7/files"):
        assert "forge_read_pull(7)" in await expand(typed, author.worktree, author.worktree)
    for typed in ("/review 2fa", f"/review {repo.url}-other/pull/7"):
        assert "forge_read_pull" not in await expand(typed, author.worktree, author.worktree)
