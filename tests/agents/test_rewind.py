"""Going back in an issue's work."""

import pytest

from tabloop import AgentLoop, TabloopError
from tabloop.models import ScriptedModel
from tests.agents.issues import BRANCH, DONE, EDIT, FILES, PLAN, agree, not_now, pulls, workflow
from tests.core.scripts import action, answer

UNWANTED = action("fs_write", path="NOTE.md", content="Unwanted\n")


@pytest.mark.parametrize("review", [not_now, agree])
async def test_a_fork_becomes_the_issues_run_and_its_branch_gets_the_earlier_files(github, review):
    repo = github.create_repo(FILES)
    repo.add_issue("Fix the greeting")
    repo.ci = lambda sha: repo.add_check(sha, conclusion="success")
    flow = workflow(repo, PLAN, EDIT, UNWANTED, DONE, review=review)
    first = await flow.implement(1)
    fs = flow.project.file_system("main")
    run = await AgentLoop.resume(first.session_id, fs=fs, model=ScriptedModel([answer("Only the spelling.")]))
    _, second_step, _ = (event.seq for event in run.log if event.type == "model_reply")
    with pytest.raises(TabloopError, match="before the run has read its issue"):
        await run.fork(1)

    assert await run.fork_changes(second_step) == {"NOTE.md": "deleted"}
    fork = await run.fork(second_step)
    async with flow.attending(fork):
        await fork.send("Leave the note out")
        await fork.commit()
    assert set(repo.files(BRANCH)) == set(FILES) and b"hello" in repo.files(BRANCH)["greet.py"]
    assert (len(pulls(repo)), (await flow.project.latest_run("change", 1)).id) == (1, fork.id)
