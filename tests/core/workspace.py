"""File systems for tests that need no server."""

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
