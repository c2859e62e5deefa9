"""The one way changes reach a branch: merge them with its head, commit, and try again if it moves."""

import asyncio
import random
from collections.abc import Mapping

from tabloop.errors import Conflict, TabloopError, Transient
from tabloop.forges.base import SUBMODULE, BranchMoved, Commit, Edit, OnIntent
from tabloop.fs.branch import Branch, Snapshot, all_read
from tabloop.fs.content import Blob, Version, same
from tabloop.fs.merge import Read, contested, in_the_way, merge_files
from tabloop.fs.staged import StagedFile, find_moves
from tabloop.hosts import retry

ATTEMPTS = 12


async def publish(
    branch: Branch, files: Mapping[str, StagedFile], message: str, on_intent: OnIntent, read: Read
) -> Commit | None:
    """None if the head has these changes already. The caller holds the branch's lock."""
    for attempt in range(ATTEMPTS):
        # Asking first also catches a head that was forced back, which an unforced update would sail past.
        await branch.catch_up()
        try:
            if not (edits := await _edits(branch.snapshot, files, read)):
                return None
            commit = await branch.forge.commit(branch.name, branch.snapshot.commit, edits, message, on_intent)
        except BranchMoved:
            await asyncio.sleep(random.uniform(0, attempt * retry.FIRST_DELAY_SECONDS / 4))
            continue
        await branch.advance(commit, edits)
        return commit
    raise Transient(f"{branch.name} moved {ATTEMPTS} times while committing. Nothing was written; try again.")


async def _edits(snapshot: Snapshot, files: Mapping[str, StagedFile], read: Read) -> list[Edit]:
    """The edits that bring `files` into the snapshot, or a `Conflict`."""
    blocked = {path: (path, snapshot.version(path)) for path in in_the_way(snapshot, files)}
    others = contested(snapshot, files) | blocked
    merged, conflicts = await merge_files(files, others, read)
    if conflicts:
        raise Conflict(conflicts)
    results = {path: staged.blob for path, staged in files.items()} | merged
    tree, moves = snapshot.tree, find_moves(files)
    return [
        Edit(path, blob.data if blob else None, (blob or tree[path]).mode, tree.get(path), moves.get(path))
        for path, blob in sorted(results.items())
        if not same(blob.entry if blob else None, tree.get(path))
    ]


async def opposite(branch: Branch, sha: str) -> tuple[Commit, dict[str, StagedFile]]:
    """A commit, and the changes that lead from what it made back to what it found."""
    await branch.open()
    commit, difference = await branch.forge.difference(sha.strip())
    before = {path: Version(commit.parent, entry) for path, (entry, _) in difference.items()}
    if submodules := [path for path, (_, entry) in before.items() if entry and entry.mode == SUBMODULE]:
        raise TabloopError(f"{sha[:7]} changed the submodule {submodules[0]}. Revert it with git.")
    contents = all_read(await branch.read_all(before))
    blobs = {path: Blob(contents[path], entry.mode) for path, (_, entry) in before.items() if entry}
    changes = {p: StagedFile(Version(commit.sha, new), blobs.get(p)) for p, (_, new) in difference.items()}
    # A file that comes back with the very content of one that goes had been moved.
    leaving = {new.sha: path for path, (old, new) in difference.items() if new and not old}
    for path, (old, new) in difference.items():
        if old and not new and old.sha in leaving:
            changes[path] = changes[path]._replace(moved_from=leaving.pop(old.sha))
    return commit, changes
