"""A conflict as the page shows it: what each side did, and what choosing either would give."""

from collections.abc import Callable, Iterator
from typing import Any

from tabloop.errors import ConflictedFile
from tabloop.forges.base import FILE
from tabloop.fs.content import is_binary
from tabloop.fs.diff import change
from tabloop.fs.draft import Blob
from tabloop.fs.lines import Hunk, hunks, split_lines


def describe(file: ConflictedFile) -> dict[str, Any]:
    """A choice settles only the lines in dispute: both sides' other changes to the file stay."""

    def side(data: bytes | None, settle: Callable[[bytes, bytes], bytes]) -> dict[str, Any]:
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


def _merge(file: ConflictedFile, settle: Callable[[bytes, bytes], bytes]) -> bytes | None:
    """None where there are no lines to merge."""
    if file.ours is None or file.theirs is None or is_binary(file.ours) or is_binary(file.theirs):
        return None
    base = split_lines(file.base or b"")
    merged, done = [], 0
    for start, end, sides in _regions(
        *(list(hunks(base, split_lines(side))) for side in (file.ours, file.theirs))
    ):
        ours, theirs = (_apply(base, start, end, side) for side in sides)
        disputed = all(sides) and ours != theirs
        merged += [*base[done:start], settle(ours, theirs) if disputed else ours if sides[0] else theirs]
        done = end
    return b"".join(merged + base[done:])


def _regions(ours: list[Hunk], theirs: list[Hunk]) -> Iterator[tuple[int, int, list[list[Hunk]]]]:
    """Each stretch of the base in which hunks touch, with our hunks there and theirs."""
    waiting = sorted([(hunk, 0) for hunk in ours] + [(hunk, 1) for hunk in theirs], reverse=True)
    while waiting:
        start = end = waiting[-1][0].start
        sides: list[list[Hunk]] = [[], []]
        while waiting and waiting[-1][0].start <= end:
            hunk, side = waiting.pop()
            sides[side].append(hunk)
            end = max(end, hunk.end)
        yield start, end, sides


def _apply(base: list[bytes], start: int, end: int, changes: list[Hunk]) -> bytes:
    lines = []
    for hunk in changes:
        lines += base[start : hunk.start] + hunk.lines
        start = hunk.end
    return b"".join(lines + base[start:end])
