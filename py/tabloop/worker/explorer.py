"""What <github-explorer> asks.

An open file carries its `version`: the records of a stage that has seen it. A save merges against that,
however far the branch has moved since, and even if Python was restarted in between.
"""

import json
from typing import Any

from tabloop.errors import Conflict, TabloopError
from tabloop.fs import FileSystem, writes
from tabloop.fs.paths import normalise
from tabloop.fs.view import DirectoryEntry
from tabloop.worker.files import Handle, file_system

PAGE_ROWS = 200


async def refresh(handle: Handle) -> dict[str, Any]:
    fs = file_system(handle)
    await fs.refresh()
    place = json.dumps({**fs.location, "email": None}, sort_keys=True)
    return {"place": place, "branch": fs.branch, "repository": fs.repository}


async def rows(handle: Handle, folder: str, query: str, start: int) -> dict[str, Any]:
    """One page of a folder or, given a query, of the files whose paths hold each of its words."""
    fs, words = file_system(handle), query.lower().split()
    if words:
        paths = [path for path in await fs.paths() if all(word in path.lower() for word in words)]
        entries = [DirectoryEntry(path, path, "file") for path in paths]
    else:
        entries = await fs.list_directory(folder)
        entries.sort(key=lambda entry: (entry.type != "dir", entry.name.lower()))
    return {"entries": entries[start : start + PAGE_ROWS], "total": len(entries)}


async def read(handle: Handle, path: str) -> dict[str, Any]:
    return await _read(file_system(handle), path)


async def begin(handle: Handle, path: str) -> dict[str, Any]:
    """A new, empty file. Nothing is committed until it is saved."""
    fs = file_system(handle)
    with fs._staging(stage := fs._stage()):
        if await fs.exists(path):
            raise TabloopError(f"{normalise(path) or 'That'} exists already. Choose another path.")
        version = stage.unsaved()
        await fs.write_file(path, b"")  # only to refuse a path that cannot hold a file
    return {"path": normalise(path), "data": b"", "version": version}


async def save(
    handle: Handle, path: str, data: bytes | None, version: dict[str, bytes], message: str
) -> dict[str, Any]:
    """Commit `data`, where None deletes. Gives the file as merged, or a conflict and their `version`."""
    fs = file_system(handle)
    stage = fs._stage(version)
    with fs._staging(stage):
        if data is not None:
            await fs.write_file(path, data)
        elif await fs.exists(path):
            await fs.delete_file(path)
    try:
        commit = await stage.commit(message.strip() or writes.summary(stage))
    except Conflict as conflict:
        from tabloop.fs.conflicts import describe

        if conflict.paths != [path]:
            raise
        theirs = fs._stage()
        theirs.see(path, stage.shown[path])
        return {"conflict": describe(conflict.files[0]), "version": theirs.unsaved()}
    with fs._staging(fs._stage()):
        return {"commit": commit, "file": await _read(fs, path) if await fs.exists(path) else None}


async def _read(fs: FileSystem, path: str) -> dict[str, Any]:
    with fs._staging(stage := fs._stage()):
        file = await fs.read_file(path)
    return {"path": file.path, "data": file.data, "version": stage.unsaved()}
