import pytest

from tabloop.errors import Denied
from tabloop.forges import open_collaboration


async def test_issues_are_filtered_here_and_paged_without_losing_their_state(gogs):
    collaboration = open_collaboration(gogs.config("bot"))
    for _ in range(12):
        await collaboration.update_issue(gogs.add_issue("Done"), state="closed")
    labelled = gogs.add_issue("Labelled", labels=["Bug"])
    mine = await collaboration.create_issue("Mine", "Text", assignees=["bot"])

    assert len(await collaboration.issues(state="closed")) == 12
    assert len(await collaboration.issues(state="all")) == 14
    assert await collaboration.issues(assignee="bot") == [mine]
    assert [issue.number for issue in await collaboration.issues(labels=["bug"])] == [labelled]
    assert (mine.url, mine.created) == (f"{gogs.url}/owner/project/issues/14", "2026-01-01T00:00:00Z")
    assert await collaboration.comments(1) == []


async def test_a_pull_request_is_a_link_to_the_compare_page(gogs):
    pull = await open_collaboration(gogs.config("bot")).open_pull_request(
        head="fix", base="master", title="Fix"
    )
    assert pull.number is None
    assert "/owner/project/compare/master...fix" in pull.url


async def test_write_access_is_read_from_the_collaborators_which_takes_an_admin(gogs):
    collaboration = open_collaboration(gogs.config("bot"))
    answers = [await collaboration.can_write(login) for login in ("owner", "bot", "reader", "stranger")]
    assert answers == [True, True, False, False]
    gogs.admins.remove("bot")
    with pytest.raises(Denied, match="only an admin"):
        await open_collaboration(gogs.config("bot")).can_write("reader")


async def test_a_stranger_s_comment_is_no_claim(gogs):
    forged = "Claimed by me until 2999-01-01T00:00:00+00:00\n\n<!-- tabloop:claim:1 -->"
    gogs.add_comment(gogs.add_issue("Title"), forged, author="stranger")
    assert (await open_collaboration(gogs.config("bot")).claims.take(1, "run")).holder == "run"


async def test_commits_are_walked_from_the_branch(gogs):
    assert [commit.message for commit in await open_collaboration(gogs.config("bot")).commits()] == [
        "c",
        "b",
        "a",
    ]
