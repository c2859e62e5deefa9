"""What each kind of write stages, and what it refuses."""

from tabloop.errors import TabloopError
from tabloop.forges.base import EXECUTABLE, FILE, SUBMODULE, BranchMoved, Commit
from tabloop.fs.branch import Branch, Version, all_read
from tabloop.fs.content import LFS_POINTER_SIZES, MAX_FILE_BYTES, refuse_lfs
from tabloop.fs.draft import Blob, Draft, Staged
from tabloop.fs.view import View

Changes = dict[str, Staged]


async def write(view: View, path: str, data: bytes, executable: bool | None) -> Changes:
    """A whole new content, which its author made from the version that they last saw."""
    await view.check_room(path)
    entry, base = view.entry(path), view.draft.last_seen(path) or view.base(path)
    # Reading also puts a folder's file in the cache, to merge against should it change on disk.
    fleeting = not view.branch.forge.keeps_history
    if entry and (entry.size in LFS_POINTER_SIZES or (fleeting and entry.size <= MAX_FILE_BYTES)):
        try:
            refuse_lfs(path, await view.read(path))
        except BranchMoved:
            view.draft.see(path, base)  # so that the next try does not overwrite the edit on disk
            raise
    if executable is not None:
        mode = EXECUTABLE if executable else FILE
    else:
        # Against an older base, its mode is what "unchanged" means: the merge then keeps any newer one.
        kept = entry if path in view.draft.files else base.entry
        mode = EXECUTABLE if kept and kept.mode == EXECUTABLE else FILE
    return {path: Staged(base, Blob(data, mode))}


async def delete(view: View, path: str) -> Changes:
    if view.entry(path) is None:
        view.file(path)
    view.branch.forge.check_write(path)
    seen = view.draft.last_seen(path)
    return {path: Staged(seen if seen and seen.entry else view.base(path), None)}


async def move(view: View, path: str, to: str) -> Changes:
    copies = await copy(view, path, to)
    sources = [path] if view.entry(path) else view.files(path)
    return {source: Staged(view.base(source), None) for source in sources} | copies


async def copy(view: View, path: str, to: str) -> Changes:
    sources = {path: entry} if (entry := view.entry(path)) else view.files(path)
    if not sources:
        raise view.missing(path)
    if not path or to == path or (not entry and to.startswith(path + "/")):
        raise TabloopError(f"{path or 'The root'} cannot go to {to or 'the root'}. Choose another place.")
    if submodules := [source for source, each in sources.items() if each.mode == SUBMODULE]:
        raise TabloopError(f"{submodules[0]} is a submodule. Use git, which also edits .gitmodules.")
    targets = {source: (to + source[len(path) :]).lstrip("/") for source in sources}
    for target in targets.values():
        if view.entry(target):
            raise TabloopError(f"{target} already exists. Delete it first, or choose another path.")
        await view.check_room(target)
    contents = all_read(await view.read_many(sources))
    return {
        target: Staged(view.base(target), Blob(contents[source], sources[source].mode))
        for source, target in targets.items()
    }


async def revert(branch: Branch, sha: str) -> tuple[Commit, Changes]:
    """The commit's opposite: from what it made, back to what it found."""
    commit, difference = await branch.forge.difference(sha.strip())
    before = {path: entry for path, (entry, _) in difference.items() if entry}
    if submodules := [path for path, entry in before.items() if entry.mode == SUBMODULE]:
        raise TabloopError(f"{sha[:7]} changed the submodule {submodules[0]}. Revert it with git.")
    versions = {path: Version(commit.parent, entry) for path, entry in before.items()}
    contents = all_read(await branch.read_all(versions))
    return commit, {
        path: Staged(Version(commit.sha, new), Blob(contents[path], old.mode) if old else None)
        for path, (old, new) in difference.items()
    }


def summary(draft: Draft) -> str:
    """A commit message for a write that came without one."""
    if len(draft.files) != 1:
        return f"Update {len(draft.files)} files"
    [(path, staged)] = draft.files.items()
    return f"{'Delete' if not staged.blob else 'Update' if staged.base.entry else 'Create'} {path}"
