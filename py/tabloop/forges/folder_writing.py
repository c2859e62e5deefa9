"""Putting edits on disk, so that a crash leaves each file whole: as it was, or as it is meant to be."""

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from tabloop.errors import Denied, TabloopError
from tabloop.forges.base import EXECUTABLE, SYMLINK, BranchMoved, Edit
from tabloop.forges.folder_reading import TEMPORARY, Folder


def in_the_way(folder: Folder, path: str) -> Iterator[str]:
    """Whatever on disk a file at `path` would replace, or would have to be written through."""
    names = path.split("/")
    for depth in range(1, len(names) + 1):
        step = "/".join(names[:depth])
        if not os.path.lexists(folder.root / step):
            break
        if not _is_folder(folder.root / step):
            yield step
            return
    else:
        for inside in (folder.root / path).rglob("*"):
            if not _is_folder(inside):
                yield inside.relative_to(folder.root).as_posix()
    # Catches what is special to one system, such as a drive letter or a junction on Windows.
    if not (folder.root / path).resolve().is_relative_to(folder.root):
        raise Denied(f"{path} leads out of the folder. Choose another path.")


def write_edits(folder: Folder, edits: Sequence[Edit]) -> None:
    """New content goes to temporary files first, so a full disk changes nothing."""
    temporary = {edit.path: folder.root / f"{TEMPORARY}{number}" for number, edit in enumerate(edits)}
    try:
        _remove_temporary(folder)
        for edit in edits:
            _prepare(temporary[edit.path], folder.root / edit.path, edit)
        _check_unchanged(folder, edits)
        for edit in edits:
            if edit.data is None:
                _delete(folder, edit.path)
        for edit in edits:
            if edit.data is not None:
                _place(temporary[edit.path], folder, edit.path)
    except OSError as error:
        raise TabloopError(
            f"Cannot write in {folder.root}: {error.strerror}. The changes are still staged. "
            "Check the permissions and the free space, then commit again."
        ) from error
    finally:
        with suppress(OSError):
            _remove_temporary(folder)


def _prepare(temporary: Path, target: Path, edit: Edit) -> None:
    if edit.data is None:
        return
    if edit.mode == SYMLINK:
        temporary.symlink_to(os.fsdecode(edit.data))
        return
    executable = edit.mode == EXECUTABLE
    temporary.touch(0o777 if executable else 0o666, exist_ok=False)
    with temporary.open("wb") as file:
        if not target.is_symlink() and target.is_file():  # a private file stays private
            bits = stat.S_IMODE(target.stat().st_mode)
            if executable != bool(bits & 0o100):
                bits = bits | (bits & 0o444) >> 2 if executable else bits & ~0o111
            temporary.chmod(bits)
        file.write(edit.data)
        file.flush()
        os.fsync(file.fileno())


def _check_unchanged(folder: Folder, edits: Sequence[Edit]) -> None:
    replaced = {edit.path for edit in edits if edit.replaces}
    for edit in edits:
        unexpected = any(other not in replaced for other in in_the_way(folder, edit.path))
        if unexpected or (edit.replaces and folder.entry(edit.path) != edit.replaces):
            raise BranchMoved(f"{edit.path} has just changed on disk. Try again.")
        parent = next(each for each in (folder.root / edit.path).parents if _is_folder(each))
        if not os.access(parent, os.W_OK):
            raise Denied(f"{parent} is read-only, so nothing was written. Fix that, then commit again.")


def _delete(folder: Folder, path: str) -> None:
    (folder.root / path).unlink()
    with suppress(OSError):  # stops at the first folder that still holds something
        for parent in Path(path).parents[:-1]:
            (folder.root / parent).rmdir()


def _place(temporary: Path, folder: Folder, path: str) -> None:
    # Where case is ignored, a link placed a moment ago as "A" would carry "a/b" out of the folder.
    if any((folder.root / parent).is_symlink() for parent in Path(path).parents):
        raise Denied(f"{path} would be written through a symbolic link. Choose another path.")
    target = folder.root / path
    if _is_folder(target):
        for empty in [*sorted(target.rglob("*"), reverse=True), target]:
            empty.rmdir()
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary.replace(target)


def _remove_temporary(folder: Folder) -> None:
    for file in folder.root.glob(TEMPORARY + "*"):
        file.unlink()


def _is_folder(path: Path) -> bool:
    return not path.is_symlink() and path.is_dir()
