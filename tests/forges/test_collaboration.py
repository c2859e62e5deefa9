"""Issues, comments and pull requests, on the GitHub stand-in and on a real Gitea."""

import asyncio
from dataclasses import replace

import pytest

from tabloop.errors import Denied, NotFound, TabloopError
from tabloop.forges import open_collaboration, open_forge
from tabloop.forges.collaboration import NotMergeable
from tabloop.forges.records import BranchHead, ChangedFile, LineComment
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
    assert (pull.title, pull.body, pull.author, pull.head_repository) == ("Fix", "Text", "bot", repo.name)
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
    assert (await collaborations[0].find_pull_request("stranger:fix")).number == number
    assert await collaborations[0].find_pull_request("fix") is None


async def test_a_pull_request_is_followed_through_close_reopen_squash_and_a_deleted_branch(server, network):
    repo = server.create_repo({"a": "1"})
    collaboration, issue = open_collaboration(repo.config("bot")), repo.add_issue("Broken")
    repo.push({"r": "1"}, branch="release/1")
    repo.push({"a": "2"}, branch="fix")
    first = repo.add_pull("fix", body=f"Closes #{issue}")

    async def states(state="all"):
        return [pull.state for pull in await collaboration.pull_requests(state)]

    repo.close_pull(first)
    assert (await states(), await states("open")) == (["closed"], [])
    repo.reopen_pull(first)
    repo.merge_pull(first)
    assert (repo.files(), len(repo.messages())) == ({"a": b"2"}, 2)
    with pytest.raises(TabloopError, match="is merged"):
        await collaboration.update_from_base(first)

    sha = repo.push({"b": "1"}, branch="fix")
    second = repo.add_pull("fix")
    assert await states() == ["open", "merged"]
    assert (await collaboration.find_pull_request("fix", "main")).number == second
    repo.delete_branch("fix")
    gone = await collaboration.find_pull_request("fix", "main")
    assert (gone.number, gone.state, gone.head, gone.mergeable) == (second, "closed", "fix", None)
    assert repo.git("rev-parse", f"refs/pull/{second}/head") == gone.head_sha == sha
    assert [file.path for file in await collaboration.pull_files(first)] == ["a"]

    repo.push({"c": "1"}, branch="back/port")
    third = repo.add_pull("back/port", "release/1")
    network.requests.clear()
    assert (await collaboration.find_pull_request("back/port", "release/1")).number == third
    assert await collaboration.find_pull_request("back/port", "main") is None
    assert len(network.requests) == 2
    assert not any(request.url.endswith("limit=50") for request in network.requests)


async def test_a_fork_s_files_come_with_their_patches_right_after_a_push(server):
    moved, odd = "same\n" * 9, 'é "x"\t.txt'
    repo = server.create_repo({"a": "1\n2\n", "old": moved, "gone": "-- x\n"})
    fork = repo.add_fork()
    fork.push({"a": "1\nB\n", "old": None, "new": moved, "gone": None, odd: "n", "b c": b"\0"}, branch="fix")
    number = repo.add_pull("stranger:fix", author="stranger")
    fork.push({f"many/{index}": f"{index}\n" for index in range(101)}, branch="fix")
    collaboration = open_collaboration(repo.config("bot"))

    files = {file.path: file for file in await collaboration.pull_files(number)}

    assert len(files) == 106
    assert [files[path] for path in ("a", "new", "gone", odd, "b c", "many/100")] == [
        ChangedFile("a", "modified", 1, 1, None, "@@ -1,2 +1,2 @@\n 1\n-2\n+B"),
        ChangedFile("new", "renamed", 0, 0, "old", None),
        ChangedFile("gone", "removed", 0, 1, None, "@@ -1 +0,0 @@\n--- x"),
        ChangedFile(odd, "added", 1, 0, None, "@@ -0,0 +1 @@\n+n\n\\ No newline at end of file"),
        ChangedFile("b c", "added", 0, 0, None, None),
        ChangedFile("many/100", "added", 1, 0, None, "@@ -0,0 +1 @@\n+100"),
    ]
    assert (await collaboration.pull_request(number)).head_repository == fork.name
    with pytest.raises(NotFound, match="pull request #9"):
        await collaboration.pull_files(9)


async def test_a_review_lands_once_with_comments_on_both_sides(server, network):
    repo = server.create_repo({"a": "1\n2\n"})
    sha = repo.push({"a": "1\nB\nC\n"}, branch="fix")
    number, bot = repo.add_pull("fix"), open_collaboration(repo.config("bot"))
    repo.add_review(number, "Forged\n\n<!-- tabloop:r1 -->", state="COMMENTED", author="stranger")
    lines = [LineComment("a", 3, "Why C?"), LineComment("a", 2, "Keep this", side="old")]

    def submit(who, verdict, marker):
        return who.submit_review(number, verdict, "Nearly", lines, commit=sha, marker=marker)

    network.lose_next_reply("POST", "/reviews")
    review = await submit(bot, "changes_requested", "r1")

    assert (review.author, review.verdict, review.body) == ("bot", "changes_requested", "Nearly")
    assert [replace(comment, diff="") for comment in review.comments] == lines
    assert review.url.startswith(repo.url)
    assert (await bot.reviews(number))[1:] == [review]
    assert (await submit(bot, "approved", "r2")).verdict == "approved"
    assert (await submit(bot, "changes_requested", "r1")).id == review.id

    author = open_collaboration(repo.config("owner"))
    with pytest.raises(Denied, match="as a comment"):
        await submit(author, "approved", "r3")
    assert (await submit(author, "commented", "r3")).verdict == "commented"
    repo.add_review(number, "Unsent", state="PENDING", comments=[("a", 1, "A private note")])
    with pytest.raises(TabloopError, match="unsent review"):
        await submit(author, "commented", "r4")


async def test_the_base_is_merged_in_once_unless_it_is_there_or_conflicts(server, network):
    repo = server.create_repo({"a": "1\n", "b": "1\n2\n"})
    sha = repo.push({"a": "2\n", "b": "1\n2\n3\n"}, branch="fix")
    number, collaboration = repo.add_pull("fix"), open_collaboration(repo.config("bot"))
    await collaboration.update_from_base(number)
    assert (repo.head("fix"), (await collaboration.pull_request(number)).mergeable) == (sha, True)

    for name in ("c", "d"):
        base = repo.push({name: "1", "b": f"{name}\n1\n2\n"})
        await collaboration.update_from_base(number)
        assert repo.git("rev-parse", "fix^1", "fix^2").split() == [sha, base]
        sha = repo.head("fix")
        if name == "c":
            network.lose_next_reply("POST" if "forge" in repo.config() else "PUT", "/update")
    files = await collaboration.pull_files(number)
    assert [(file.path, file.patch.count("\n+")) for file in files] == [("a", 1), ("b", 1)]

    repo.push({"a": "3\n"})
    with pytest.raises(NotMergeable, match="fix conflicts with main"):
        await collaboration.update_from_base(number)
    assert repo.head("fix") == sha


async def test_a_crowd_is_sorted_in_a_few_requests(server, network):
    repo = server.create_repo({"a": "1"})
    crowd = ["owner", "bot", "stranger", *(f"user{index}" for index in range(1000))]
    for asker in ("owner", "bot"):
        network.requests.clear()
        assert await open_collaboration(repo.config(asker)).trusted_among(crowd) == {"owner", "bot"}
        assert len(network.requests) == 2
    assert await open_collaboration(repo.config(None)).trusted_among(crowd) == {"owner"}
