import asyncio

import pytest

from tabloop.errors import Denied, NotFound, Transient
from tabloop.forges import open_forge
from tabloop.forges.base import EXECUTABLE, FILE, BranchMoved, Edit
from tabloop.hosts import retry
from tests.forges.helpers import commit

# How a commit becomes visible, by the kind of branch.
PUBLISHING = {
    "plain": ("PATCH", "/git/refs/"),
    "signed": ("POST", "/graphql"),
    "empty": ("PUT", "/contents/"),
}


def repo_of_kind(github, kind):
    repo = github.create_repo(None if kind == "empty" else {"a": "1"})
    if kind == "signed":
        repo.protect(signed=True)
    return repo


async def test_two_hundred_text_files_take_five_requests(github):
    repo = github.create_repo({"a": "1"})
    forge = open_forge(repo.config())
    edits = [Edit(f"new/{number}.py", b"%d\n" % number * 1000, FILE, None) for number in range(200)]

    async def ignore(intent):
        pass

    await forge.commit("main", await forge.head("main"), edits, "Many", ignore)
    assert (len(github.requests), len(repo.files())) == (5, 201)


async def test_more_text_than_one_request_holds_is_still_one_commit(github):
    repo = github.create_repo({"a": "1"})
    files = {f"{number}.txt": b"%d" % number * 900_000 for number in range(5)}
    await commit(open_forge(repo.config()), files)
    assert (repo.files(), len(repo.messages())) == ({"a": b"1", **files}, 2)


async def test_a_binary_file_is_uploaded_once_and_not_again_when_it_moves(github):
    repo = github.create_repo({"old.png": b"\0old"})
    await commit(open_forge(repo.config()), {"old.png": None, "moved.png": b"\0old", "a": b"\0", "b": b"\0"})
    assert repo.files() == {"moved.png": b"\0old", "a": b"\0", "b": b"\0"}
    assert github.count("POST", "/git/blobs") == 1


async def test_a_long_run_of_uploads_to_github_dot_com_is_paced(github, network, monkeypatch):
    network.detours = {"https://api.github.com": github.url}
    repo, pauses, sleep = github.create_repo({"a": "1"}), [], asyncio.sleep
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: pauses.append(seconds) or sleep(0))
    await commit(open_forge(repo.config(api_url="")), {f"{n}.png": bytes([0, n]) for n in range(18)})
    assert (pauses.count(1), len(repo.files())) == (3, 19)


@pytest.mark.parametrize("status", [502, None])
@pytest.mark.parametrize("applied", [True, False])
@pytest.mark.parametrize("kind", PUBLISHING)
async def test_a_commit_lands_once_whether_or_not_a_failed_request_took_effect(github, kind, applied, status):
    repo = repo_of_kind(github, kind)
    github.fail(*PUBLISHING[kind], status, applied=applied)
    made = await commit(open_forge(repo.config()), {"b": "2"}, "Once")
    assert (made.sha, repo.messages().count("Once")) == (repo.head(), 1)


@pytest.mark.parametrize("kind", PUBLISHING)
async def test_a_commit_whose_reply_was_lost_is_found_under_a_later_push(github, kind):
    repo = repo_of_kind(github, kind)
    github.fail(*PUBLISHING[kind], applied=True)
    github.after.append(lambda request: request.status == 502 and repo.push({"b": "3"}, "Later"))
    made = await commit(open_forge(repo.config()), {"b": "2"}, "Once")
    assert repo.messages()[:2] == ["Later", "Once"]
    assert made.sha == repo.git("rev-parse", "main~")


async def test_a_commit_that_lands_on_the_very_last_try_is_not_reported_as_failed(github):
    repo = github.create_repo({"a": "1"})
    github.fail("PATCH", "/git/refs/", times=5)
    github.fail("PATCH", "/git/refs/", applied=True)
    assert (await commit(open_forge(repo.config()), {"b": "2"})).sha == repo.head()


@pytest.mark.parametrize("step", ["blobs", "trees", "commits"])
async def test_the_steps_before_the_branch_moves_are_simply_repeated(github, step):
    repo = github.create_repo({"a": "1"})
    github.fail("POST", f"/git/{step}", None, applied=True)
    await commit(open_forge(repo.config()), {"b": b"\0"}, "Once")
    assert repo.messages() == ["Once", "First commit"]


@pytest.mark.parametrize("kind", PUBLISHING)
async def test_the_intent_is_known_before_the_commit_shows(github, kind):
    repo, intents, seen = repo_of_kind(github, kind), [], []
    github.before.append(lambda request: request.method == PUBLISHING[kind][0] and seen.append(list(intents)))
    made = await commit(open_forge(repo.config()), {"b": "2"}, intents=intents)
    assert (await open_forge(repo.config()).find_commit(seen[-1][-1])).sha == made.sha


@pytest.mark.parametrize("kind", PUBLISHING)
async def test_a_push_at_the_last_moment_is_never_overwritten(github, kind):
    repo = repo_of_kind(github, kind)
    method, path = PUBLISHING[kind]
    github.before.append(lambda r: r.method == method and path in r.path and repo.push({"b": "theirs"}))
    with pytest.raises(BranchMoved):
        await commit(open_forge(repo.config()), {"b": "ours"})
    assert repo.files()["b"] == b"theirs"


async def test_half_of_a_first_commit_does_not_count_as_landed(github):
    repo, intents = github.create_repo(), []
    github.fail("POST", "/git/trees", times=99)
    with pytest.raises(Transient):
        await commit(open_forge(repo.config()), {"a": "1", "b": "22"}, intents=intents)
    assert repo.files() == {"a": b"1"}
    assert await open_forge(repo.config()).find_commit(intents[-1]) is None


async def test_a_branch_that_demands_signatures_gets_signed_commits(github):
    repo = repo_of_kind(github, "signed")
    forge = open_forge(repo.config())
    await commit(forge, {"a": None, "b": b"\0\xff"}, "Subject\n\nBody")
    await commit(forge, {"c": "3"})
    assert repo.files() == {"b": b"\0\xff", "c": b"3"}
    assert "gpgsig" in repo.git("cat-file", "commit", "main~")
    assert repo.git("log", "-1", "--format=%B", "main~") == "Subject\n\nBody"
    assert github.count("PATCH") == 1


async def test_a_signed_commit_is_refused_where_it_would_lose_a_mode(github):
    repo = repo_of_kind(github, "signed")
    with pytest.raises(Denied, match=r"mode of run\.sh.*new branch"):
        await commit(open_forge(repo.config()), {"run.sh": (EXECUTABLE, "1")})
    assert repo.messages() == ["First commit"]


async def test_a_lagging_server_does_not_take_our_commits_and_branches_back(github):
    github.lag = 99
    repo = github.create_repo({"a": "1"})
    forge = open_forge(repo.config())
    await forge.create_branch("topic", repo.head())
    for branch in ("main", "topic"):
        await commit(forge, {"a": "2"}, branch=branch)
        await commit(forge, {"a": "3"}, branch=branch)
        assert await forge.head(branch) == repo.head(branch)
        assert len(repo.messages(branch)) == 3


async def test_after_a_lost_race_the_head_is_asked_for_until_it_shows_the_winner(github):
    github.lag = 3
    repo = github.create_repo({"a": "1"})
    forge = open_forge(repo.config())
    theirs = await commit(open_forge(repo.config("bot")), {"a": "theirs"})
    with pytest.raises(BranchMoved):
        await commit(forge, {"a": "ours"})
    assert await forge.head("main") == theirs.sha


async def test_a_real_reset_or_deletion_is_not_mistaken_for_lag(github):
    repo = github.create_repo({"a": "1"})
    forge, start = open_forge(repo.config()), repo.head()
    await commit(forge, {"a": "2"})
    await forge.create_branch("topic", start)
    repo.git("update-ref", "refs/heads/main", start)
    repo.git("branch", "-D", "topic")

    assert await forge.head("main") == start
    with pytest.raises(NotFound):
        await forge.head("topic")
    assert repo.branches() == {"main": start}


async def test_a_server_that_stays_down_is_not_asked_over_and_over(github):
    repo = github.create_repo({"a": "1"})
    github.fail("PATCH", "/git/refs/", None, times=99)
    github.fail("GET", "/project/commits", None, times=99)
    with pytest.raises(Transient):
        await commit(open_forge(repo.config()), {"a": "2"})
    assert github.count("GET", "/project/commits") <= 2 * retry.ATTEMPTS


async def test_a_fork_is_made_once_despite_a_lost_reply_and_a_name_that_is_taken(github):
    upstream = open_forge(github.create_repo({"a": "1"}).config("stranger"))
    github.create_repo({"other": "1"}, "stranger/project")
    github.fail("POST", "/forks", None, applied=True)
    assert (await upstream.fork()).location["repo"] == "project-1"
    assert len(github.repos) == 3
