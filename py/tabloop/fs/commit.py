"""The one way changes reach a branch: merge them with its head, commit, and try again if it moves."""

import asyncio
import random
from collections.abc import Mapping

from tabloop.errors import Conflict, ConflictedFile, TabloopError, Transient
from tabloop.forges.base import EXECUTABLE, FILE, BranchMoved, Commit, Edit, Entry, OnIntent, parents
from tabloop.fs.branch import Branch, Snapshot, all_read
from tabloop.fs.content import is_binary
from tabloop.fs.draft import Blob, Staged, same
from tabloop.fs.paths import under
from tabloop.hosts import retry

ATTEMPTS = 12


async def publish(
    branch: Branch, files: Mapping[str, Staged], message: str, on_intent: OnIntent
) -> Commit | None:
    """None if the head has these changes already. The caller holds the branch's lock."""
    for attempt in range(ATTEMPTS):
        # Asking first also catches a head that was forced back, which an unforced update would sail past.
        await branch.catch_up()
        try:
            if not (edits := await _merged(branch, files)):
                return None
            commit = await branch.forge.commit(branch.name, branch.snapshot.commit, edits, message, on_intent)
        except BranchMoved:
            await asyncio.sleep(random.uniform(0, attempt * retry.FIRST_DELAY_SECONDS / 4))
            continue
        await branch.advance(commit, edits)
        return commit
    raise Transient(f"{branch.name} moved {ATTEMPTS} times while committing. Nothing was written; try again.")


async def _merged(branch: Branch, files: Mapping[str, Staged]) -> list[Edit]:
    """The edits that bring `files` into the snapshot, or a `Conflict`."""
    tree = branch.snapshot.tree
    results = {path: staged.blob for path, staged in files.items()}
    results |= await _reconciled(branch, files)
    return [
        Edit(path, blob.data if blob else None, (blob or tree[path]).mode, tree.get(path))
        for path, blob in sorted(results.items())
        if not same(blob.entry if blob else None, tree.get(path))
    ]


async def _reconciled(branch: Branch, files: Mapping[str, Staged]) -> dict[str, Blob]:
    """The merge of each file that someone else changed too."""
    snapshot = branch.snapshot
    in_the_way = _in_the_way(snapshot, files)
    changed = {path for path, staged in files.items() if _differs_from_both(snapshot.tree.get(path), staged)}
    contested = sorted(changed | in_the_way)
    bases = await branch.read_all({path: files[path].base for path in contested if path in files})
    others = all_read(await branch.read_all({path: snapshot.version(path) for path in contested}))
    merged, conflicts = {}, []
    for path in contested:
        base, ours, theirs = bases.get(path), files[path].blob if path in files else None, others.get(path)
        if isinstance(base, TabloopError):
            base = None  # lost to a forced push, or from a folder: without it, only a person can merge
        if path not in in_the_way and base is not None and ours and theirs is not None:
            base_mode = (files[path].base.entry or ours).mode
            if blob := _merge(Blob(base, base_mode), ours, Blob(theirs, snapshot.tree[path].mode)):
                merged[path] = blob
                continue
        conflicts.append(ConflictedFile(path, base, ours.data if ours else None, theirs))
    if conflicts:
        raise Conflict(conflicts)
    return merged


def _differs_from_both(theirs: Entry | None, staged: Staged) -> bool:
    return not (same(theirs, staged.base.entry) or same(theirs, staged.entry))


def _merge(base: Blob, ours: Blob, theirs: Blob) -> Blob | None:
    from tabloop.fs.lines import merge_lines

    if not {base.mode, ours.mode, theirs.mode} <= {FILE, EXECUTABLE}:
        return None
    mode = theirs.mode if ours.mode == base.mode else ours.mode
    if ours.data in (base.data, theirs.data):
        return Blob(theirs.data, mode)
    if theirs.data == base.data:
        return Blob(ours.data, mode)
    if any(is_binary(side.data) for side in (base, ours, theirs)):
        return None
    data = merge_lines(base.data, ours.data, theirs.data)
    return None if data is None else Blob(data, mode)


def _in_the_way(snapshot: Snapshot, files: Mapping[str, Staged]) -> set[str]:
    """Both sides of each clash in which one made a file where the other has a folder."""
    clashing: set[str] = set()
    for path, staged in files.items():
        if staged.blob and path not in snapshot.tree:
            around = [*parents(path), *under(snapshot.paths, path)]
            if obstacles := [other for other in around if other in snapshot.tree and other not in files]:
                clashing.update([path, *obstacles])
    return clashing
