"""Three-way merges of files, and conflicts as a person is shown them."""

import re
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Literal

from tabloop.errors import ConflictedFile, TabloopError
from tabloop.forges.base import EXECUTABLE, FILE, blob_sha, parents
from tabloop.fs.branch import Snapshot, all_read
from tabloop.fs.content import Blob, Version, is_mergeable, same
from tabloop.fs.diff import change
from tabloop.fs.lines import Settle, merge_lines
from tabloop.fs.moves import pair_paths
from tabloop.fs.notebook import breaks_notebook
from tabloop.fs.paths import under
from tabloop.fs.staged import StagedFile
from tabloop.text import decode

Side = Literal["ours", "theirs"]

Read = Callable[[Mapping[str, Version]], Awaitable[dict[str, bytes | TabloopError]]]
"""Gives the content of versions, by path."""

_MARKERS = re.compile(rb"^(?:<{7} mine|>{7} theirs)\b", re.MULTILINE)


def merge_blobs(base: Blob | None, ours: Blob | None, theirs: Blob | None) -> Blob | None:
    """Both sides' changes to one file. None if they clash, or if a side has no file to merge."""
    if not (base and ours and theirs and {base.mode, ours.mode, theirs.mode} <= {FILE, EXECUTABLE}):
        return None
    mode = theirs.mode if ours.mode == base.mode else ours.mode
    if ours.data in (base.data, theirs.data):
        return Blob(theirs.data, mode)
    if theirs.data == base.data:
        return Blob(ours.data, mode)
    if not all(is_mergeable(side.data) for side in (base, ours, theirs)):
        return None
    data = merge_lines(base.data, ours.data, theirs.data)
    return None if data is None or breaks_notebook(data, ours.data, theirs.data) else Blob(data, mode)


async def merge_files(
    files: Mapping[str, StagedFile], others: Mapping[str, tuple[str, Version]], read: Read
) -> tuple[dict[str, Blob], list[ConflictedFile]]:
    """Merge staged files with other people's versions. Gives those that merge, and those that do not.

    `others` has, for each path, the path that they know the file by, which differs after a move of ours, and
    their version of it.
    """
    bases = await read({old: files[old].base for old, _ in others.values() if old in files})
    contents = all_read(await read(dict(others.values())))
    merged, conflicts = {}, []
    for path, (old, version) in sorted(others.items()):
        # A base can be lost to a forced push. Without it, only a person can merge.
        data, entry = bases.get(old), files[old].base.entry if old in files else None
        base = Blob(data, entry.mode) if isinstance(data, bytes) and entry else None
        ours = files[path].blob if path in files else None
        theirs = Blob(contents[old], version.entry.mode) if version.entry else None
        if blob := ours if ours == theirs else merge_blobs(base, ours, theirs):
            merged[path] = blob
        elif ours or theirs:
            conflicts.append(conflicted(path, base, ours, theirs))
    return merged, conflicts


def conflicted(path: str, *sides: Blob | None) -> ConflictedFile:
    """`sides` are the base, ours and theirs."""
    base, ours, theirs = (side.data if side else None for side in sides)
    return ConflictedFile(path, base, ours, theirs)


def their_sides(snapshot: Snapshot, files: Mapping[str, StagedFile]) -> dict[str, Version]:
    """By their path: the staged files that someone else has changed too, and what is in the way of one."""
    changed = [path for path, staged in files.items() if not same(snapshot.tree.get(path), staged.base.entry)]
    return {path: snapshot.version(path) for path in (*changed, *_in_the_way(snapshot, files))}


def contested(
    files: Mapping[str, StagedFile], sides: Mapping[str, Version]
) -> dict[str, tuple[str, Version]]:
    """Their `sides` as `merge_files` takes them, but for those that we have made the same."""
    return {
        path: (old, sides[old])
        for path, old in pair_paths(files, sides).items()
        if not (path == old and path in files and same(sides[old].entry, files[path].entry))
    }


def settled(file: ConflictedFile, side: Side) -> bytes | None:
    """The file with `side` winning the lines in dispute. Both sides' other changes stay, where they can."""
    merged = _won_by(file, side)
    return merged if merged is not None else file.ours if side == "ours" else file.theirs


def settled_mode(base: Version, ours: StagedFile | None, theirs: Version) -> str:
    """Ours if we changed it, otherwise theirs."""
    if ours and ours.blob and ours.blob.mode != (base.entry.mode if base.entry else FILE):
        return ours.blob.mode
    if theirs.entry and theirs.entry.mode.startswith("100"):
        return theirs.entry.mode
    return ours.blob.mode if ours and ours.blob else FILE


def describe(file: ConflictedFile) -> dict[str, Any]:
    """For a screen: what each side did, what keeping it loses of the other, and both with markers.

    `loses` is the other side's lines in dispute, or None where this side replaces the other's whole file.
    """
    disputes: list[tuple[bytes, bytes]] = []

    def with_markers(ours: bytes, theirs: bytes) -> bytes:
        end = b"\r\n" if b"\r\n" in ours + theirs else b"\n"
        ours, theirs = (side + end if side and not side.endswith(b"\n") else side for side in (ours, theirs))
        disputes.append((ours, theirs))
        return b"<<<<<<< mine" + end + ours + b"=======" + end + theirs + b">>>>>>> theirs" + end

    combined = _merge(file, with_markers)

    def side(name: Side, data: bytes | None, other: int) -> dict[str, Any]:
        old, new = (None if each is None else Blob(each, FILE) for each in (file.base, data))
        loses = None if _won_by(file, name) is None else decode(b"".join(lines[other] for lines in disputes))
        return {"diff": change(file.path, old, new).diff, "deletes": data is None, "loses": loses}

    return {
        "id": conflict_id(file),
        "path": file.path,
        "ours": side("ours", file.ours, 1),
        "theirs": side("theirs", file.theirs, 0),
        "combined": combined,
    }


def conflict_id(file: ConflictedFile) -> str:
    """Changes whenever either side does."""
    return " ".join(blob_sha(side or b"") for side in (file.ours, file.theirs))


def refuse_markers(path: str, data: bytes, *before: bytes | None) -> None:
    """Refuse conflict markers of ours, unless one of the versions `before` had as many."""
    if len(_MARKERS.findall(data)) > max((len(_MARKERS.findall(each or b"")) for each in before), default=0):
        raise TabloopError(
            f"{path} still has conflict markers. Keep what you want of each part between <<<<<<< and "
            ">>>>>>>, and remove the marker lines."
        )


def _in_the_way(snapshot: Snapshot, files: Mapping[str, StagedFile]) -> set[str]:
    """Both sides of each clash in which one made a file where the other has a folder."""
    clashing: set[str] = set()
    for path, staged in files.items():
        if staged.blob and path not in snapshot.tree:
            around = [*parents(path), *under(snapshot.paths, path)]
            if obstacles := [other for other in around if other in snapshot.tree and other not in files]:
                clashing.update([path, *obstacles])
    return clashing


def _won_by(file: ConflictedFile, side: Side) -> bytes | None:
    """The merge in which `side` wins each dispute. None if it can only win the whole file."""
    merged = _merge(file, lambda ours, theirs: ours if side == "ours" else theirs)
    return None if merged and breaks_notebook(merged, file.ours or b"", file.theirs or b"") else merged


def _merge(file: ConflictedFile, settle: Settle) -> bytes | None:
    """None where there are no lines to merge."""
    if (
        file.ours is None
        or file.theirs is None
        or not (is_mergeable(file.ours) and is_mergeable(file.theirs))
    ):
        return None
    return merge_lines(file.base or b"", file.ours, file.theirs, settle)
