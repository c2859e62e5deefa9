"""Gogs' files go by git alone, so any server that speaks git over HTTP can stand in: here a real Gitea."""

import shutil

import pytest

from tabloop import GitHubFileSystem, TabloopError
from tabloop.errors import Denied, NotFound
from tabloop.forges import open_forge
from tabloop.forges.base import EXECUTABLE, BranchMoved
from tabloop.forges.gogs.forge import GogsForge
from tabloop.forges.refusals import Protected
from tabloop.hosts.cpython import data_folder
from tests.forges import test_files as contract
from tests.forges.helpers import commit, read_all


@pytest.fixture
def server(gitea, monkeypatch):
    monkeypatch.setattr(contract, "open_forge", lambda config: open_forge(config | {"forge": "gogs"}))
    return gitea


@pytest.mark.parametrize(
    "promise",
    [
        contract.test_awkward_names_and_bytes_are_written_and_read_exactly,
        contract.test_modes_links_and_shapes_change_in_one_commit,
        contract.test_the_last_file_can_be_deleted_and_work_goes_on,
        contract.test_a_commit_on_a_head_that_moved_writes_nothing,
        contract.test_a_rival_commit_with_the_same_message_is_not_taken_for_ours,
        contract.test_without_a_token_a_public_repository_is_read_only,
        contract.test_a_file_of_twenty_megabytes_is_written_and_read,
        contract.test_refs_of_every_kind_resolve_and_two_commits_have_a_merge_base,
    ],
)
async def test_it_keeps_what_every_forge_promises(server, promise):
    await promise(server)


async def test_a_file_system_starts_a_history_merges_and_reverts_even_if_the_clone_is_deleted(gitea):
    repo = gitea.create_repo(private=True)
    fs = GitHubFileSystem(repo.config("bot", forge="gogs"))
    await fs.write_file("run.sh", "1\n2\n3\n4\n", "Start", executable=True)
    repo.push({"run.sh": (EXECUTABLE, "one\n2\n3\n4\n")})
    shutil.rmtree(data_folder() / "clones")

    made = await fs.write_file("run.sh", "1\n2\n3\nfour\n", "Four")

    assert repo.files() == {"run.sh": b"one\n2\n3\nfour\n"}
    assert (made.author, made.url) == ("bot", f"{repo.url}/commit/{repo.head()}")
    await fs.revert(made.sha[:7])
    assert (repo.files(), repo.listing()[0][0]) == ({"run.sh": b"one\n2\n3\n4\n"}, EXECUTABLE)
    assert repo.messages() == ['Revert "Four"', "Four", "Change from outside", "Start"]
    on_disk = b"".join(path.read_bytes() for path in data_folder().rglob("*") if path.is_file())
    assert gitea.token("bot").encode() not in on_disk


async def test_a_push_that_is_refused_says_why(gitea):
    repo = gitea.create_repo({"a": "1"})
    with pytest.raises(Denied, match="token may write"):
        await commit(open_forge(repo.config("stranger", forge="gogs")), {"a": "2"})
    hook = repo.path / "hooks/pre-receive"
    hook.parent.mkdir(exist_ok=True)
    hook.unlink(missing_ok=True)
    said = "Gogs: Branch 'main' is protected and commits must be merged through pull request"
    hook.write_text(f'#!/bin/sh\necho "{said}" >&2; exit 1\n')
    hook.chmod(0o755)
    with pytest.raises(Protected, match=said):
        await commit(open_forge(repo.config(forge="gogs")), {"a": "2"})
    assert repo.files() == {"a": b"1"}


@pytest.fixture
def by_git(github):
    """A repository on the stand-in that can lose replies, and a Gogs forge on it."""
    repo = github.create_repo({"a": "1"}, private=True)
    return repo, GogsForge(open_forge(repo.config("bot")).api)


@pytest.mark.parametrize("applied", [True, False])
async def test_a_lost_push_or_reply_doubles_neither_a_branch_nor_a_commit(github, by_git, applied):
    (repo, forge), intents = by_git, []
    github.fail("POST", "git-receive-pack", applied=applied)
    assert [await forge.create_branch("topic/#1", repo.head()) for _ in range(2)] == [True, False]
    github.fail("POST", "git-receive-pack", applied=applied)
    made = await commit(forge, {"a": "2"}, "Once", branch="topic/#1", intents=intents)

    assert repo.messages("topic/#1") == ["Once", "First commit"]
    assert github.count("POST", "git-receive-pack") == (2 if applied else 4)
    assert not await forge.create_branch("main", made.sha)
    repo.push({"b": "later"}, branch="topic/#1")
    shutil.rmtree(data_folder() / "clones")
    assert [await forge.find_commit(intent) for intent in intents] == [made]
    with pytest.raises(NotFound, match="branch topic in"):
        await forge.head("topic")


async def test_a_commit_brings_back_nothing_that_was_taken_away(by_git):
    repo, forge = by_git
    tip = repo.push({"secret": "x"}, branch="topic")
    await forge.head("topic")
    for taking in (("refs/heads/topic", "main"), ("-d", "refs/heads/topic")):
        repo.git("update-ref", *taking)
        before = repo.branches()
        with pytest.raises(BranchMoved):
            await commit(forge, {"a": "2"}, branch="topic", parent=tip)
        assert repo.branches() == before


async def test_git_follows_no_redirect_with_the_token(github, by_git):
    _, forge = by_git
    elsewhere = {"Location": f"{github.url}/other/place.git/info/refs?service=git-upload-pack"}
    github.fail("GET", "info/refs", 302, headers=elsewhere)
    with pytest.raises(Denied, match="302"):
        await read_all(forge)
    assert github.count("GET", "other/place") == 0


def test_a_tab_is_told_to_use_the_command_line(gogs, monkeypatch):
    monkeypatch.setattr("tabloop.forges.IN_BROWSER", True)
    with pytest.raises(TabloopError, match="Use the command line"):
        open_forge(gogs.config())
