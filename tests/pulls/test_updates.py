"""Taking up comments and the base, when the work is discarded or cut short."""

import pytest

from tabloop import AgentLoop, AgentLoopGitHub, GitHubFileSystem, TabloopError
from tabloop.errors import Conflict
from tabloop.models import ScriptedModel
from tests.core.scripts import action, answer

TEXT = "one\n\ntwo\n\nthree\n"


def edit(old, new):
    return action("fs_edit", path="a.txt", old=old, new=new)


async def proposed(repo, *replies):
    model = ScriptedModel([edit("one", "ONE") + edit("three", "THREE"), answer(), *replies])
    run = AgentLoopGitHub("Shout", fs=GitHubFileSystem(repo.config()), model=model, commit="review")
    await run.run()
    await run.open_pull_request("Shout", "shout")
    return run


async def test_comments_are_open_again_once_what_was_done_about_them_is_discarded(github):
    repo = github.create_repo({"a.txt": TEXT})
    run = await proposed(repo, edit("two", "TWO"), answer())
    repo.add_comment(1, "And the second.")
    await run.take_up_comments()
    assert (await run.pull_request())["unread"] == 0

    await run.discard()

    assert (await run.pull_request())["unread"] == 1


@pytest.mark.parametrize("side", ["ours", "theirs"])
async def test_an_update_that_is_cut_short_can_only_be_finished_and_then_has_no_undo(github, side):
    repo = github.create_repo({"a.txt": TEXT})
    run = await proposed(repo)
    repo.push({"a.txt": TEXT.replace("one", "1")})
    with pytest.raises(Conflict):
        await run.update_from_base()
    await run.settle("a.txt", side)
    github.fail("PUT", "/update-branch", 403)
    with pytest.raises(TabloopError):
        await run.update_from_base()

    run = await AgentLoop.resume(run.id, fs=GitHubFileSystem(repo.config()))
    assert run.updating
    for other in (run.commit, run.discard):
        with pytest.raises(TabloopError, match="Finish the update"):
            await other()
    await run.update_from_base()

    first = "ONE" if side == "ours" else "1"
    assert repo.files("shout")["a.txt"] == f"{first}\n\ntwo\n\nTHREE\n".encode()
    assert (repo.git("merge-base", "main", "shout").strip(), run.updating) == (repo.head("main"), False)
    with pytest.raises(TabloopError, match="part of a merge"):
        await run.revert(repo.head("shout"))


async def test_a_branch_that_a_failed_try_made_is_used_although_the_base_has_moved(github):
    repo = github.create_repo({"a.txt": TEXT})
    model = ScriptedModel([edit("one", "ONE"), answer()])
    run = AgentLoopGitHub("Shout", fs=GitHubFileSystem(repo.config()), model=model, commit="review")
    await run.run()
    github.fail("POST", "/git/trees", 403)
    with pytest.raises(TabloopError):
        await run.open_pull_request("Shout")
    repo.push({"a.txt": TEXT.replace("one", "1")})

    pull = await run.open_pull_request("Shout")

    assert sorted(repo.branches()) == ["main", pull.head]
    assert repo.files(pull.head)["a.txt"].startswith(b"ONE")
