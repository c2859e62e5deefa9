"""A run's commits land where it says, on GitHub; and in a folder it works beside the user."""

import stat

import pytest

from tabloop import AgentLoop, AgentLoopGitHub, GitHubFileSystem, TabloopError, tool
from tabloop.fs import open_file_system
from tabloop.hosts import current_host
from tabloop.loop.catalog import list_runs
from tabloop.models import ScriptedModel
from tests.core.runs import LINES, lines
from tests.core.scripts import action, answer, logged, results


def write(path, content="x"):
    return action("fs_write", path=path, content=content)


async def played(fs, *replies, tools=(), **options):
    model = ScriptedModel([*replies, answer()])
    agent = AgentLoopGitHub("Go", tools, fs=fs, model=model, commit="review", **options)
    await agent.run()
    return agent


@pytest.mark.parametrize(("branch", "cause"), [("theirs", "not this run's"), ("  ", "empty"), ("", "empty")])
async def test_a_pull_request_needs_a_new_branch_with_a_name(github, branch, cause):
    repo = github.create_repo({"a": "1"})
    repo.push({"b": "1"}, branch="theirs")
    agent, before = await played(GitHubFileSystem(repo.config()), write("c")), repo.branches()
    with pytest.raises(TabloopError, match=cause):
        await agent.open_pull_request("Add c", branch)
    if not branch.strip():
        with pytest.raises(TabloopError, match=cause):
            await agent.commit("Add c", branch)
    assert (repo.branches(), repo.pulls, len(await agent.changes())) == (before, {}, 1)


async def test_a_branch_that_the_run_made_before_it_failed_is_its_own(github):
    repo = github.create_repo({"a": "1"})
    agent = await played(GitHubFileSystem(repo.config()), write("c"))
    github.fail("POST", "/git/trees", 403)
    with pytest.raises(TabloopError):
        await agent.open_pull_request("Add c", "mine")
    agent = await AgentLoop.resume(agent.id, fs=GitHubFileSystem(repo.config()))
    await agent.open_pull_request("Add c", "mine")
    assert (sorted(repo.files("mine")), agent.fs.branch) == (["a", "c"], "mine")


async def test_a_branch_that_someone_else_made_after_the_run_had_failed_to_is_not_its_own(github):
    repo = github.create_repo({"a": "1"})
    agent = await played(GitHubFileSystem(repo.config()), write("c"))
    github.fail("POST", "/git/refs", 403)
    with pytest.raises(TabloopError):
        await agent.open_pull_request("Add c", "fix")
    repo.push({"b": "1"}, branch="fix")
    with pytest.raises(TabloopError, match="not this run's"):
        await agent.open_pull_request("Add c", "fix")


@pytest.mark.parametrize("reloaded", [False, True])
async def test_work_for_a_branch_that_is_gone_is_refused_once_then_gets_a_fresh_pull_request(
    github, reloaded
):
    repo = github.create_repo({"a": "1"})
    agent = await played(GitHubFileSystem(repo.config()), write("b"))
    await agent.open_pull_request("Add b", "proposal")
    await agent.add_files({"c": "x"})
    repo.git("branch", "-D", "proposal")
    if reloaded:
        agent = await AgentLoop.resume(agent.id, fs=GitHubFileSystem(repo.config()))
    with pytest.raises(TabloopError, match="was closed, so the run is back on main"):
        await agent.commit()
    assert (sorted(repo.files()), agent.fs.branch) == (["a"], "main")
    commit = await agent.commit()
    assert (sorted(repo.files()), sorted(repo.files(commit.branch))) == (["a"], ["a", "c"])
    assert repo.pulls[2]["head"]["ref"] == commit.branch


@pytest.mark.parametrize("tried_to_commit", [False, True])
async def test_a_pull_request_after_a_merge_starts_from_the_merged_work(github, tried_to_commit):
    repo = github.create_repo({"a": "1"})
    agent = await played(GitHubFileSystem(repo.config()), write("b"))
    await agent.open_pull_request("Add b", "first")
    await agent.add_files({"b": "more"})
    merged = repo.push({"b": "x"})  # as a squash merge does
    repo.git("branch", "-D", "first")
    if tried_to_commit:
        with pytest.raises(TabloopError, match="back on main"):
            await agent.commit()
    with pytest.raises(
        TabloopError, match="Nothing was undone" if tried_to_commit else "nothing to undo there"
    ):
        await agent.revert(agent.commits[0]["sha"])
    await agent.open_pull_request("Change b", "second")
    assert (repo.git("rev-parse", "second^"), repo.files("second")["b"]) == (merged, b"more")


async def test_an_undo_goes_to_the_branch_of_its_commit(github):
    repo = github.create_repo({"a": "1"})
    agent = await played(GitHubFileSystem(repo.config()), write("b"))
    first = await agent.commit()
    await agent.add_files({"c": "x"})
    await agent.open_pull_request("Add c", "proposal")
    assert (await agent.revert(first.sha)).branch == "main"
    assert (sorted(repo.files()), sorted(repo.files("proposal"))) == (["a"], ["a", "b", "c"])


async def test_the_first_commit_of_an_empty_repository_is_undone_whole(github):
    repo = github.create_repo()
    agent = await played(GitHubFileSystem(repo.config()), write("a"), write("b"), write("c"))
    commit = await agent.commit()
    await (await AgentLoop.resume(agent.id, fs=GitHubFileSystem(repo.config()))).revert(commit.sha)
    assert repo.files() == {}


async def test_a_commit_that_lands_after_the_run_was_opened_again_is_found(github):
    repo = github.create_repo({"a": "1"})
    agent, start = await played(GitHubFileSystem(repo.config()), write("b")), repo.head()
    commit, store = await agent.commit(), current_host().store
    await store.write({f"events/{agent.id}/{agent.log[-1].seq:08}": None})  # It died before it stored that,
    repo.git("update-ref", "refs/heads/main", start)  # and the request is still on its way.
    agent = await AgentLoop.resume(agent.id, fs=GitHubFileSystem(repo.config()))
    assert len(await agent.changes()) == 1
    repo.git("update-ref", "refs/heads/main", commit.sha)
    assert await agent.changes() == []
    assert [each["sha"] for each in logged(agent, "commit")] == [commit.sha]
    assert [(run["staged"], run["committing"]) for run in await list_runs(store)] == [(0, False)]


async def test_code_changes_the_version_that_it_was_given(github):
    repo = github.create_repo({"a": "n = 1\n"})
    agent = await played(GitHubFileSystem(repo.config()), action("fs_read", path="a"), allow=["run_python"])
    repo.push({"a": "n = 2\n"})
    agent.model = ScriptedModel([action("run_python", code="open('a', 'w').write('n = 1\\n')"), answer()])
    await agent.send("Put it back")
    await agent.commit()
    assert repo.files() == {"a": b"n = 1\n"}


def in_folder(root):
    return open_file_system({"forge": "folder", "path": str(root)})


def user_writes(root, **files):
    @tool
    def meanwhile():
        for name, text in files.items():
            (root / name).write_text(text)

    return meanwhile


async def test_a_file_that_the_user_makes_during_a_run_is_not_overwritten(tmp_path):
    (tmp_path / "b").write_text("old")
    calls = action("meanwhile"), action("fs_read", path="b"), write("n")
    agent = await played(in_folder(tmp_path), *calls, tools=[user_writes(tmp_path, n="mine", b="new")])
    await agent.commit()
    assert ((tmp_path / "n").read_text(), results(agent)[1]) == ("mine", "1\tnew")


async def test_reads_and_code_get_what_the_user_fixed_during_the_run_also_in_a_staged_file(tmp_path):
    for name in "ab":
        (tmp_path / name).write_text(LINES)
    look = action("fs_read", path="a") + action("run_python", code="print(open('b').read())")
    calls = action("fs_edit", path="b", old="line 2\n", new="agent\n"), look, action("meanwhile"), look
    fix = user_writes(tmp_path, a="fixed", b=lines(_9="fixed"))
    agent = await played(in_folder(tmp_path), *calls, tools=[fix], allow=["run_python"])
    assert results(agent)[-2:] == ["1\tfixed", lines(_2="agent", _9="fixed").strip()]


async def test_an_absolute_path_into_the_folder_names_its_file_and_a_move_keeps_permissions(tmp_path):
    (root := tmp_path / "project").mkdir()
    (tmp_path / "alias").symlink_to(root)
    (root / "private").touch(0o600)
    calls = write(f"{root}/b.py"), write(f"{tmp_path}/alias/c.py"), write(f"{tmp_path}/outside.py")
    agent = await played(in_folder(root), *calls, action("fs_move", path=f"{root}/private", to="moved"))
    await agent.commit()
    assert sorted(path.name for path in root.iterdir()) == ["b.py", "c.py", "moved"]
    assert "is not in the repository" in results(agent)[2]
    assert stat.S_IMODE((root / "moved").stat().st_mode) == 0o600
