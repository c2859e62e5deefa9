"""The one way changes reach a branch: merge them with its head, commit, and try again if it moves."""

import asyncio
import random
from collections.abc import Mapping

from tabloop.errors import Conflict, TabloopError, Transient
from tabloop.forges.base import SUBMODULE, BranchMoved, Commit, Edit, OnIntent
from tabloop.fs.branch import Branch, Snapshot, all_read
from tabloop.fs.content import Blob, Version, same
from tabloop.fs.merge import Read, contested, merge_files, their_sides
from tabloop.fs.moves import detect_moves
from tabloop.fs.staged import StagedFile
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
            if not (edits := await edits_for(branch.snapshot, files, read)):
                return None
            if branch.snapshot.commit:
                branch.forge.note_parent(branch.snapshot.commit, branch.snapshot.tree)
            commit = await branch.forge.commit(branch.name, branch.snapshot.commit, edits, message, on_intent)
        except BranchMoved:
            await asyncio.sleep(random.uniform(0, attempt * retry.FIRST_DELAY_SECONDS / 4))
            continue
        await branch.advance(commit, edits)
        return commit
    raise Transient(f"{branch.name} moved {ATTEMPTS} times while committing. Nothing was written; try again.")


async def edits_for(snapshot: Snapshot, files: Mapping[str, StagedFile], read: Read) -> list[Edit]:
    """The edits that bring `files` into the snapshot, or a `Conflict`."""
    merged, conflicts = await merge_files(files, contested(files, their_sides(snapshot, files)), read)
    if conflicts:
        raise Conflict(conflicts)
    results = {path: staged.blob for path, staged in files.items()} | merged
    tree, origins = snapshot.tree, {path: staged.moved_from for path, staged in files.items()}
    return [
        Edit(path, blob.data if blob else None, (blob or tree[path]).mode, tree.get(path), origins.get(path))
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
    if returning := {path: blobs[path].data for path, (old, new) in difference.items() if old and not new}:
        leaving = await branch.read_all({p: each.base for p, each in changes.items() if not each.blob})
        readable = {path: data for path, data in leaving.items() if isinstance(data, bytes)}
        for path, source in detect_moves(readable, returning).items():
            changes[path] = changes[path]._replace(moved_from=source)
    return commit, changes
