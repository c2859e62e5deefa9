"""What a run on someone else's pull request can and cannot do."""

import pytest

from tabloop import AgentLoopGitHub, GitHubFileSystem, TabloopError
from tabloop.agents.review import review_run
from tabloop.errors import Denied
from tabloop.loop.pull_request import target_for
from tabloop.models import ScriptedModel
from tests.core.scripts import action, answer, results
from tests.reviews.pulls import FILES, READ, posted, push_to_pull, review, strangers_pull

FIX = action("fs_edit", path="price.py", old="price + count", new="price * count")


async def test_a_review_commits_nothing_and_posts_on_no_other_pull_request(github):
    repo, fork = strangers_pull(github)
    before = repo.head("main"), fork.head("count")
    model = ScriptedModel([FIX, action("forge_comment", number=1, body="Hi"), review(number=2), answer()])
    run = await review_run(repo.config(), 1, model=model, allow=["*"])
    run.commit_mode = "end"
    await run.run()

    assert "There is no tool forge_comment" in results(run)[1]
    assert "This run reviews #1, and no other" in results(run)[2]
    assert await run.changes() == []
    await run.add_files({"mine.txt": ""})
    for branch in (None, "mine"):
        with pytest.raises(TabloopError, match="commits nothing"):
            await run.commit("Mine", branch)
    assert (repo.head("main"), fork.head("count")) == before


async def test_a_draft_that_is_sent_back_after_a_push_is_made_anew_of_the_new_files(server):
    repo, fork = strangers_pull(server)
    look, pushed = action("fs_search", query="return price"), []

    def approve(_):
        if not pushed:
            pushed.append(
                push_to_pull(repo, fork, {"price.py": FILES["price.py"] + "    return price * 2\n"})
            )
            return False
        return True

    model = ScriptedModel([READ, review(), READ, look, review("comment", []), answer()])
    run = await review_run(repo.config(), 1, model=model, approve=approve)
    await run.run()

    assert "price * 2" in results(run)[3]
    assert posted(repo) == [("COMMENTED", "The test fails.", pushed[0], [])]


async def test_work_on_a_fork_that_one_may_not_write_to_is_kept_and_can_be_proposed(server):
    repo, fork = strangers_pull(server)
    fs, before = GitHubFileSystem(repo.config()), fork.head("count")
    target = target_for(await fs.collaboration.pull_request(1), "change")
    run = AgentLoopGitHub("Fix", fs=fs, target=target, commit="review", model=ScriptedModel([FIX, answer()]))
    await run.run()

    with pytest.raises(Denied):
        await run.commit("Multiply")
    pull = await run.open_pull_request("Multiply", "multiply")

    assert (pull.number, pull.base, fork.head("count")) == (2, "main", before)
    assert b"price * count" in repo.files("multiply")["price.py"]
