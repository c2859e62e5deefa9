"""Servers that speak GitHub's API with fewer fields and fewer endpoints."""

import math

import pytest

from tabloop import GitHubFileSystem
from tabloop.errors import Denied
from tabloop.forges import open_collaboration

SELDOM_NEEDED = {
    *("author", "committedDate", "parents", "size", "isTruncated", "url", "html_url", "permissions"),
    *("created_at", "updated_at", "submitted_at", "label", "repo", "diff_hunk", "output", "full_name"),
}


def without(names, value):
    if isinstance(value, dict):
        return {name: without(names, part) for name, part in value.items() if name not in names}
    return [without(names, part) for part in value] if isinstance(value, list) else value


@pytest.fixture
def repo(github, monkeypatch):
    answer = github.answer

    def answer_sparsely(request):
        if reply := answer(request):
            reply.body = without(SELDOM_NEEDED, reply.body)
        return reply

    monkeypatch.setattr(github, "answer", answer_sparsely)
    return github.create_repo({"a": "1", "b": "2"})


@pytest.mark.parametrize("signed", [False, True])
async def test_files_are_read_and_committed_once(github, repo, signed):
    if signed:
        repo.protect(signed=True)
    fs = GitHubFileSystem(repo.config())
    assert len(await fs.search_code("2")) == 1
    await fs.write_file("a", "3")
    github.fail(*(("POST", "/graphql") if signed else ("PATCH", "/git/refs")), applied=True)
    await fs.write_file("a", "4")
    assert (repo.files(), len(repo.messages()), fs.head) == ({"a": b"4", "b": b"2"}, 3, repo.head())


async def test_an_issue_gets_one_comment_and_one_pull_request(github, repo):
    repo.push({"a": "2"}, branch="fix")
    collaboration, number = open_collaboration(repo.config()), repo.add_issue("Title")
    for path in ("/comments", "/pulls"):
        github.fail("POST", path, applied=True)
    await collaboration.post_comment((await collaboration.issue(number)).number, "Text")
    pull = await collaboration.open_pull_request(head="fix", base="main", title="Fix")
    assert (pull.head, list(repo.pulls), len(repo.comments[number])) == ("fix", [pull.number], 1)
    repo.add_review(pull.number, "More")
    assert [review.body for review in await collaboration.reviews(pull.number)] == ["More"]


async def test_a_tree_is_asked_for_by_its_own_sha_where_a_commit_s_will_not_do(github, repo):
    github.fail("GET", f"/git/trees/{repo.head()}", 404, times=math.inf)
    assert (await GitHubFileSystem(repo.config()).read_file("a")).content == "1"


async def test_graphql_that_is_not_implemented_is_asked_for_once(github, repo):
    repo.push({f"more{number}": f"{number} more" for number in range(6)})
    github.fail("POST", "/graphql", 501, times=math.inf)
    assert len(await GitHubFileSystem(repo.config()).search_code("more")) == 6
    assert github.count("POST") == 1


@pytest.mark.parametrize(("missing", "found"), [("/check-runs", ["outside"]), ("/status", ["tests"])])
async def test_either_kind_of_check_may_be_missing(github, repo, missing, found):
    repo.add_check(repo.head(), "tests")
    repo.add_status(repo.head(), "outside", "success")
    github.fail("GET", missing, 404)
    assert [check.name for check in await open_collaboration(repo.config()).checks(repo.head())] == found


async def test_a_signed_commit_that_cannot_be_made_does_not_blame_the_token(github, repo):
    github.has_graphql = False
    repo.protect(signed=True)
    with pytest.raises(Denied, match=r"signed commits.*new branch"):
        await GitHubFileSystem(repo.config()).write_file("a", "3")


@pytest.mark.parametrize(
    "words", ["Commits must have valid signatures.", "Changes must be made through a pull request."]
)
async def test_a_rule_is_recognised_without_the_word_protected(github, repo, words):
    github.has_graphql = False
    github.fail("PATCH", "/git/refs", 422, message=words)
    with pytest.raises(Denied, match="new branch"):
        await GitHubFileSystem(repo.config()).write_file("a", "3")


async def test_a_bare_conflict_on_the_branch_is_a_lost_race(github, repo):
    github.fail("PATCH", "/git/refs", 409, message="Conflict")
    await GitHubFileSystem(repo.config()).write_file("a", "3")
    assert repo.files()["a"] == b"3"
