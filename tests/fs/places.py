"""Every place in one shape: open it, change it from outside, and ask git what it holds."""

import asyncio
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from tabloop.forges import open_forge
from tabloop.forges.workspace import WorkspaceForge
from tabloop.fs import FileSystem, GitHubFileSystem, open_file_system
from tabloop.hosts.store import MemoryStore
from tests.forges.helpers import commit
from tests.standins.github.bare import GIT_ENVIRONMENT, BareRepo

KINDS = ["workspace", "folder", "github", "emulate", "gitea"]
FIRST_FILES = {"README.md": "# Project\n"}


def git(folder, *arguments, input=None):
    identity = ["-c", "user.name=owner", "-c", "user.email=owner@example.test"]
    command = ["git", *identity, *arguments]
    done = subprocess.run(command, cwd=folder, env=GIT_ENVIRONMENT, input=input, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode().strip()


def put(root, files):
    """`files` is what `BareRepo.push` takes."""
    for name, content in files.items():
        path = root / name
        mode, content = content if isinstance(content, tuple) else ("100644", content)
        if os.path.lexists(path):
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
        if content is None:
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        data = content.encode() if isinstance(content, str) else content
        if mode == "120000":
            path.symlink_to(os.fsdecode(data))
        else:
            path.write_bytes(data)
            path.chmod(int(mode[3:], 8))


def tree_of_folder(root, scratch):
    """The SHA that git gives to what is in `root`."""
    git(root, "init", "-q", "--bare", scratch)
    git(root, f"--git-dir={scratch}", "--work-tree=.", "add", "-Af")
    return git(root, f"--git-dir={scratch}", "write-tree")


async def tree_of_download(place):
    """For places with no git behind them: the SHA that git gives to what a fresh client downloads."""
    fs = place.open()
    entries = await fs.entries()
    files = {path: (entries[path].mode, data) for path, data in (await fs.read_many(entries)).items()}
    with tempfile.TemporaryDirectory() as folder:
        repo = new_bare_repo(Path(folder, "download.git"))
        repo.push(files)
        return repo.git("rev-parse", "main^{tree}")


def new_place(kind, request):
    scratch = request.getfixturevalue("tmp_path_factory").mktemp(kind)
    if kind in ("workspace", "folder"):
        return Workspace() if kind == "workspace" else Folder(scratch)
    server = request.getfixturevalue(kind)
    if kind == "emulate":
        return Emulated(server)
    name = {"name": f"owner/{scratch.name}"} if kind == "github" else {}
    return Hosted(server.create_repo(FIRST_FILES, **name))


class Hosted:
    def __init__(self, repo):
        self.repo = repo

    def open(self):
        return GitHubFileSystem(self.repo.config(), store=MemoryStore())

    async def push(self, files):
        await asyncio.to_thread(self.repo.push, files)

    async def tree(self):
        return self.repo.git("rev-parse", "main^{tree}")


class Emulated:
    def __init__(self, server):
        self.config, self._moving = server.create_repo(), asyncio.Lock()

    def open(self):
        fs = GitHubFileSystem(self.config, store=MemoryStore())
        advance = fs.forge._refs.advance

        async def in_turn(*arguments):
            # It reads a ref before it has the request's body, so of two rivals in flight it accepts both.
            async with self._moving:
                await advance(*arguments)

        fs.forge._refs.advance = in_turn
        return fs

    async def push(self, files):
        await commit(open_forge(self.config), files)

    async def tree(self):
        return await tree_of_download(self)


class Workspace:
    def __init__(self):
        self.store = MemoryStore()

    def open(self):
        return FileSystem(WorkspaceForge(self.store, FIRST_FILES), store=self.store)

    async def push(self, files):
        other = self.open()
        await other.initialize()
        await commit(other.forge, files)

    async def tree(self):
        return await tree_of_download(self)


class Folder:
    def __init__(self, scratch):
        self.root, self.scratch = scratch / "project", scratch
        put(self.root, FIRST_FILES)

    def open(self):
        return open_file_system({"forge": "folder", "path": str(self.root)}, store=MemoryStore())

    async def push(self, files):
        put(self.root, files)

    async def tree(self):
        return tree_of_folder(self.root, self.scratch / "index.git")


def new_bare_repo(path):
    BareRepo.make(path, "main")
    return BareRepo(path)
