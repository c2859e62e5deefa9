"""File systems for tests that need no server."""

import asyncio

from tabloop.forges.base import SYMLINK, Edit
from tabloop.forges.workspace import WorkspaceForge
from tabloop.fs import FileSystem
from tabloop.hosts.store import MemoryStore


def workspace(files=None, store=None):
    """A workspace that starts with `files`, or the sample project. Those on one `store` are like two tabs."""
    store = store or MemoryStore()
    return FileSystem(WorkspaceForge(store, files), store=store)


async def contents(fs):
    """Every file's bytes, by path."""
    return await fs.read_many(await fs.paths())


async def commit_links(fs, links):
    """Commit a symbolic link to each target, by path, as git would: `fs` cannot write one."""
    entries = await fs.entries()
    edits = [Edit(path, target.encode(), SYMLINK, entries.get(path)) for path, target in links.items()]
    await fs.forge.commit("main", fs.head, edits, "Add links", lambda _: asyncio.sleep(0))
    await fs.refresh()
