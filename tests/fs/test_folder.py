"""A local folder: nothing outside it, nothing that git ignores, and no half-written file."""

import json
import os
import subprocess
import sys

import pytest

from tabloop.errors import Conflict, Denied, NotFound, TabloopError
from tabloop.forges import folder
from tabloop.fs import open_file_system
from tests.core.workspace import contents
from tests.core.worktrees import Author, restored, stored
from tests.fs.places import git, put

TEXT = "1\n2\n3\n4\n5\n"


@pytest.fixture
def root(tmp_path):
    put(tmp_path, {"project/a": TEXT, "outside/secret": "secret"})
    return tmp_path / "project"


def opened(root):
    return open_file_system({"forge": "folder", "path": str(root)})


def on_disk(root):
    return {path.relative_to(root).as_posix(): path.read_text() for path in root.rglob("*") if path.is_file()}


async def test_a_folder_that_is_missing_is_named(root):
    with pytest.raises(NotFound, match="not a folder"):
        await opened(root / "a").initialize()


@pytest.mark.parametrize("checkout", [False, True])
async def test_what_git_ignores_is_hidden_and_never_overwritten(root, checkout):
    ignored = {".env": "KEY", "build/out": "KEY", "src/debug.log": "KEY", "src/local": "KEY"}
    rules = {
        ".gitignore": "\ufeff.env\r\nbuild/\r\n!\r\n*.log\r\n!build/out\r\n",
        "src/.gitignore": "/local\n!keep.log",
    }
    put(root, ignored | rules | {"src/keep.log": "", "local": ""})
    if checkout:
        git(root, "init", "-q")
    fs = opened(root)
    assert await fs.paths() == [".gitignore", "a", "local", "src/.gitignore", "src/keep.log"]
    assert await fs.search_code("KEY") == []
    for path in [*ignored, "build", ".env/x"]:
        with pytest.raises(NotFound):
            await fs.read_file(path)
        with pytest.raises(Denied, match="hidden"):
            await fs.write_file(path, "x")
        with pytest.raises(Denied, match="hidden"):
            await fs.move("a", path)
    assert {path: (root / path).read_text() for path in ignored} == ignored


async def test_an_ignored_file_that_appears_before_the_commit_is_not_overwritten(root):
    put(root, {".gitignore": ".env"})
    fs = opened(root)
    with pytest.raises(Denied, match="hidden"):
        async with fs.transaction("Add"):
            await fs.write_file(".env", "ours")
            put(root, {".env": "theirs"})
    assert (root / ".env").read_text() == "theirs"


async def test_in_a_checkout_git_decides_what_shows_and_gives_the_history(root):
    put(root, {".gitignore": "*.log\ncopy/", "sub/tracked.log": "", "sub/other.log": "", "copy/b": ""})
    git(root, "init", "-q")
    git(root, "add", "-f", "sub/tracked.log")
    git(root, "commit", "-qm", "Track a log")
    git(root, "init", "-q", "sub/nested")
    fs = opened(root / "sub")
    assert [(e.name, e.type) for e in await fs.list_directory()] == [
        ("nested", "submodule"),
        ("tracked.log", "file"),
    ]
    with pytest.raises(Denied, match="repository of its own"):
        await fs.delete_file("nested")
    await fs.write_file("tracked.log", "x")
    assert (await Author(fs).call("git_log", path="tracked.log")).content.endswith("owner Track a log")
    assert git(root, "status", "--short", "-uno") == "M sub/tracked.log"
    assert await opened(root / "copy").paths() == ["b"]


async def test_no_link_leads_outside(root):
    links = {"up": "../outside", "file": "../outside/secret", "absolute": str(root.parent / "outside")}
    put(root, {name: ("120000", target) for name, target in (links | {"ignored": "../outside"}).items()})
    put(root, {".gitignore": "ignored"})
    fs = opened(root)
    for path in ("up/secret", "file", "absolute/secret", "ignored/secret", "up/new", "ignored/new"):
        for attempt in (fs.read_file(path), fs.write_file(path, "x"), fs.move("a", path)):
            with pytest.raises(TabloopError):
                await attempt
    assert await fs.search_code("secret") == []
    async with fs.transaction("A link becomes a folder"):
        await fs.delete_file("up")
        await fs.write_file("up/secret", "inside")
    assert on_disk(root.parent / "outside") == {"secret": "secret"}


async def test_a_tracked_folder_that_is_swapped_for_a_link_is_not_followed(root):
    put(root, {"d/secret": "inside"})
    git(root, "init", "-q")
    git(root, "add", ".")
    fs = opened(root)
    with pytest.raises(Conflict):
        async with fs.transaction("Add"):
            await fs.write_file("d/new", "x")
            put(root, {"d": ("120000", "../outside")})
            with pytest.raises(Denied):
                await fs.read_file("d/secret")
    assert await fs.paths() == ["a", "d"]
    assert on_disk(root.parent / "outside") == {"secret": "secret"}


async def test_pipes_and_names_that_are_not_text_are_left_alone(root):
    os.mkfifo(root / "pipe")
    put(root, {os.fsdecode(b"caf\xe9"): ""})
    assert await contents(opened(root)) == {"a": TEXT.encode()}


async def test_a_write_keeps_permissions_and_a_delete_takes_emptied_folders(root):
    (root / "a").chmod(0o600)
    put(root, {"d/e/f": ""})
    fs = opened(root)
    await fs.write_file("a", "x", executable=True)
    await fs.delete_file("d/e/f")
    assert (root / "a").stat().st_mode & 0o777 == 0o700
    assert [path.name for path in root.iterdir()] == ["a"]


async def test_reads_and_searches_follow_an_edit_on_disk_that_leaves_the_snapshot_unreadable(root):
    fs = opened(root)
    await fs.initialize()
    put(root, {"a": "new", "b": "old"})
    assert (await fs.read_file("a")).content == "new"
    put(root, {"b": "new"})
    assert [match.path for match in await fs.search_code("new")] == ["a", "b"]


async def test_an_edit_on_disk_merges_even_in_a_later_process(root):
    fs = opened(root)
    worktree = fs.new_worktree()
    with fs.using(worktree):
        await fs.write_file("a", TEXT.replace("1", "one"))
    put(root, {"a": TEXT.replace("5", "five")})
    worktree = await restored(opened(root), *stored(worktree))
    assert [(change.added, change.removed) for change in await worktree.changes()] == [(1, 1)]
    await worktree.commit("Merge")
    assert on_disk(root) == {"a": "one\n2\n3\n4\nfive\n"}


@pytest.mark.parametrize("at_the_last_moment", [False, True])
async def test_an_edit_on_disk_is_never_overwritten_unseen(root, at_the_last_moment):
    async def edit(_=None):
        put(root, {"a": "theirs"})

    fs = opened(root)
    await fs.initialize()
    if not at_the_last_moment:
        await edit()
    worktree = fs.new_worktree()
    with fs.using(worktree):
        await fs.write_file("a", "ours")
    with pytest.raises(Conflict):
        await worktree.commit("Ours", on_intent=edit)
    assert on_disk(root) == {"a": "theirs"}


async def test_a_full_disk_changes_nothing_and_keeps_the_changes(root, monkeypatch):
    flushes = iter([None])

    def fsync(_):
        if next(flushes, "full"):
            raise OSError(28, "No space left on device")

    fs = opened(root)
    worktree = fs.new_worktree()
    with fs.using(worktree):
        await fs.write_file("a", "x")
        await fs.write_file("b", "x")
    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(TabloopError, match="No space left"):
        await worktree.commit("Both")
    assert (on_disk(root), worktree.paths) == ({"a": TEXT}, ["a", "b"])


CRASH = """
import asyncio, json, os, sys
from tabloop.fs import open_file_system

async def announce(intent):
    print(json.dumps(intent), flush=True)
    steps = iter(range(int(sys.argv[2])))

    def die_in_time(event, _):
        if event in ("os.rename", "os.remove") and next(steps, None) is None:
            os._exit(9)

    sys.addaudithook(die_in_time)

async def main():
    fs = open_file_system({"forge": "folder", "path": sys.argv[1]})
    worktree = fs.new_worktree()
    with fs.using(worktree):
        await fs.delete_file("a")
        await fs.write_file("a/b", "1")
        await fs.write_file("c", "2")
    await worktree.commit("Three files", on_intent=announce)

asyncio.run(main())
"""


@pytest.mark.parametrize("steps_done", [0, 1, 2])
async def test_a_commit_that_a_kill_cut_short_is_finished_from_its_intent(root, steps_done):
    crash = subprocess.run([sys.executable, "-c", CRASH, root, str(steps_done)], capture_output=True)
    assert crash.returncode == 9, crash.stderr
    fs = opened(root)
    assert await fs.paths() == [["a"], ["a", "c"], ["c"]][steps_done]
    commit = await fs.new_worktree().recover(json.loads(crash.stdout))
    assert on_disk(root) == {"a/b": "1", "c": "2"}

    put(root, {"c": None})
    assert await fs.new_worktree().recover(json.loads(crash.stdout)) == commit
    assert on_disk(root) == {"a/b": "1"}
    await fs.revert(commit.sha)
    assert on_disk(root) == {"a": TEXT}


async def test_only_the_latest_commits_can_be_undone(root, monkeypatch):
    monkeypatch.setattr(folder, "UNDOABLE_COMMITS", 2)
    fs = opened(root)
    commits = [await fs.write_file("a", str(n), f"Write {n}") for n in range(4)]
    assert await fs.forge.log(fs.head, "a", 10) == [commits[3], commits[2]]
    with pytest.raises(NotFound, match="no record"):
        await fs.revert(commits[1].sha)
    await opened(root).revert(commits[3].sha)
    assert on_disk(root) == {"a": "2"}


@pytest.mark.parametrize("checkout", [False, True])
async def test_a_moved_folder_takes_its_ignored_files_along_and_an_undo_brings_them_back(root, checkout):
    files = {"main.py": "main", ".gitignore": ".env", ".env": "KEY", "deep/a.log": "", "build/x/out": "out"}
    put(root, {".gitignore": "*.log\nbuild/"} | {f"src/api/{path}": text for path, text in files.items()})
    if checkout:
        git(root, "init", "-q")
    fs = opened(root)
    commit = await fs.move("src/api", "server")
    assert on_disk(root / "server") == files and not (root / "src").exists()
    assert await fs.search_code("KEY") == []
    await fs.revert(commit.sha)
    assert on_disk(root / "src/api") == files and not (root / "server").exists()


async def test_an_ignored_file_stays_if_a_move_would_show_it_or_replace_another(root):
    git(root, "init", "-q")
    put(root.parent, {"ignore": "*.tmp"})
    git(root, "config", "core.excludesFile", str(root.parent / "ignore"))
    put(root, {".gitignore": "/api/key.json\n.env", "server/.env": "theirs"})
    put(root, {"api/main.py": "main", "api/key.json": "KEY", "api/.env": "ours", "api/a.tmp": ""})
    await opened(root).move("api", "server")
    assert on_disk(root / "api") == {"key.json": "KEY", ".env": "ours"}
    assert on_disk(root / "server") == {"main.py": "main", ".env": "theirs", "a.tmp": ""}


@pytest.mark.parametrize(("path", "to"), [("api/one", "new/one"), ("web/only", "api/only")])
async def test_ignored_files_do_not_follow_a_single_file(root, path, to):
    ignored = {"api/api.log": "", "web/web.log": ""}
    put(root, ignored | {".gitignore": "*.log", "api/one": "1", "api/two": "2", "web/only": "3"})
    await opened(root).move(path, to)
    assert {path for path in on_disk(root) if path.endswith(".log")} == set(ignored)
