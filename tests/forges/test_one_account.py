"""An issue's and a pull request's life, as far as one account can take it. So these can run live."""

from dataclasses import replace

import pytest

from tabloop.doctor.examination import Examination
from tabloop.doctor.repository import examine_repository
from tabloop.errors import Busy, Denied
from tabloop.forges import open_collaboration, open_forge
from tabloop.forges.api import eventually
from tabloop.forges.collaboration import NotMergeable
from tabloop.forges.records import ChangedFile, LineComment
from tests.forges.helpers import commit
from tests.live.services import also_live

pytestmark = also_live


async def test_the_doctor_finds_nothing_wrong_and_leaves_nothing(server):
    repo = server.create_repo({"a": "1", "b": "2"})
    collaboration, examination = open_collaboration(repo.config()), Examination(print)

    async def shown():
        issues = await collaboration.issues(state="all", limit=1)
        pulls = await collaboration.pull_requests("all", limit=1)
        return await collaboration.branches(), [each.number for each in (*issues, *pulls)]

    before = await shown()
    await examine_repository(examination, repo.config())
    assert examination.grade == "passed", examination.report
    assert await shown() == before


async def test_an_issue_is_claimed_commented_on_once_and_closed(server, network):
    repo = server.create_repo({"a": "1"})
    collaboration = open_collaboration(repo.config())
    issue = await collaboration.create_issue(f"A fault on {repo.default_branch}", "é 日本 🙂")
    number, claims = issue.number, collaboration.claims
    assert (issue.body, issue.author) == ("é 日本 🙂", (await collaboration.user()).login)

    await claims.take(number, "first")
    with pytest.raises(Busy):
        await claims.take(number, "second")
    await claims.release(number, "first")
    await claims.take(number, "second")

    network.lose_next_reply("POST", "/comments")
    plan = await collaboration.post_comment(number, "The plan", marker="plan")
    await collaboration.update_comment(plan.id, "A better plan", marker="plan")
    assert [(c.body, c.marker) for c in await collaboration.comments(number)] == [("A better plan", "plan")]
    assert (await collaboration.update_issue(number, state="closed")).state == "closed"


async def test_a_draft_is_checked_reviewed_updated_and_squashed(server, network):
    repo = server.create_repo({"a": "1\n2\n"})
    forge, collaboration = open_forge(repo.config()), open_collaboration(repo.config())
    base, head = repo.default_branch, f"{repo.default_branch}-fix/#1"
    assert await forge.create_branch(head, repo.head())
    sha = (await commit(forge, {"a": "1\nB\n"}, branch=head)).sha

    network.lose_next_reply("POST", "/pulls")
    pull = await collaboration.open_pull_request(head=head, base=base, title=f"Fix {base}", draft=True)
    number = pull.number
    assert (pull.draft, pull.head, pull.head_sha) == (True, head, sha)
    patch = "@@ -1,2 +1,2 @@\n 1\n-2\n+B"
    assert await collaboration.pull_files(number) == [ChangedFile("a", "modified", 1, 1, None, patch)]

    for state, expected in [("failure", "failed"), ("success", "passed")]:
        repo.add_status(sha, "tests", state, "By the test")
        assert {check.name: check.state for check in await collaboration.checks(sha)}["tests"] == expected

    lines = [LineComment("a", 2, "Why B?"), LineComment("a", 2, "Keep this", side="old")]
    with pytest.raises(Denied, match="as a comment"):
        await collaboration.submit_review(number, "approved", "My own", commit=sha, marker="r1")
    network.lose_next_reply("POST", "/reviews")
    await collaboration.submit_review(number, "commented", "Nearly", lines, commit=sha, marker="r2")
    [review] = await collaboration.reviews(number)
    assert {replace(comment, diff="") for comment in review.comments} == set(lines)

    newer = repo.push({"b": "1\n"})
    await collaboration.update_from_base(number)
    assert repo.git("rev-parse", f"{head}^1", f"{head}^2").split() == [sha, newer]

    async def is_merged():
        return (await collaboration.find_pull_request(head, base)).state == "merged"

    assert not (await collaboration.mark_ready(number)).draft
    repo.merge_pull(number)
    assert await eventually(is_merged)
    assert (repo.files(), len(repo.messages())) == ({"a": b"1\nB\n", "b": b"1\n"}, 3)


async def test_a_base_that_conflicts_is_not_merged_in(server):
    repo = server.create_repo({"a": "1\n"})
    collaboration, base = open_collaboration(repo.config()), repo.default_branch
    sha = repo.push({"a": "2\n"}, branch=(head := f"{base}-fix"))
    pull = await collaboration.open_pull_request(head=head, base=base, title=f"Fix {base}")
    repo.push({"a": "3\n"})
    with pytest.raises(NotMergeable):
        await collaboration.update_from_base(pull.number)
    assert repo.head(head) == sha
