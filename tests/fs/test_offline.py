"""Who goes on from the last known state when the forge is out of reach, and who is told that it failed."""

import pytest

from tabloop import AgentLoopGitHub
from tabloop.errors import NotFound, Offline, Unreachable
from tabloop.forges import outage
from tabloop.fs import GitHubFileSystem
from tabloop.models import ScriptedModel
from tests.core.scripts import action, answer


@pytest.fixture(autouse=True)
def no_earlier_outage(monkeypatch):
    monkeypatch.setattr(outage, "_outages", {})


def as_on_screen():
    outage.when_offline.set("use last known")


def agent_on(repo, *replies, **options):
    model = ScriptedModel(list(replies))
    return AgentLoopGitHub("Change", fs=GitHubFileSystem(repo.config()), model=model, **options)


def edit(old, new):
    return action("fs_edit", path="a", old=old, new=new), answer()


async def test_a_program_fails_and_never_works_on_the_last_known_state(github):
    repo = github.create_repo({"a": "0"})
    token = outage.when_offline.set("use last known")
    await GitHubFileSystem(repo.config()).read_file("a")
    outage.when_offline.reset(token)
    staged = agent_on(repo, *edit("0", "1"), commit="review")
    await staged.run()
    github.cut_off()
    for attempt in (agent_on(repo, answer()).run(), staged.send("More"), staged.commit()):
        with pytest.raises(Unreachable):
            await attempt
    assert len(await staged.changes()) == 1


async def test_a_repository_that_was_never_seen_fails_after_one_more_request(github):
    as_on_screen()
    fs = GitHubFileSystem(github.create_repo({"a": "0"}).config())
    github.cut_off()
    with pytest.raises(Offline):
        await fs.initialize()
    assert len(github.requests) == 2


async def test_a_slow_forge_is_waited_for_where_no_state_is_known(github, monkeypatch):
    as_on_screen()
    monkeypatch.setattr(outage, "SILENT_SECONDS", 0)
    assert await GitHubFileSystem(github.create_repo({"a": "0"}).config()).paths() == ["a"]


async def test_one_request_that_fails_is_tried_again_and_is_no_outage(github):
    as_on_screen()
    repo = github.create_repo({"a": "0"})
    await (fs := GitHubFileSystem(repo.config())).initialize()
    repo.push({"a": "1"})
    github.fail("GET", "/git/ref/", None, times=2)
    await fs.refresh()
    assert (fs.head, fs.as_branch().is_last_known) == (repo.head(), False)


async def test_a_search_covers_what_is_cached_and_names_the_rest(github):
    as_on_screen()
    repo = github.create_repo({"a": "x"})
    await GitHubFileSystem(repo.config()).read_file("a")
    repo.push({f"new{n}": f"x{n}" for n in range(100)})
    await GitHubFileSystem(repo.config()).initialize()
    github.cut_off()
    before = len(github.requests)
    matches = await GitHubFileSystem(repo.config()).search_code("x")
    assert ([match.path for match in matches], len(matches.skipped)) == (["a"], 100)
    assert "new0 has not been downloaded" in matches.skipped["new0"]
    assert len(github.requests) - before == 3


async def test_work_from_offline_does_not_go_to_a_pull_request_that_was_merged_meanwhile(github):
    as_on_screen()
    repo = github.create_repo({"a": "0"})
    agent = agent_on(repo, *edit("0", "1"), commit="review")
    await agent.run()
    await agent.open_pull_request("Change", "idea")
    github.cut_off()
    repo.merge_pull(1)
    model = ScriptedModel(edit("1", "2"))
    agent = await AgentLoopGitHub.resume(agent.id, fs=GitHubFileSystem(repo.config()), model=model)
    await agent.send("More")
    assert (agent.fs.branch, len(await agent.changes())) == ("idea", 1)
    github.mend()
    with pytest.raises(NotFound, match="#1 was merged"):
        await agent.commit("More")
    assert (repo.files("idea"), len(await agent.changes())) == ({"a": b"1"}, 1)
