"""Random work is done to each place and to real git. The SHAs of their trees must agree."""

import asyncio
import os
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from tabloop.errors import TabloopError
from tabloop.forges.base import EXECUTABLE, FILE, SYMLINK
from tests.core.worktrees import Author
from tests.fs.places import KINDS, new_bare_repo, new_place

# Examples, and steps in each.
EFFORT = {"workspace": (12, 15), "folder": (6, 15), "github": (5, 15), "emulate": (4, 12), "gitea": (2, 8)}

NAMES = ["a", "b", "a.b", "my notes.md", "über#1?%20.txt", 'q"uo\\te', "日本 🙂", "-x", "tab\there", "*"]
PIECES = [
    b"@",
    b"a\n",
    b"b\r\n",
    b"\r",
    b"\xef\xbb\xbf",
    b"\0",
    b"caf\xe9",
    "é🙂".encode(),
    "x".encode("utf-16"),
]

names = st.sampled_from(NAMES[:2]) | st.sampled_from(NAMES)
paths = st.lists(names, min_size=1, max_size=2).map("/".join)
data = st.lists(st.sampled_from(PIECES), max_size=5).map(b"".join) | st.binary(max_size=20)
picks = st.integers(0, 100)
operations = st.one_of(
    st.tuples(st.just("write"), paths | picks, data, st.none() | st.booleans()),
    st.tuples(st.just("edit"), picks),
    st.tuples(st.just("move"), picks | names, paths),
    st.tuples(st.just("delete"), picks),
    st.tuples(st.just("make_folder"), picks),
)
blobs = st.tuples(st.sampled_from([FILE, EXECUTABLE]), data) | st.tuples(
    st.just(SYMLINK), names.map(str.encode)
)
pushes = st.dictionaries(paths, blobs, min_size=1, max_size=3)


def inside(path, folder):
    return path.startswith(folder + "/")


def clashes(path, others):
    return any(inside(path, other) or inside(other, path) for other in others)


class Worker:
    """Does each operation to the file system and to `files`, which says whether it must be refused."""

    def __init__(self, fs, files):
        self.fs, self.files = fs, files

    async def do(self, name, path, *arguments):
        if isinstance(path, int):
            path = sorted(self.files)[path % len(self.files)]
        if path != "README.md":  # It stays, since emulate cannot hold an empty tree.
            await getattr(self, name)(path, *arguments)

    async def expect(self, allowed, call):
        if allowed:
            await call
        else:
            with pytest.raises(TabloopError):
                await call
        return allowed

    async def write(self, path, content, executable):
        mode, _ = self.files.get(path, (FILE, b""))
        allowed = mode != SYMLINK and not clashes(path, self.files)
        if await self.expect(allowed, self.fs.write_file(path, content, executable=executable)):
            self.files[path] = ({None: mode, True: EXECUTABLE, False: FILE}[executable], content)

    async def edited(self, path):
        async with self.fs.transaction("Edit"):
            author = Author(self.fs)
            author.worktree = self.fs._joined()
            await author.call("fs_edit", path=path, old="a", new="aA", all=True)

    async def edit(self, path):
        mode, content = self.files[path]
        allowed = mode != SYMLINK and b"a" in content and b"\0" not in content
        if await self.expect(allowed, self.edited(path)):
            self.files[path] = (mode, content.replace(b"a", b"aA"))

    async def move(self, path, to):
        moves = {old: to + old[len(path) :] for old in self.files if old == path or inside(old, path)}
        blocked = any(new in self.files or clashes(new, self.files) for new in moves.values())
        if await self.expect(moves and not blocked and not inside(to, path), self.fs.move(path, to)):
            self.files.update({new: self.files.pop(old) for old, new in moves.items()})

    async def delete(self, path):
        await self.fs.delete_file(path)
        del self.files[path]

    async def make_folder(self, path):
        if path.count("/") < 3:
            async with self.fs.transaction("A file becomes a folder"):
                await self.delete(path)
                await self.write(f"{path}/a", b"a\n", None)


class Abandon(Exception):
    pass


class Machine(RuleBasedStateMachine):
    def __init__(self, place, oracle, run):
        super().__init__()
        self.place, self.oracle, self.run, self.fs = place, oracle, run, place.open()
        self.files = {"README.md": (FILE, run(self.fs.read_file("README.md")).data)}
        self.in_git = {}

    @rule(operation=operations)
    def commit_one(self, operation):
        self.run(Worker(self.fs, self.files).do(*operation))

    @rule(steps=st.lists(operations, min_size=2, max_size=5), race=st.none() | pushes, keep=picks)
    def transaction(self, steps, race, keep):
        async def work():
            worker = Worker(self.fs, dict(self.files))
            with suppress(Abandon):
                async with self.fs.transaction("Several"):
                    for step in steps:
                        await worker.do(*step)
                    if keep % 5 == 4:
                        raise Abandon
                    touched = {path for path, _ in worker.files.items() ^ self.files.items()}
                    pushed = await self.push_beside(race or {}, touched)
                self.files = worker.files | pushed
                await self.catch_up(pushed)

        self.run(work())

    @rule(files=pushes, new_client=st.booleans())
    def push(self, files, new_client):
        pushed = self.run(self.push_beside(files, set()))
        self.files |= pushed
        if new_client:
            self.fs = self.place.open()
        self.run(self.catch_up(pushed))

    async def push_beside(self, files, touched):
        pushed = {}
        for path, blob in files.items():
            if path not in touched and blob != self.files.get(path):
                pushed |= {} if clashes(path, [*self.files, *touched, *pushed]) else {path: blob}
        if pushed:
            await self.place.push(pushed)
        return pushed

    async def catch_up(self, pushed):
        """As a person would before changing those files."""
        await self.fs.refresh()
        for path, (mode, content) in pushed.items():
            if mode != SYMLINK:
                assert (await self.fs.read_file(path)).data == content
            else:
                with suppress(TabloopError):  # Most of these links lead nowhere.
                    await self.fs.read_file(path)

    @invariant()
    def agrees_with_git(self):
        if self.files != self.in_git:
            self.oracle.push(dict.fromkeys(self.in_git.keys() - self.files.keys()) | self.files)
            self.in_git = dict(self.files)
            assert self.run(self.place.tree()) == self.oracle.git("rev-parse", "main^{tree}")
        entries = self.run(self.fs.entries())
        contents = self.run(self.fs.read_many(entries))
        assert {path: (entry.mode, contents[path]) for path, entry in entries.items()} == self.files


@pytest.mark.timeout(3600)
@pytest.mark.parametrize("kind", KINDS)
def test_random_work_gives_the_tree_that_git_gives(kind, request, tmp_path_factory):
    examples, steps = EFFORT[kind]
    long = bool(os.environ.get("LONG"))
    with asyncio.Runner() as runner:
        run_state_machine_as_test(
            lambda: Machine(
                new_place(kind, request), new_bare_repo(tmp_path_factory.mktemp("git") / "a"), runner.run
            ),
            settings=settings(
                max_examples=examples * (20 if long else 1),
                stateful_step_count=steps * (2 if long else 1),
                derandomize=not long,
                database=None,
                deadline=None,
                suppress_health_check=list(HealthCheck),
            ),
        )
