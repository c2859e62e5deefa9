"""What <github-explorer> asks.

An open file carries its `version`: the id of what was read. A save merges against that,
however far the branch has moved since, and even if Python was restarted in between.
"""

import json
from typing import TYPE_CHECKING, Any

from tabloop.errors import Conflict, TabloopError
from tabloop.forges.outage import only_current
from tabloop.fs import FileSystem
from tabloop.fs.content import Version
from tabloop.fs.paths import normalise
from tabloop.fs.worktree import DirectoryEntry
from tabloop.worker.editor import view
from tabloop.worker.files import FilesHandle, file_system

if TYPE_CHECKING:
    from tabloop.fs.merge import Side

PAGE_ROWS = 200


async def refresh(handle: FilesHandle) -> dict[str, Any]:
    fs = file_system(handle)
    await fs.refresh()
    place = json.dumps({**fs.location, "email": None}, sort_keys=True)
    is_last_known = fs.as_branch().is_last_known
    return {"place": place, "branch": fs.branch, "repository": fs.repository, "is_last_known": is_last_known}


async def rows(handle: FilesHandle, folder: str, query: str, start: int) -> dict[str, Any]:
    """One page of a folder or, given a query, of the files whose paths hold each of its words."""
    fs, words = file_system(handle), query.lower().split()
    if words:
        paths = [path for path in await fs.paths() if all(word in path.lower() for word in words)]
        # Enter opens the first, so a file that is named by the words comes before one in such a folder.
        paths.sort(key=lambda path: _distance(path.lower(), words[-1]))
        entries = [DirectoryEntry(path, path, "file") for path in paths]
    else:
        entries = await fs.list_directory(folder)
        entries.sort(key=lambda entry: (entry.type != "dir", entry.name.lower()))
    return {"entries": entries[start : start + PAGE_ROWS], "total": len(entries)}


async def read(handle: FilesHandle, path: str) -> dict[str, Any]:
    return await _read(file_system(handle), path)


async def begin(handle: FilesHandle, path: str) -> dict[str, Any]:
    """A new, empty file. Nothing is committed until it is saved."""
    worktree, is_folder, path = file_system(handle).new_worktree(), path.endswith("/"), normalise(path)
    if is_folder or not path:
        raise TabloopError(f"The file needs a name. Type one, such as {path or 'notes'}/idea.md.")
    if await worktree.exists(path):
        raise TabloopError(f"{path} exists already. Choose another path.")
    await worktree.check_room(path)
    return {"path": path, "data": b"", "view": view(b""), "version": worktree.version(path).id}


async def save(
    handle: FilesHandle,
    path: str,
    data: bytes | None,
    version: str,
    message: str,
    keep: "dict[str, Side] | None" = None,
) -> dict[str, Any]:
    """Commit `data`, where None deletes. Gives the file as merged, or a conflict and their `version`.

    `keep` has the side that is to win, by the id of the conflict that the user was shown.
    """
    fs = file_system(handle)
    worktree, path = fs.new_worktree(), normalise(path)
    if data is not None:
        await worktree.save(path, data, version)
    elif await worktree.exists(path):
        await worktree.take({}, [path], given={path: Version.parse(version)})
    while True:
        try:
            with only_current():
                commit = await worktree.commit(message.strip() or worktree.summary())
        except Conflict as conflict:
            from tabloop.fs.merge import describe

            if conflict.paths != [path]:
                raise
            shown = describe(conflict.files[0])
            if not (keep and (side := keep.pop(shown["id"], None))):
                return {"conflict": shown, "version": worktree.conflict_sides[path].id}
            await worktree.settle(path, side)
        else:
            return {"commit": commit, "file": await _read(fs, path) if await worktree.exists(path) else None}


def _distance(path: str, word: str) -> int:
    """0 if `word` is the file's name, with or without its extension; 1 if it is part of that; else 2."""
    name = path.rpartition("/")[2]
    return 0 if word in (path, name, name.rpartition(".")[0]) else 1 if word in name else 2


async def _read(fs: FileSystem, path: str) -> dict[str, Any]:
    file = await fs.new_worktree().open(normalise(path))
    return file | {"view": view(file["data"])}
