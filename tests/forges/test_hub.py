"""Issues, comments and pull requests, on the GitHub stand-in and on a real Gitea."""

import asyncio

import pytest

from tabloop.errors import NotFound
from tabloop.forges import open_forge, open_hub
from tabloop.forges.records import Branch
from tests.forges.helpers import commit


async def test_the_user_repositories_branches_commits_and_who_may_write(server):
    repo = server.create_repo({"a": "1"})
    hub = open_hub(repo.config("bot"))
    no_repository = open_hub(repo.config("bot", owner="", repo=""))

    assert (await no_repository.user()).login == "bot"
    assert await hub.describe() in await no_repository.repositories()
    assert (await hub.describe()).clone_url == repo.clone_url
    assert await hub.branches() == [await hub.branch("main")] == [Branch("main", repo.head())]
    assert await hub.branch("missing") is None
    assert [c.message for c in await hub.commits()] == ["First commit"]
    logins = ("owner", "bot", "stranger", "ghost")
    for asker in (hub, open_hub(repo.config("owner"))):
        assert [await asker.can_write(login) for login in logins] == [True, True, False, False]


async def test_issues_are_created_once_found_by_assignee_and_label_and_changed(server, network):
    repo = server.create_repo()
    hub = open_hub(repo.config())
    first = repo.add_issue("First", labels=["Bug", "question"])
    network.lose_next_reply("POST", "/issues$")
    second = await hub.create_issue("Second", "Text", labels=["Bug"], assignees=["bot"])

    async def numbers(**filters):
        return [issue.number for issue in await hub.issues(**filters)]

    assert (second.body, second.author, second.url) == ("Text", "owner", f"{repo.url}/issues/2")
    assert await numbers() == await numbers(labels=["bug"]) == [second.number, first]
    assert await numbers(assignee="bot") == await numbers(limit=1) == [second.number]
    assert await numbers(labels=["BUG", "question"]) == [first]
    assert await numbers(labels=["unknown"]) == []

    changed = await hub.update_issue(
        first, title="New", state="closed", labels=["question"], assignees=["bot"]
    )
    assert (changed.title, changed.labels, changed.assignees) == ("New", ("question",), ("bot",))
    assert await numbers(state="closed") == [first]
    assert (await hub.update_issue(first, labels=[])).labels == ()
    with pytest.raises(NotFound, match="issue #99"):
        await hub.issue(99)


async def test_a_marker_makes_a_comment_happen_once_and_a_stranger_cannot_forge_it(server, network):
    repo = server.create_repo()
    hub, number = open_hub(repo.config("bot")), repo.add_issue("Title")
    repo.add_comment(number, "Forged\n\n<!-- tabloop:plan -->", author="stranger")

    network.lose_next_reply("POST", "/comments")
    plan = await hub.post_comment(number, "The plan", marker="plan")
    assert await open_hub(repo.config("owner")).post_comment(number, "Again", marker="plan") == plan
    network.lose_next_reply("POST", "/comments")
    await hub.post_comment(number, "Quoting <!-- tabloop:plan -->")
    await hub.update_comment(plan.id, "A better plan", marker="plan")

    assert [c.body for c in await hub.comments(number)] == [
        "Forged",
        "A better plan",
        "Quoting <!-- tabloop:plan -->",
    ]
    assert (await hub.find_comment(number, "plan")).id == plan.id


async def test_a_draft_is_opened_once_marked_ready_and_found_again(server, network):
    repo = server.create_repo({"a": "1"})
    sha = repo.push({"a": "2"}, branch="fix/#1")
    hub = open_hub(repo.config("bot"))
    wish = {"head": "fix/#1", "base": "main", "title": "Fix", "body": "Text", "draft": True}

    network.lose_next_reply("POST", "/pulls")
    pull = await hub.open_pull_request(**wish)

    assert (pull.number, pull.draft, pull.head, pull.head_sha) == (1, True, "fix/#1", sha)
    assert await hub.open_pull_request(**wish) == pull
    assert await hub.issues() == []
    assert (await hub.issue(1)).is_pull_request
    ready = await hub.mark_ready(1)
    assert (ready.draft, ready.title) == (False, "Fix")
    assert await hub.mark_ready(1) == await hub.pull_request(1) == ready
    await hub.update_issue(1, state="closed")
    assert (await hub.find_pull_request("fix/#1")).state == "closed"
    assert await hub.find_pull_request("fix") is None


async def test_rivals_open_one_pull_request_from_a_fork(server):
    repo = server.create_repo({"a": "1"})
    fork = await open_forge(repo.config("stranger")).fork()
    await fork.create_branch("fix", repo.head())
    await commit(fork, {"a": "2"}, branch="fix")
    hubs = [open_hub(repo.config("stranger")) for _ in range(3)]

    pulls = await asyncio.gather(
        *(h.open_pull_request(head="stranger:fix", base="main", title="Fix") for h in hubs)
    )

    [number] = {pull.number for pull in pulls}
    pull = await hubs[0].pull_request(number)
    assert pull.head == "stranger:fix"
    assert await hubs[0].find_pull_request("stranger:fix") == pull
    assert await hubs[0].find_pull_request("fix") is None
