"""Writing to a folder loses no file and no permission, whatever cuts it short."""

import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tabloop.errors import Denied, TabloopError
from tabloop.forges.base import FILE, Edit, Entry
from tabloop.forges.folder import FolderForge
from tabloop.hosts import current_host
from tests.fs.places import git, put

FILES = {"old/a": "a\n", "old/b": "b\n"}


@pytest.fixture
def root(tmp_path):
    put(tmp_path / "project", FILES)
    return tmp_path / "project"


def opened(root):
    return FolderForge(root, current_host().store)


def on_disk(root):
    return {path.relative_to(root).as_posix(): path.read_text() for path in root.rglob("*") if path.is_file()}


def permissions(path):
    status = path.stat()
    return status.st_mode & 0o7777, status.st_uid, status.st_gid


def move(old, new, text):
    before = Entry.of(FILE, FILES[old].encode())
    return [Edit(old, None, FILE, before), Edit(new, text.encode(), FILE, None, old)]


async def commit(root, edits, announce=lambda _: None):
    async def on_intent(intent):
        announce(intent)

    forge = opened(root)
    return await forge.commit("disk", await forge.head("disk"), edits, "Change", on_intent)


def test_a_folder_knows_its_root(root):
    assert opened(root / "old/..").root == str(root)


async def test_a_move_into_a_mounted_folder_works(root, monkeypatch):
    def replace(source, target, replace=Path.replace):
        if ("mounted" in source.parts) != ("mounted" in target.parts):
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        return replace(source, target)

    (root / "mounted").mkdir()
    monkeypatch.setattr(Path, "replace", replace)
    await commit(root, move("old/a", "mounted/deep/a", "a\n"))
    assert on_disk(root) == {"mounted/deep/a": "a\n", "old/b": "b\n"}


async def test_a_move_that_fails_deletes_nothing(root, monkeypatch):
    def replace(*_):
        raise OSError(errno.EBUSY, "Device or resource busy")

    monkeypatch.setattr(Path, "replace", replace)
    with pytest.raises(TabloopError, match="busy"):
        await commit(root, move("old/a", "new/a", "a\n"))
    assert on_disk(root) == FILES


async def test_permissions_and_owner_survive_a_rewrite_a_move_and_its_undoing(root):
    for path, bits in {"old": 0o700, "old/a": 0o600, "old/b": 0o640}.items():
        if os.getuid() == 0:
            os.chown(root / path, 1234, 5678)
        (root / path).chmod(bits)
    folder, a, b = (permissions(root / path) for path in ("old", "old/a", "old/b"))
    await commit(root, [*move("old/a", "new/a", "A"), Edit("old/b", b"B", FILE, Entry.of(FILE, b"b\n"))])
    assert [permissions(root / path) for path in ("new", "new/a", "old/b")] == [folder, a, b]
    await commit(root, [Edit("new/a", None, FILE, Entry.of(FILE, b"A")), Edit("old/a", b"A", FILE, None)])
    assert permissions(root / "old/a") == a


KILLED = """
import asyncio, json, os, sys
from pathlib import Path
from tests.fs.test_folder_writes import commit, move

def announce(intent):
    print(json.dumps(intent), flush=True)
    steps = iter(range(int(sys.argv[2])))

    def die_in_time(event, _):
        if event in ("os.rename", "os.remove") and next(steps, None) is None:
            os._exit(9)

    sys.addaudithook(die_in_time)

edits = move("old/a", "new/a", "a\\n") + move("old/b", "new/b", "b\\n")
asyncio.run(commit(Path(sys.argv[1]), edits, announce))
"""
MOVED = {"new/a": "a\n", "new/b": "b\n"}


@pytest.mark.parametrize(
    ("steps", "edit", "is_finished"),
    [
        (1, {"other": "mine"}, True),
        (1, {"new/a": "mine"}, True),
        (3, {"new/b": "mine"}, True),
        (1, {"new/b": "mine"}, False),
        (1, {"old/a": "mine"}, False),
        (3, {"old/b": "mine"}, False),
    ],
)
async def test_a_killed_move_is_finished_or_taken_back_around_an_edit(root, steps, edit, is_finished):
    (root / "old/a").chmod(0o600)
    killed = subprocess.run([sys.executable, "-c", KILLED, root, str(steps)], capture_output=True)
    assert killed.returncode == 9, killed.stderr
    assert all((root / "old" / name).exists() or (root / "new" / name).exists() for name in "ab")
    for path, text in edit.items():
        (root / path).write_text(text)
    for _ in range(2):
        assert bool(await opened(root).find_commit(json.loads(killed.stdout))) == is_finished
        assert on_disk(root) == (MOVED if is_finished else FILES) | edit
    assert permissions(root / ("new/a" if is_finished else "old/a"))[0] == 0o600


@pytest.mark.parametrize("checkout", [False, True])
async def test_many_hidden_files_are_refused_after_one_listing(root, checkout, monkeypatch):
    hidden = [f"build/{n}" for n in range(50)]
    put(root, dict.fromkeys(hidden, "") | {".gitignore": "build/"})
    if checkout:
        git(root, "init", "-q")
    forge = opened(root)
    await forge.head("disk")
    commands, run = [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda *args, **more: commands.append(args) or run(*args, **more))
    for path in hidden:
        with pytest.raises(Denied, match="hidden"):
            forge.check_write(path)
    assert len(commands) == 1


async def test_outside_a_checkout_a_rule_can_bring_back_every_folder(root):
    put(root, {".gitignore": "*\n!*.go\n!*/\n", "cmd/x/main.go": "", "cmd/x/binary": ""})
    forge = opened(root)
    assert list(await forge.tree(await forge.head("disk"))) == ["cmd/x/main.go"]
