"""What a follow-up asks the forge before the model gets it."""

import threading

from tabloop import AgentLoopGitHub
from tabloop.fs import GitHubFileSystem
from tests.standins.model import action, answer
from tests.support import HANG_SECONDS


async def proposed(github, model_server):
    repo = github.create_repo({"a": "0", "b": "old"})
    model_server.script(action("fs_edit", path="a", old="0", new="1"), answer())
    fs = GitHubFileSystem(repo.config())
    agent = AgentLoopGitHub("Change", fs=fs, model=model_server.model(), commit="review")
    await agent.run()
    await agent.open_pull_request("Change", "idea")
    return repo, agent


async def test_both_heads_and_the_pull_request_are_asked_for_at_once(github, model_server):
    _, agent = await proposed(github, model_server)
    before, all_three = len(github.requests), threading.Barrier(3)
    github.before.append(lambda _: all_three.wait(HANG_SECONDS))
    model_server.script(answer())
    await agent.send("More")
    assert len(github.requests) - before == 3


async def test_the_model_reads_what_a_colleague_has_just_pushed(github, model_server):
    repo, agent = await proposed(github, model_server)
    repo.push({"b": "pushed"}, branch="idea")
    model_server.script(action("fs_read", path="b"), answer())
    await agent.send("Read b")
    assert "pushed" in model_server.requests[-1].last
