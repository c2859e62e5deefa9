"""What it costs and how it behaves on a server that acts like GitHub."""

import asyncio
import json
import random
from contextlib import contextmanager

import pytest

from tabloop import AgentLoopGitHub
from tabloop.errors import Denied, TabloopError
from tabloop.fs import GitHubFileSystem, open_file_system
from tabloop.hosts.store import MemoryStore
from tabloop.models import ScriptedModel
from tests.core.scripts import action, answer
from tests.core.worktrees import Author


@contextmanager
def costing(github, requests):
    before = len(github.requests)
    yield
    assert len(github.requests) - before == requests, [
        f"{r.method} {r.path}" for r in github.requests[before:]
    ]


def modules(count, text="value"):
    return {f"package{n % 50}/module{n}.py": f"{text} = {n}\n" for n in range(count)}


async def staged(fs, files):
    worktree = fs.new_worktree()
    with fs.using(worktree):
        for path, content in files.items():
            await fs.write_file(path, content)
    return worktree


async def test_searching_5000_files_costs_15_requests_then_2_then_4_after_a_push(github):
    repo = github.create_repo(modules(5000))
    with costing(github, 15):
        assert len(await GitHubFileSystem(repo.config()).search_code("value")) == 5000
    with costing(github, 2):
        assert len(await GitHubFileSystem(repo.config()).search_code("value")) == 5000
    repo.push(modules(10, "changed"))
    fs = GitHubFileSystem(repo.config())
    with costing(github, 4):
        assert len(await fs.search_code("changed")) == 10
    with costing(github, 0):
        await fs.read_file("package7/module4007.py")
        await fs.list_directory("package7")
        await fs.search_code("value")


async def test_committing_200_files_costs_4_requests_and_leaves_nothing_to_download(github):
    repo = github.create_repo(modules(100))
    fs = GitHubFileSystem(repo.config())
    await fs.initialize()
    with costing(github, 4):
        await (await staged(fs, modules(200, "changed"))).commit("Change all")
    with costing(github, 2):
        assert len(await GitHubFileSystem(repo.config()).search_code("changed")) == 200
    assert repo.messages() == ["Change all", "First commit"]


async def test_a_commit_costs_4_requests_on_any_kind_of_file_and_from_a_cached_tree(github):
    files = {"a.b": "", "a/b": "", "a0": "", "é/中": "", "run": ("100755", "x"), "link": ("120000", "a")}
    repo = github.create_repo(files | {"a-lib": ("160000", "1" * 40), "a/lib": ("160000", "2" * 40)})
    await GitHubFileSystem(repo.config()).initialize()
    fs = GitHubFileSystem(repo.config())
    worktree = await staged(fs, {"a/c": "new"})
    await worktree.delete(["é/中"])
    with costing(github, 4):
        await worktree.commit("Change")
    assert repo.git("diff", "--shortstat", "main~", "main").strip().startswith("2 files changed")


async def test_a_commit_keeps_an_empty_folder_which_no_list_of_files_shows(github):
    repo = github.create_repo({"a": "1"})
    root = repo.store[repo.store[repo.head().encode()].tree].copy()
    root.add(b"empty", 0o040000, (empty := type(root)()).id)
    root.add(b"b", *root[b"a"])
    repo.store.object_store.add_objects([(empty, None), (root, None)])
    identity = ("-c", "user.name=A", "-c", "user.email=a@example.com")
    repo.git(
        "update-ref", "refs/heads/main", repo.git(*identity, "commit-tree", root.id.decode(), "-m", "Odd")
    )
    await GitHubFileSystem(repo.config()).write_file("c", "")
    assert repo.git("ls-tree", "--name-only", "main").split() == ["a", "b", "c", "empty"]


@pytest.mark.parametrize("at_once", [False, True])
async def test_reading_600_files_singly_costs_3_requests(github, at_once):
    files = modules(600)
    fs = GitHubFileSystem(github.create_repo(files).config())
    await fs.initialize()
    with costing(github, 3):
        reads = [fs.read_file(path) for path in files]
        read = await asyncio.gather(*reads) if at_once else [await each for each in reads]
    assert {file.path: file.content for file in read} == files


async def test_nothing_is_read_ahead_once_a_server_proves_unable_to_batch(github):
    github.has_graphql = False
    fs = GitHubFileSystem(github.create_repo(modules(50)).config())
    paths = await fs.paths()
    with costing(github, 10 + 2):  # the query that fails, and the one neighbour that it asked for
        for path in paths[::5]:
            await fs.read_file(path)


async def test_files_that_cost_a_request_each_are_read_ahead_but_never_more_than_were_read(github):
    fs = GitHubFileSystem(github.create_repo({f"{n:03}.png": b"\0%d" % n for n in range(200)}).config())
    paths = await fs.paths()
    for path in paths[:20]:
        await fs.read_file(path)
    with costing(github, 0):
        for path in paths[20:40]:
            await fs.read_file(path)
    for path in paths[:40:-16]:
        await fs.read_file(path)
    assert github.count("GET", "/blobs/") <= 2 * 50


def test_one_file_system_serves_several_event_loops(github):
    repo = github.create_repo({"a": ""})
    fs = GitHubFileSystem(repo.config())

    async def write(names):
        await asyncio.gather(*(fs.write_file(name, name) for name in names))

    asyncio.run(write("bc"))
    asyncio.run(write("de"))
    assert list(repo.files()) == list("abcde")


async def test_one_file_that_fails_hides_none_of_its_neighbours(github):
    fs = GitHubFileSystem(github.create_repo({"a": "x1", "b": "x" * 600_000, "c": "x2"}).config())
    github.fail("GET", (await fs.entries())["b"].sha, times=100)
    matches = await fs.search_code("x")
    assert ([match.path for match in matches], list(matches.skipped)) == (["a", "c"], ["b"])


@pytest.mark.parametrize("size", [540_000, 1_100_000])
async def test_an_edit_at_the_top_of_a_big_file_keeps_its_end(github, size):
    text = "top\n" + "0123456789\n" * (size // 11) + "end\n"
    repo = github.create_repo({"big.txt": text, "small.txt": "top"})
    fs = GitHubFileSystem(repo.config())
    await fs.search_code("top")
    await Author(fs).commit("fs_edit", path="big.txt", old="top", new="TOP")
    assert repo.files()["big.txt"] == text.replace("top", "TOP").encode()


async def test_a_file_of_20_mb_is_written_and_read(github):
    repo, data = github.create_repo({"a": ""}), random.Random(1).randbytes(20_000_000)
    await GitHubFileSystem(repo.config()).write_file("big.dat", data)
    assert repo.files()["big.dat"] == data
    assert (await GitHubFileSystem(repo.config(), store=MemoryStore()).read_file("big.dat")).data == data


async def test_a_repository_of_50000_files_opens_and_takes_a_commit(github):
    repo = github.create_repo({f"d{n % 40}/e{n % 7}/file{n}": "same" for n in range(50_000)})
    github.largest_tree = 30_000
    fs = GitHubFileSystem(repo.config())
    assert len(await fs.paths()) == 50_000
    assert len(await fs.list_directory("d0/e0")) == 179
    with pytest.raises(TabloopError, match="Did you mean d39/e5/file49999"):
        await fs.read_file("file49999")
    await fs.write_file("d0/new", "x")
    assert repo.git("show", "--format=", "--name-status", "main") == "A\td0/new"


async def test_an_empty_repository_lists_as_empty_and_takes_its_first_files(github):
    repo = github.create_repo()
    fs = GitHubFileSystem(repo.config())
    assert (await fs.list_directory(), await fs.search_code("x"), fs.head) == ([], [], None)
    await (await staged(fs, {"a": "1", "d/b": "2"})).commit("Start")
    assert repo.files() == await fs.read_many(await fs.paths()) == {"a": b"1", "d/b": b"2"}


async def test_a_lagging_server_does_not_take_the_snapshot_back(github):
    repo = github.create_repo({"a": "0"})
    fs, github.lag = GitHubFileSystem(repo.config()), 3
    for text in "1210":
        await fs.write_file("a", text)
        await fs.refresh()
        assert (await fs.read_file("a")).data == repo.files()["a"] == text.encode()


async def test_commits_that_were_forced_away_do_not_come_back(github):
    repo = github.create_repo({"a": ""})
    first = repo.head()
    repo.push({"leaked": "x"})
    fs = GitHubFileSystem(repo.config())
    await fs.initialize()
    repo.git("update-ref", "refs/heads/main", first)
    await fs.write_file("b", "")
    assert list(repo.files()) == ["a", "b"]


async def run_that_staged(config, store):
    model = ScriptedModel([action("fs_edit", path="a", old="0", new="1"), answer()])
    agent = AgentLoopGitHub("Change", fs=GitHubFileSystem(config), model=model, commit="review", store=store)
    await agent.run()
    return agent


async def test_a_refused_commit_keeps_the_changes_for_another_branch(github):
    repo = github.create_repo({"a": "0"})
    repo.protect()
    agent = await run_that_staged(repo.config(), MemoryStore())
    with pytest.raises(Denied):
        await agent.commit("Change")
    await agent.commit("Change", branch="fix/a")
    async with agent.editing() as fs:
        await fs.write_file("a", "2")
    await agent.commit("Change again", branch="fix/a")
    assert (repo.files(), repo.files("fix/a"), await agent.changes()) == ({"a": b"0"}, {"a": b"2"}, [])


async def test_a_stranger_commits_to_a_fork_and_finds_it_after_a_crash(github):
    repo, store = github.create_repo({"a": "0"}), MemoryStore()
    agent = await run_that_staged(repo.config("stranger"), store)
    commit = await agent.commit("Change", branch="fix")
    assert (commit.repository, list(repo.branches())) == ("stranger/project", ["main"])
    assert github.repos["stranger/project"].files("fix") == {"a": b"1"}
    await store.write({f"events/{agent.id}/{agent.log[-1].seq:08}": None})  # It died before it stored that.
    again = await AgentLoopGitHub.resume(agent.id, fs=GitHubFileSystem(repo.config("stranger")), store=store)
    assert not again.commits
    assert await again.changes() == []
    assert [each["sha"] for each in again.commits] == [commit.sha]


async def test_a_submodule_is_listed_and_left_alone(github):
    repo = github.create_repo({"lib": ("160000", "1" * 40), "a": ""})
    fs = GitHubFileSystem(repo.config())
    assert [entry.type for entry in await fs.list_directory()] == ["file", "submodule"]
    for attempt in (
        fs.read_file("lib/x"),
        fs.write_file("lib", ""),
        fs.write_file("lib/x", ""),
        fs.move("lib", "b"),
    ):
        with pytest.raises(TabloopError, match="submodule"):
            await attempt
    assert (await fs.search_code("x")).skipped == {"lib": "a submodule"}


async def test_a_location_holds_no_token_and_gets_the_saved_one_only_on_its_own_server(github, monkeypatch):
    repo = github.create_repo({"a": ""}, private=True)
    for name, value in repo.environment().items():
        monkeypatch.setenv(name, value)
    location = GitHubFileSystem().location
    assert repo.config()["auth"] not in json.dumps(location)
    assert await open_file_system(location).exists("a")
    with pytest.raises(TabloopError):
        await open_file_system(
            location | {"api_url": github.url.replace("127.0.0.1", "localhost")}
        ).initialize()
    assert "authorization" not in github.requests[-1].headers
