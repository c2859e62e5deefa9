"""The main paths against an emulator that others wrote, in case our stand-in shares our mistakes."""

import pytest

from tabloop.errors import Busy
from tabloop.forges import open_collaboration, open_forge
from tabloop.forges.base import EXECUTABLE, BranchMoved
from tests.forges.helpers import commit, read_all


async def test_files_are_committed_and_read_back(emulate):
    forge = open_forge(emulate.create_repo({"old.txt": "1"}))
    parent, intents = await forge.head("main"), []
    files = {"docs/über #1.md": "é 日本 🙂\r\n".encode(), "picture.png": bytes(range(256)), "empty": b""}

    made = await commit(forge, {**files, "old.txt": None, "README.md": (EXECUTABLE, "x")}, intents=intents)

    assert await read_all(forge) == files | {"README.md": b"x"}
    assert (await forge.tree(made.sha))["README.md"].mode == EXECUTABLE
    assert (await forge.find_commit(intents[-1])).sha == made.sha
    assert [c.sha for c in await forge.log(made.sha, "", 2)] == [made.sha, parent]
    with pytest.raises(BranchMoved):
        await commit(forge, {"late": "1"}, parent=parent)


async def test_an_issue_is_claimed_commented_on_and_given_one_pull_request(emulate, network):
    config = emulate.create_repo()
    forge, collaboration = open_forge(config), open_collaboration(config)
    issue = await collaboration.create_issue("Title", "Text", labels=["bug"], assignees=["owner"])
    assert await collaboration.issues(assignee="owner", labels=["bug"]) == [issue]

    await collaboration.claims.take(issue.number, "dead", seconds=-1)
    await collaboration.claims.take(issue.number, "run")
    with pytest.raises(Busy):
        await collaboration.claims.take(issue.number, "rival")
    assert await forge.create_branch("fix", await forge.head("main"))
    assert not await forge.create_branch("fix", await forge.head("main"))
    await commit(forge, {"a": "1"}, branch="fix")
    network.lose_next_reply("POST", "/pulls")
    for _ in range(2):
        await collaboration.open_pull_request(head="fix", base="main", title="Fix")
        await collaboration.post_comment(issue.number, "Done", marker="done")
    await collaboration.claims.release(issue.number, "run")

    assert len(emulate.api("GET", f"/repos/owner/{config['repo']}/pulls")) == 1
    assert [comment.body for comment in await collaboration.comments(issue.number)] == ["Done"]
    assert sorted(branch.name for branch in await collaboration.branches()) == ["fix", "main"]
