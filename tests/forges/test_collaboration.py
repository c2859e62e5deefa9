"""Issues, comments and pull requests, on the GitHub stand-in and on a real Gitea."""

import asyncio

import pytest

from tabloop.errors import NotFound
from tabloop.forges import open_collaboration, open_forge
from tabloop.forges.records import BranchHead
from tests.forges.helpers import commit


async def test_the_user_repositories_branches_commits_and_who_may_write(server):
    repo = server.create_repo({"a": "1"})
    collaboration = open_collaboration(repo.config("bot"))
    no_repository = open_collaboration(repo.config("bot", owner="", repo=""))

    assert (await no_repository.user()).login == "bot"
    assert await collaboration.describe() in await no_repository.repositories()
    assert (await collaboration.describe()).clone_url == repo.clone_url
    assert (
        await collaboration.branches()
        == [await collaboration.branch("main")]
        == [BranchHead("main", repo.head())]
    )
    assert await collaboration.branch("missing") is None
    assert [c.message for c in await collaboration.commits()] == ["First commit"]
    logins = ("owner", "bot", "stranger", "ghost")
    for asker in (collaboration, open_collaboration(repo.config("owner"))):
        assert [await asker.can_write(login) for login in logins] == [True, True, False, False]


async def test_issues_are_created_once_found_by_assignee_and_label_and_changed(server, network):
    repo = server.create_repo()
    collaboration = open_collaboration(repo.config())
    first = repo.add_issue("First", labels=["Bug", "question"])
    network.lose_next_reply("POST", "/issues$")
    second = await collaboration.create_issue("Second", "Text", labels=["Bug"], assignees=["bot"])

    async def numbers(**filters):
        return [issue.number for issue in await collaboration.issues(**filters)]

    assert (second.body, second.author, second.url) == ("Text", "owner", f"{repo.url}/issues/2")
    assert await numbers() == await numbers(labels=["bug"]) == [second.number, first]
    assert await numbers(assignee="bot") == await numbers(limit=1) == [second.number]
    assert await numbers(labels=["BUG", "question"]) == [first]
    assert await numbers(labels=["unknown"]) == []

    changed = await collaboration.update_issue(
        first, title="New", state="closed", labels=["question"], assignees=["bot"]
    )
    assert (changed.title, changed.labels, changed.assignees) == ("New", ("question",), ("bot",))
    assert await numbers(state="closed") == [first]
    assert (await collaboration.update_issue(first, labels=[])).labels == ()
    with pytest.raises(NotFound, match="issue #99"):
        await collaboration.issue(99)


async def test_a_marker_makes_a_comment_happen_once_and_a_stranger_cannot_forge_it(server, network):
    repo = server.create_repo()
    collaboration, number = open_collaboration(repo.config("bot")), repo.add_issue("Title")
    repo.add_comment(number, "Forged\n\n<!-- tabloop:plan -->", author="stranger")

    network.lose_next_reply("POST", "/comments")
    plan = await collaboration.post_comment(number, "The plan", marker="plan")
    assert await open_collaboration(repo.config("owner")).post_comment(number, "Again", marker="plan") == plan
    network.lose_next_reply("POST", "/comments")
    await collaboration.post_comment(number, "Quoting <!-- tabloop:plan -->")
    await collaboration.update_comment(plan.id, "A better plan", marker="plan")

    assert [c.body for c in await collaboration.comments(number)] == [
        "Forged",
        "A better plan",
        "Quoting <!-- tabloop:plan -->",
    ]
    assert (await collaboration.find_comment(number, "plan")).id == plan.id


async def test_a_draft_is_opened_once_marked_ready_and_found_again(server, network):
    repo = server.create_repo({"a": "1"})
    sha = repo.push({"a": "2"}, branch="fix/#1")
    collaboration = open_collaboration(repo.config("bot"))
    wish = {"head": "fix/#1", "base": "main", "title": "Fix", "body": "Text", "draft": True}

    network.lose_next_reply("POST", "/pulls")
    pull = await collaboration.open_pull_request(**wish)

    assert (pull.number, pull.draft, pull.head, pull.head_sha) == (1, True, "fix/#1", sha)
    assert await collaboration.open_pull_request(**wish) == pull
    assert await collaboration.issues() == []
    assert (await collaboration.issue(1)).is_pull_request
    ready = await collaboration.mark_ready(1)
    assert (ready.draft, ready.title) == (False, "Fix")
    assert await collaboration.mark_ready(1) == await collaboration.pull_request(1) == ready
    await collaboration.update_issue(1, state="closed")
    assert (await collaboration.find_pull_request("fix/#1")).state == "closed"
    assert await collaboration.find_pull_request("fix") is None


async def test_rivals_open_one_pull_request_from_a_fork(server):
    repo = server.create_repo({"a": "1"})
    fork = await open_forge(repo.config("stranger")).fork()
    await fork.create_branch("fix", repo.head())
    await commit(fork, {"a": "2"}, branch="fix")
    collaborations = [open_collaboration(repo.config("stranger")) for _ in range(3)]

    pulls = await asyncio.gather(
        *(h.open_pull_request(head="stranger:fix", base="main", title="Fix") for h in collaborations)
    )

    [number] = {pull.number for pull in pulls}
    pull = await collaborations[0].pull_request(number)
    assert pull.head == "stranger:fix"
    assert await collaborations[0].find_pull_request("stranger:fix") == pull
    assert await collaborations[0].find_pull_request("fix") is None
