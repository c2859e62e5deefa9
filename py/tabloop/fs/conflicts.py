"""A conflict as a person is shown it: what each side did, and what choosing either would give."""

from typing import Any

from tabloop.errors import ConflictedFile
from tabloop.forges.base import FILE
from tabloop.fs.content import is_binary
from tabloop.fs.diff import change
from tabloop.fs.draft import Blob
from tabloop.fs.lines import Settle, merge_lines


def describe(file: ConflictedFile) -> dict[str, Any]:
    """A choice settles only the lines in dispute: both sides' other changes to the file stay."""

    def side(data: bytes | None, settle: Settle) -> dict[str, Any]:
        old, new = (None if each is None else Blob(each, FILE) for each in (file.base, data))
        merged = _merge(file, settle)
        return {"diff": change(file.path, old, new).diff, "data": data if merged is None else merged}

    return {
        "path": file.path,
        "ours": side(file.ours, lambda ours, _: ours),
        "theirs": side(file.theirs, lambda _, theirs: theirs),
        "combined": _merge(file, _with_markers),
    }


def _with_markers(*sides: bytes) -> bytes:
    end = b"\r\n" if b"\r\n" in b"".join(sides) else b"\n"
    ours, theirs = (side + end if side and not side.endswith(b"\n") else side for side in sides)
    return b"<<<<<<< mine" + end + ours + b"=======" + end + theirs + b">>>>>>> theirs" + end


def _merge(file: ConflictedFile, settle: Settle) -> bytes | None:
    """None where there are no lines to merge."""
    if file.ours is None or file.theirs is None or is_binary(file.ours) or is_binary(file.theirs):
        return None
    return merge_lines(file.base or b"", file.ours, file.theirs, settle)
