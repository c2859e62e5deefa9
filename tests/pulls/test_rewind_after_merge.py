"""Going back in a run whose pull request was merged."""

import pytest

from tabloop import AgentLoop, AgentLoopGitHub, GitHubFileSystem
from tabloop.models import ScriptedModel
from tests.core.runs import LINES, edit, lines
from tests.core.scripts import answer


@pytest.mark.parametrize("deletes_branch", [False, True])
@pytest.mark.parametrize("before_the_pull_request", [False, True])
async def test_the_fork_has_the_earlier_files_and_keeps_others_work(
    gitea, deletes_branch, before_the_pull_request
):
    repo = gitea.create_repo({"a": LINES})
    model = ScriptedModel([edit(5, "first"), answer(), edit(20, "second"), answer()])
    agent = AgentLoopGitHub("Edit", fs=GitHubFileSystem(repo.config()), model=model, commit="review")
    await agent.run()
    seq = len(agent.log)
    pull = await agent.open_pull_request("The first")
    seq = seq if before_the_pull_request else len(agent.log)
    await agent.send("Again")
    await agent.commit("The second")
    repo.merge_pull(pull.number, delete_branch=deletes_branch)
    repo.push({"a": lines(_5="first", _12="theirs", _20="second")})

    agent = await AgentLoop.resume(agent.id, fs=GitHubFileSystem(repo.config()))
    assert await agent.fork_changes(seq) == {"a": "modified"}
    fork = await agent.fork(seq)
    await fork.pull_request()
    assert "This reverts commit" in fork.commit_message()
    await fork.commit(branch="main")
    assert repo.files()["a"].decode() == lines(_5="first", _12="theirs")
